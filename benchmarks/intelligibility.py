"""make intelligibility: how many words a recogniser loses when the recovered mouth says them."""

import argparse
import hashlib
import subprocess
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

import codebook_core as vt
from benchmarks.common import data_folder, print_table
from codebook_core.files.audio import write_wav
from codebook_core.synthesis import trajectory_to_sound
from codebook_core.tract.parameters import SOUND_RATE as RATE

CONDITIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "audio": ("From audio alone", {}),
    "phones": ("With `--phones`", {"phones": "phones"}),
    "none": ("With `--ear none`", {"ear": "none"}),
    "text": ("From the words alone, by `synth --text`", {}),
}
SAID_FROM_TEXT = 20  # utterances


def word_errors(said: list[str], heard: list[str]) -> list[tuple[str, str]]:
    """The fewest changes from one to the other. An empty word marks a loss or an addition."""
    costs = np.add.outer(np.arange(len(said) + 1), np.arange(len(heard) + 1))
    for i, j in np.ndindex(len(said), len(heard)):
        changed = costs[i, j] + (said[i] != heard[j])
        costs[i + 1, j + 1] = min(changed, costs[i, j + 1] + 1, costs[i + 1, j] + 1)
    i, j, pairs = len(said), len(heard), []
    while i or j:
        if i and j and costs[i, j] == costs[i - 1, j - 1] + (said[i - 1] != heard[j - 1]):
            i, j = i - 1, j - 1
            pairs.append((said[i], heard[j]))
        elif i and costs[i, j] == costs[i - 1, j] + 1:
            i -= 1
            pairs.append((said[i], ""))
        else:
            j -= 1
            pairs.append(("", heard[j]))
    return [(one, other) for one, other in reversed(pairs) if one != other]


def transcribe(sounds: Iterable[np.ndarray], command: list[str], folder: Path) -> list[list[str]]:
    """Files are named by their content, so a sound that has not changed is not heard again."""
    paths = []
    for sound in sounds:
        paths.append(folder / f"{hashlib.sha256(sound.tobytes()).hexdigest()[:16]}.wav")
        write_wav(str(paths[-1]), sound, RATE)
    if new := [path for path in paths if not path.with_suffix(".txt").exists()]:
        subprocess.run([*command, *new], check=True)
    return [path.with_suffix(".txt").read_text("utf-8").split() for path in paths]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="the recogniser's interpreter")
    parser.add_argument("folder", type=Path, help="for the sounds and their transcripts")
    parser.add_argument("--first", type=int, help="use only this many utterances")
    parser.add_argument("--conditions", nargs="*", choices=CONDITIONS, default=list(CONDITIONS))
    parser.add_argument("--precision", default="float32", help="bfloat16 is quicker on new CPUs")
    given = parser.parse_args()
    data = data_folder()
    recordings = sorted(data.glob("teaching/test/*.opus"))[: given.first] if data else []
    if not recordings:
        parser.exit(1, "VTCODEBOOK_DATA must name the folder that holds teaching/test\n")
    script = str(Path(__file__).with_name("recognise.py"))
    command = [given.python, script, "--precision", given.precision]
    (folder := given.folder / given.precision).mkdir(parents=True, exist_ok=True)
    said = transcribe((soundfile.read(x)[0] for x in recordings), command, folder)
    words, rows = sum(map(len, said)), []
    for condition in given.conditions:
        title, options = CONDITIONS[condition]
        movements = (vt.invert(x, **options) for x in recordings)
        if condition == "text":  # the recogniser's own transcripts, so that they are spelt alike
            movements = (vt.synth(text=" ".join(x)) for x in said[:SAID_FROM_TEXT])
        heard = transcribe((trajectory_to_sound(x.value) for x in movements), command, folder)
        errors = Counter(
            error for pair in zip(said, heard, strict=False) for error in word_errors(*pair)
        )
        commonest = (f"{a or '∅'} → {b or '∅'} ({n})" for (a, b), n in errors.most_common(8))
        rows.append(
            (
                title,
                f"{errors.total() / sum(map(len, said[: len(heard)])):.1%}",
                ", ".join(commonest),
            )
        )
    print(f"{len(recordings)} utterances, {words:,} words\n")
    print_table(("Movement", "Word errors", "Commonest confusions"), rows)


if __name__ == "__main__":
    main()
