"""make mistakes: whether `match` finds wrong phones, in changed texts and in learners' speech."""

import csv
import sys
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from random import Random

import numpy as np

import codebook_core as vt
from benchmarks.common import data_folder, print_table
from benchmarks.consonants import read_phones
from benchmarks.words import NASALS, TILDE, VOWELS
from codebook_core import Movement
from codebook_core.ear.settings import LEFT_OUT, LOW_MATCH
from codebook_core.trajectory import labelled_runs

Row = tuple[str, str]
Span = tuple[float, float, str]
NEAR = 0.03  # s
# In each pair, the first letter is said and the second is written.
CHANGES = {
    "place": "pt pk tp tk kt bd bɡ db dɡ ɡd mn nm sʃ sθ ʃs fs",
    "liquid": "lr lɹ rl ɾl wl wɹ jl",
    "voicing": "pb bp td dt kɡ ɡk sz zs fv vf",
    "height": "iɛ ɛi uɔ ɔu ea oa ae ao",
    "rounding": "iy uy eø oø yi yu øe øo",
}


def bare(label: str) -> str:
    """Its letters, and a vowel's tilde."""
    signs = unicodedata.normalize("NFD", label).replace("c\u0327", "ç").replace("g", "ɡ")
    letters = "".join(x for x in signs if unicodedata.category(x) in ("Ll", "Lo"))
    return letters + TILDE if letters and letters[0] in VOWELS and TILDE in signs else letters


def possible_mistakes(said: list[str]) -> Iterator[tuple[str, int, str]]:
    """Each one's kind, its place in the word, and what is written there."""
    is_oral = not set("".join(said)) & {*NASALS, TILDE}
    for n, phone in enumerate(said):
        for kind, pairs in CHANGES.items():
            written = {x[1] for x in pairs.split() if x[0] == phone} - {
                *said[max(n - 1, 0) : n + 2]
            }
            yield from ((kind, n, x) for x in sorted(written))
        if is_oral and phone in "aɛɔeo":
            yield "nasality", n, phone + TILDE
    if said[-1] in VOWELS:
        yield from (("missing", len(said), x) for x in "ptks")


def inverted(track: Movement, phones: list[str]) -> Movement | None:
    with suppress(vt.InputError):
        return vt.invert(track, text=f"/{''.join(phones)}/")
    return None


def flagged(found: Movement | None, start: float, end: float) -> list[str]:
    """What was heard wherever the match is low in this span. A refusal flags it, unnamed."""
    if found is None:
        return ["?"]
    is_low = (found.time >= start) & (found.time <= end) & (found["match"] < LOW_MATCH)
    return list(found["heard"][is_low])


def changed_words(data: Path, ear: str) -> Iterator[Row]:
    met, counts = defaultdict[str, list[bool]](list), Counter[str]()
    for path in sorted(data.glob("languages/voxangeles/*/*.flac")):
        spans = [(start, end, bare(x)) for start, end, x in read_phones(path) if bare(x)]
        said = [x for *_, x in spans]
        if not said or not (options := list(possible_mistakes(said))):
            continue
        kind = min((x for x, *_ in options), key=counts.__getitem__)
        _, n, written = Random(path.stem).choice([x for x in options if x[0] == kind])
        counts[kind] += 1
        track, texts = vt.track(path, ear=ear), (said, [*said[:n], written, *said[n + 1 :]])
        right, wrong = (inverted(track, x) for x in texts)
        start, end, truth = [*spans, (sum(spans[-1][:2]) / 2, spans[-1][1] + 0.3, LEFT_OUT)][n]
        if heard := flagged(wrong, start - NEAR, end + NEAR):
            met["Of those found, named rightly"].append(any(x[0] == truth[0] for x in heard))
        for name in ("Mistakes found", f"Mistakes found: {kind}"):
            met[name].append(bool(heard))
        for middle in ((start + end) / 2 for start, end, _ in spans):
            met["Right phones flagged"].append(bool(flagged(right, middle - 0.005, middle + 0.005)))
    for name, results in sorted(met.items()):
        yield f"VoxAngeles. {name}", f"{np.mean(results):.3f} of {len(results)}"


def learners(folder: Path, ear: str) -> Iterator[Row]:
    with (folder / "scores.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    phones, refused = list[tuple](), 0
    for row in rows:
        path, scores = folder / f"{row['name']}.opus", np.array(row["scores"].split(), float)
        matches = np.zeros(0)
        with suppress(vt.InputError):
            found = vt.track(path, text=path.with_suffix(".txt").read_text("utf-8"), ear=ear)
            matches = found["match"][[run[0] for run in labelled_runs(found.value)]]
        refused += not len(matches)
        if len(matches) in (0, len(scores)):  # or else its text is split into other phones
            matches = matches if len(matches) else 0 * scores
            phones += zip(matches, scores, [int(row["age"])] * len(scores), strict=True)
    match, score, age = np.transpose(phones)
    r, children = (np.corrcoef(match[x], score[x])[0, 1] for x in (age > 0, age < 16))
    yield "Learners. r with the experts' scores; for children", f"{r:.3f}; {children:.3f}"
    for name, own in (("Wrong", match[score < 1]), ("Right", match[score == 2])):
        yield f"Learners. {name} phones flagged", f"{np.mean(own < LOW_MATCH):.3f} of {len(own)}"
    yield "Learners. Recordings refused", f"{refused} of {len(rows)}"


def main(ear: str = "default") -> None:
    if (data := data_folder()) is None:
        sys.exit("set VTCODEBOOK_DATA to the folder that docs/development.md describes")
    rows = [*changed_words(data, ear), *learners(data / "learners" / "test", ear)]
    print_table(("Finding mistakes", "Score"), rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
