"""Where eSpeak's phonemes are not the IPA of what is said, and what each one stands for.

Some are left in its own ASCII code, some are a language's spelling, and some are the nearest sound
that its synthesiser has. The rules are model-written, from the languages' textbook phonetics.
"""

import re
from functools import cache

VOWEL = "[iyɨʉɯuɪʏʊeøɘɵɤoəɚɛœɜɞʌɔæɐaɶɑɒᵻãẽĩõũ]"
_INDIC = "cʰcʰ=tʃʰː c=tʃ ɟ=dʒ ʰ?χ=x l\u0329=ɭ"
_CHINESE = "nɡ=ŋ (?<=[^_ˈˌ])h=ʰ"
# Each rule is PATTERN=REPLACEMENT, applied in turn to one word. In a rule, _ is the break between
# two phonemes, which also starts and ends the word, and V is any vowel.
RULES = {
    "ar": r"(?<=V)\.=",
    "cmn": rf"{_CHINESE} ts\.=ʈʂ s\.=ʂ i[.̪]=ɨ o-=ɤ ər=ɚ χ=x",
    "cv": "ɵ=ə ç=ɕ ø=y",
    "cy": "ø=ɨ",
    "da": "ʔ(?=V)=",  # the stød, which is creak and no stop
    "de": "[rɾ](?=_[ˈˌ]?V)=ʁ [rɾɜ]=ɐ ɑ(?!\u0303)=a ɔø=ɔʏ",
    "en": "ɐ=ə ᵻ=ɪ",
    "en-us": "ɜː=ɝ",
    "et": r"\^=ʲ ɵ=ɤ ʎ=lʲ ɲ=nʲ",
    "fa": "q_?1=ɢ",
    "ga": "çʲ=ç",
    "hak": _CHINESE,
    "hu": "ɑ=ɒ ʎ=j",
    "ja": "ũ=ɯ\u0303",
    "ko": "q=k (?<=[^_ˈˌ])h=ʰ",
    "ky": "oe=ø l-=ɫ",
    "lt": "ɭʲ?=lʲ l\u0329=ɫ ee=ɛː ʂ=s",
    "nl": "ɵ=ʏ",
    # It writes a nasal vowel with a following ŋ, which closes only before a velar.
    "pt": "ɹ=ɾ ɑ=a eɪ(?=_[mnŋ]_[^ˈˌ_])(?!_._V)=e ũ=u õ=o"
    " (V+)\u0303?(?=_ŋ|_[mn]_[pbtd])=\\1\u0303 _ŋ(?!_[kɡ])=",
    "ro": "y=ɨ [ˈˌ]ʲ=ʲ",
    "ru": r'ɭʲ=lʲ ɭ=ɫ y=ɨ u"=ʉ _ɪ\^=ʲ (?<!t)ʃ=ʂ ʒ=ʐ',
    "sv": "sx=ɧ",
    "ta": "ʉ=ɯ ɹ=ɾ",
    "uk": "ʎ=lʲ",
    "vi": "y=ɨ e-=a t(?=_[ˈˌ]?[wV])=tʰ",
    # Jyutping's letters: b, d and g are voiceless, and a first p, t or k is aspirated.
    "yue": f"{_CHINESE} (?<=_)([ptk])(?=_[ˈˌ]?[wV])=\\1ʰ c=tsʰ z=ts b=p d=t ɡ=k eoi=ɵy eo=ɵ oe=œ"
    " yu=y e(?!i)=ɛ o(?!u)=ɔ (?<!a)a(?!a)=ɐ aa=aː",
} | dict.fromkeys(("as", "bn", "bpy", "gu", "hi", "kn", "kok", "mr", "ne", "or", "pa"), _INDIC)
RULES |= dict.fromkeys(("ml", "sd", "si", "te", "ur"), "c=tʃ ɟ=dʒ")
# In a language with tones, eSpeak writes tone 3 as a vowel.
TONES = dict.fromkeys(("cmn", "hak", "my", "shn", "th", "vi", "yue"), "(?<=[^_ˈˌ])ɜ= \\d=")
# After those: what is left in eSpeak's code, marks that IPA lacks, and doubled sounds.
COMMON = (
    r"r\.=ɽ n\^=ɲ \[=̪ ε=ɛ \?=ʔ S=ʃ Z=ʒ N=ŋ A=ɑ X=x :=ː ;=ʲ g=ɡ"
    r' [-#^"`+.\d]= (ʲ|ː)+=\1 (?<=_)([ˈˌ]?)([^_ˈˌ]+)\2(?=_)=\1\2ː'
    r" ^_ʲ=_j (?<=V)_ʲ=_j _(?=[ʲʰː̃])="
)


def true_ipa(phonemes: list[str], code: str) -> list[str]:
    """One word's phonemes, as eSpeak gives them in the language that has this code."""
    word = "_".join(["", *filter(None, phonemes), ""])
    for pattern, replacement in _rules(code):
        word = pattern.sub(replacement, word)
    return [x for x in word.split("_") if x.strip("ˈˌ")]


@cache
def _rules(code: str) -> list[tuple[re.Pattern[str], str]]:
    base, region = code.partition("-")[0], "-".join(code.split("-")[:2])
    own = [RULES.get(x, "") for x in dict.fromkeys([base, region])]
    rules = " ".join([TONES.get(base, ""), *own, COMMON]).split()
    pairs = (rule.rpartition("=") for rule in rules)
    vowels = (("[wV]", VOWEL.replace("[", "[w")), ("V", VOWEL))
    return [(re.compile(x.replace(*vowels[0]).replace(*vowels[1])), new) for x, _, new in pairs]
