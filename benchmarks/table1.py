"""make table1: Potard and Laprie's Table 1 beside ours, and then our own codebooks."""

import json
import sys
from pathlib import Path

from benchmarks.common import print_table, read_config, slashes


def main(scores: list[Path]) -> None:
    paper_rows, own_rows = [], []
    for path in sorted(scores):
        score, config = json.loads(path.read_text()), f"configs/{path.parent.name}/{path.stem}.toml"
        build = read_config(config, "build")
        errors = (slashes(score["mean_error_hz"]), slashes(score["max_error_hz"], 0))
        shares = (f"{score['coverage']:.2%}", f"{score['over_threshold']:.2%}")
        if path.parent.name == "table1":
            paper = read_config(config, "paper")
            paper_rows.append(
                (
                    int(path.stem),
                    build["degree"],
                    build["threshold"],
                    build["split"],
                    f"{score['cells']} ({paper['cells']})",
                    f"{score['volume']:.0f} ({paper['volume']:.0f})",
                    f"{errors[0]} ({slashes(paper['mean_error_hz'])})",
                    errors[1],
                    *shares,
                )
            )
        else:
            size = f"{score['bytes'] / 1000:.0f}"
            own_rows.append(
                (path.stem, score["cells"], f"{score['volume']:.0f}", *errors, *shares, size)
            )
    common = ("Cells", "Volume", "Mean error (Hz)", "Largest error (Hz)", "Coverage")
    print("The paper's figures are in brackets.\n")
    print_table(("Row", "Degree", "Threshold", "Split", *common, "Over threshold"), paper_rows)
    print_table(("Codebook", *common, "Over 0.3 Bark", "kB"), own_rows)


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]])
