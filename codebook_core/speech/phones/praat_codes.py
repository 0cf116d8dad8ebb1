"""Praat's backslash codes, such as \\sh for ʃ."""

from collections.abc import Iterable


def to_ipa(labels: Iterable[str]) -> list[str]:
    """The labels with Praat's codes as Unicode. All else stays, SAMPA's backslashes too."""
    labels = [str(label) for label in labels]
    converted = {label: _convert(label) for label in set(labels) if "\\" in label}
    return [converted.get(label, label) for label in labels]


def _convert(label: str) -> str:
    from parselmouth import TextGrid
    from parselmouth.praat import call

    grid = TextGrid(0, 1, ["labels"], [])
    call(grid, "Set interval text", 1, 1, label)
    call(grid, "Convert to Unicode")
    return call(grid, "Get label of interval", 1, 1)
