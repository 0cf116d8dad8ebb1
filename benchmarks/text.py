"""make text: alignment and closures from the words alone, against aligners' labels."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

import codebook_core as vt
from benchmarks.common import data_folder, print_table, slashes
from benchmarks.consonants import consonant_shares, read_phones
from benchmarks.measured import mean_r, read_sensors, scores
from benchmarks.words import outcomes
from codebook_core import Movement
from codebook_core.files.sources import open_source
from codebook_core.files.textgrids import read_tiers

Row = tuple[str, str]
NEAR = 0.05  # s
# Their TextGrids have only phones, from which these were model-written.
GERMAN = {
    "dfgspp_mo1_prosody_0020": "Sie arbeitet in einer Kneipe als Kellnerin.",
    "dfgspp_mo1_prosody_0024": "Morgen muss sie weder Klausur noch Examen schreiben.",
}


def tier_named(recording: Path, *names: str) -> list[tuple[float, float, str]]:
    with open_source(recording.with_suffix(".TextGrid")) as source:
        tier = next(x for x in read_tiers(source) if x.name.lower() in names)
    return [x for x in tier.intervals or () if x[2].strip() not in ("", "sp", "sil")]


def word_spans(found: Movement) -> np.ndarray:
    intervals = found.value.metadata.intervals
    assert intervals is not None
    return np.unique(np.column_stack([intervals.word_start, intervals.word_end]), axis=0)


def sentences(data: Path) -> Iterator[Row]:
    recordings = sorted(data.glob("teaching/test/*.opus"))
    tracks, given = [vt.track(x) for x in recordings], [tier_named(x, "words") for x in recordings]
    texts = [[word for *_, word in words] for words in given]
    found = [vt.invert(x, text=" ".join(words)) for x, words in zip(tracks, texts, strict=True)]
    errors = np.vstack(
        [word_spans(a) - [x[:2] for x in b] for a, b in zip(found, given, strict=True)]
    )
    yield "LibriSpeech: word boundaries within 50 ms", f"{(abs(errors) <= NEAR).mean():.3f}"
    for name, share in consonant_shares(recordings, found).items():
        yield f"LibriSpeech: `{name}`", f"{share:.3f}"
    refused = 0
    for track, words in zip(tracks, texts[1:] + texts[:1], strict=True):
        try:
            vt.invert(track, text=" ".join(words))
        except vt.InputError as error:
            refused += "does not match" in error.cause
    yield "Another utterance's transcript is refused", f"{refused} of {len(tracks)}"


def sensors(data: Path) -> Iterator[Row]:
    every = read_sensors(data / "ema")
    sets = [one for one in every if one.path.with_suffix(".TextGrid").exists()]
    found = []
    for path in (one.path for one in sets):
        german = GERMAN.get(path.stem)
        text = german or " ".join(word for *_, word in tier_named(path, "words"))
        language = "de" if german else "en-gb" if "mocha" in path.parent.name else "en"
        found.append(vt.invert(path, text=text, language=language))
    alone = [vt.invert(one.path) for one in sets]
    for name, movements in (("", found), (", from audio alone", alone)):
        yield (
            f"The seven labelled EMA utterances{name}: r",
            slashes(mean_r(scores(sets, movements)), 3),
        )


def single_words(data: Path) -> Iterator[Row]:
    met: dict[str, list[bool]] = defaultdict(list)
    for recording in sorted(data.glob("languages/voxangeles/*/*.flac")):
        ipa = "".join(label for *_, label in read_phones(recording))
        found = None
        with suppress(vt.InputError):
            found = vt.invert(recording, text=f"/{ipa}/")
        met["not_refused"].append(found is not None)
        for name, result in outcomes(recording, found) if found else ():
            met[name].append(bool(result))
    for name in sorted(x for x in met if not x.startswith("right_if")):
        yield f"VoxAngeles: `{name}`", f"{np.mean(met[name]):.3f} of {len(met[name])}"


def main() -> None:
    if (data := data_folder()) is None:
        sys.exit("set VTCODEBOOK_DATA to the folder that docs/development.md describes")
    print_table(
        ("From the words alone", "Score"), [*sentences(data), *sensors(data), *single_words(data)]
    )


if __name__ == "__main__":
    main()
