"""make words: closures and the velum in single words of many languages, against IPA labels."""

import sys
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np

import codebook_core as vt
from benchmarks.common import print_table, required_data
from benchmarks.consonants import NEAR, SHUT, read_phones
from codebook_core import Movement
from codebook_core.figures.plot_data import KNOWN_GESTURE

# The letters, their column of `gaps`, and the widest that it may be in mm.
PLACES = {
    "lips_close": ("pbmɓ", 0, SHUT),
    "tip_closes": ("tdnɗʈɖɳ", 1, SHUT),
    "body_closes": ("kgɡŋqɠ", 2, SHUT),
    "back_fricatives_narrow": ("xɣχʁ", 2, 3.0),
    "taps_touch": ("ɾɽ", 1, SHUT),
    "palatals_close": ("cɟɲ", 2, SHUT),
}
NASALS, VOWELS, TILDE = "mɱnɳɲŋɴ", "iyɨʉɯuɪʏʊeøɘɵɤoəɛœɜɞʌɔæɐaɶɑɒ", "\u0303"


def outcomes(recording: Path, found: Movement) -> Iterator[tuple[str, bool | np.bool]]:
    """What should happen counts near its label, and what should not at the label's middle."""
    phones = [(a, b, unicodedata.normalize("NFD", x)) for a, b, x in read_phones(recording)]
    is_oral_word = not set("".join(x[2] for x in phones)) & {*NASALS, TILDE, "ⁿ"}
    is_open, is_nasal = found.gaps > SHUT, found.velum >= 0.5
    for start, end, label in phones:
        letters = [x for x in label if unicodedata.category(x) in ("Ll", "Lo")]
        if len(letters) != 1 or "\u0327" in label:  # ç is no c
            continue
        distance = np.abs(found.time - (start + end) / 2)
        near, middle = distance <= (end - start) / 2 + NEAR + 1e-9, distance.argmin()
        for name, (own, column, widest) in PLACES.items():
            if letters[0] in own and near.any():
                is_made = (found.gaps[near, column] <= widest).any()
                others = np.delete(is_open[middle], [column, 1] if "palatal" in name else column)
                yield from ((name, is_made), ("others_stay_open", others.all()))
                # Of the closures that are shown, how many are at the labelled place.
                if widest == SHUT and not is_open[middle].all():
                    is_sure = found.consonant_confidence[middle] >= KNOWN_GESTURE
                    yield "right_if_sure" if is_sure else "right_if_guessed", others.all()
        if letters[0] in NASALS:
            yield "velum_opens", is_nasal[near].any()
        elif letters[0] in VOWELS:
            yield "vowels_open", is_open[middle].all()
            if TILDE in label:
                yield "nasal_vowels", is_nasal[middle]
            elif is_oral_word:
                yield "oral_vowels", not is_nasal[middle]


def word_shares(folder: Path, ear: str) -> dict[str, str]:
    met: dict[str, list[bool]] = defaultdict(list)
    with TemporaryDirectory() as output:
        start = perf_counter()
        vt.invert(folder, pool="folder", ear=ear, output=output)
        seconds = perf_counter() - start
        for recording in sorted(folder.glob("*/*.flac")):
            found = vt.read(Path(output, recording.relative_to(folder)).with_suffix(".h5"))
            assert isinstance(found, Movement)
            for name, result in outcomes(recording, found):
                met[name].append(bool(result))
    shares = {f"`{name}`": f"{np.mean(x):.3f} of {len(x)}" for name, x in sorted(met.items())}
    return shares | {"Seconds": f"{seconds:.0f}"}


def main(*ears: str) -> None:
    data = required_data()
    columns = [word_shares(data / "languages" / "voxangeles", ear) for ear in ears]
    print_table(("Share", *ears), [(name, *(x[name] for x in columns)) for name in columns[0]])


if __name__ == "__main__":
    main(*sys.argv[1:])
