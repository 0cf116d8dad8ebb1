"""make k-agreement: how far tune-k's answers differ between sentences by one speaker."""

import csv
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np

import codebook_core as vt
from benchmarks.common import print_table, required_data

SENTENCES = 8  # of each speaker
COMMON_VOICE_SPEAKERS = 40  # at most, evenly chosen


def speakers(data: Path) -> dict[str, list[list[Path]]]:
    """Each corpus's speakers, as lists of recordings. The rule was set on none of these."""
    learners, volunteers = defaultdict(list), defaultdict(list)
    for path in sorted(data.glob("learners/test/*.opus")):
        learners[path.name[:5]].append(path)
    folder = data / "teaching" / "languages"
    with (folder / "speakers.tsv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            volunteers[row["speaker"]].append(folder / f"{row['name']}.opus")
    enough = [paths for paths in volunteers.values() if len(paths) >= SENTENCES]
    return {
        "speechocean762": [paths for paths in learners.values() if len(paths) >= SENTENCES],
        "Common Voice": enough[:: -(-len(enough) // COMMON_VOICE_SPEAKERS)],
    }


def main() -> None:
    warnings.simplefilter("ignore", vt.InputWarning)
    rows, data = [], required_data()
    for corpus, people in speakers(data).items():
        found = [[vt.tune_k(path) for path in paths[:SENTENCES]] for paths in people]
        for rule, name in (("chosen", "k"), ("the minimum", "k_minimum")):
            ks = np.array([[getattr(one, name) for one in own] for own in found])
            spans = (ks.max(axis=1) / ks.min(axis=1)).round()
            agree = f"{(spans <= 10).sum()} of {len(spans)}"
            rows.append((corpus, rule, f"{np.median(ks):.3g}", f"{np.median(spans):g}", agree))
    print_table(("Speakers", "k", "Median", "Median span", "Within a factor of 10"), rows)


if __name__ == "__main__":
    main()
