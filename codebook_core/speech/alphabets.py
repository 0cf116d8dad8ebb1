"""Mandarin and Japanese aligners' labels, in IPA. A label that is not in the alphabet gives ""."""

import re
import unicodedata


def _table(pairs: str) -> dict[str, str]:
    """Parse a table of `label=ipa` entries. A label that stands alone is its own IPA."""
    return {pair.split("=")[0]: pair.split("=")[-1] for pair in pairs.split()}


INITIALS = _table(
    "b=p p m f d=t t n l g=k k h=x j=tɕ q=tɕ x=ɕ zh=ʈʂ ch=ʈʂ sh=ʂ r=ʐ z=ts c=ts s y=j w ng=ŋ"
)
# A final's vowels, before any n, ng or r. v is ü. Corpora spell the apical vowels in several ways,
# and some double a vowel to stand for an empty initial.
NUCLEI = _table(
    """a o e=ɤ i u v=y ê=ɛ ai ei ao=au ou ia ie=iɛ io iao=iau iu=iou iou ua uo uai ui=uei uei
    ue=yɛ ve=yɛ va=yɛ ii=ɨ iii=ɨ ix=ɨ iy=ɨ iz=ɨ ih=ɨ aa=a ee=ɤ oo=o uu=u vv=y"""
)
BEFORE_NASAL = _table("en=ə eng=ə ian=iɛ un=uə uen=uə ueng=uə ong=ʊ iong=iʊ")
ROMAJI = _table(
    """a i u=ɯ e o A=a I=i U=ɯ E=e O=o N=ɴ cl=ʔ q=ʔ k g s z t d n h b p m w v y=j r=ɾ f=ɸ
    sh=ɕ j=dʑ ch=tɕ ts ky=kʲ gy=gʲ ty=tʲ dy=dʲ ny=nʲ hy=ç by=bʲ py=pʲ my=mʲ ry=ɾʲ fy=ɸʲ
    sy=ɕ zy=dʑ kw=kʷ gw=gʷ"""
)
# What a tier of each language looks like, with a space after each label and # for a pause. In
# Japanese a capital is a devoiced vowel, which needs voiceless neighbours.
SYLLABLES = {
    "pinyin": r"(# |([b-z]h? (?<![jqx] )|[jqx] (?=[iuvü]))?[aeiouvü][a-z:]*[0-6] (n |ng |r )?)++",
    "romaji": r"(# |N |cl |q |([b-z]\w? )?[aiueo]:? |[cfhkpst]\w? [IU] (?=[cfhkpst#]))++",
}


def pinyin_to_ipa(label: str, previous: str = "") -> str:
    """Convert an initial, or a final with any tone. A space precedes a final's nasal."""
    label = re.sub("[\u0300\u0301\u0304\u030c]", "", unicodedata.normalize("NFD", label.lower()))
    label = re.sub("ü|u:", "v", unicodedata.normalize("NFC", label))
    label = re.sub(r"(?<=[aeiouvêmngrxyzh])_?[0-6]$", "", label)
    if label in INITIALS:
        return INITIALS[label]
    if previous.lower() in ("j", "q", "x", "y"):  # after these, ü is spelt u
        label = re.sub("^u", "v", label)
    elif previous.lower() in ("z", "c", "s", "zh", "ch", "sh", "r"):
        label = re.sub("^i(?=r?$)", "ii", label)
    found = re.fullmatch(r"(.+?)(ng|n|)(r?)", label)
    if not found or found[1] not in NUCLEI:
        return ""
    nucleus, coda, erhua = found.groups()
    vowels = BEFORE_NASAL.get(nucleus + coda, NUCLEI[nucleus])
    if erhua:  # it replaces the nasal, and ng leaves the vowel nasalised
        return "ɚ" if vowels == "ɤ" else vowels + "\u0303" * (coda == "ng") + "ɻ"
    return f"{vowels} {INITIALS[coda]}" if coda else vowels


def romaji_to_ipa(label: str) -> str:
    """Convert a label of Julius's or HTS's set, in which a long vowel has a colon."""
    return ROMAJI.get(re.sub("(?<=[aiueo]):$", "", label), "")


def central_phone(label: str) -> str:
    """Return the k of the triphone a-k+i, or of HTS's label o^a-k+i=t/A:..."""
    found = re.fullmatch(r"[^-+\s]+-([^-+\s]+)\+\S+", label)
    return found[1] if found else label
