"""Measured articulation and published vowels, and the rule by which estimates are scored.

The score is Pearson's r over nine channels, on the frames that Praat finds voiced and within
18 dB of the loudest. It is averaged over the channels, and then over the utterances.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import parselmouth

import codebook_core as vt
from codebook_core.bark import hz_to_bark
from codebook_core.files.columns import FIELDS
from codebook_core.files.sources import open_source
from codebook_core.files.table_contents import read_articulation, read_observations
from codebook_core.inversion.inverting import Inversion
from codebook_core.pipeline.reading import to_observations
from codebook_core.speech.observations import Observations
from codebook_core.tract.flesh import shapes_to_flesh_points

TONGUE = tuple(f"tongue_{part}_{axis}" for part in ("tip", "body", "dorsum") for axis in "xy")
CHANNELS = (*TONGUE, "jaw_y", "lower_lip_y", "lips_x")


@dataclass(frozen=True)
class Measured:
    speaker: str
    heard: dict[str, Observations]  # for each kind of features
    scored_times: np.ndarray | None  # None for tokens
    channels: np.ndarray  # (scored, 9), mm

    def at_scored_times(self, values: np.ndarray) -> np.ndarray:
        time = self.heard["formants"].time
        if time is None or self.scored_times is None:
            return values
        return np.column_stack([np.interp(self.scored_times, time, x) for x in values.T])

    def score(self, estimate: np.ndarray) -> np.ndarray:
        """(3, 9): r, the ratio of the SDs, and RMS error less the offset, for (frames, 9)."""
        scores = []
        for ours, theirs in zip(self.at_scored_times(estimate).T, self.channels.T, strict=True):
            ours, theirs = ours[np.isfinite(theirs)], theirs[np.isfinite(theirs)]
            r = np.corrcoef(ours, theirs)[0, 1] if np.ptp(ours) else 0.0
            scores.append((r, ours.std() / theirs.std(), (ours - theirs).std()))
        return np.transpose(scores)


def to_channels(columns: dict[str, np.ndarray]) -> np.ndarray:
    lips = (columns["upper_lip_x"] + columns["lower_lip_x"]) / 2
    return np.column_stack([*(columns[name] for name in CHANNELS[:-1]), lips])


def flesh_channels(found: Inversion) -> np.ndarray:
    points = shapes_to_flesh_points(found.shapes, found.speaker).reshape(len(found.shapes), -1)
    return to_channels(dict(zip(FIELDS["flesh_points"].columns, points.T, strict=True)))


def plain_reading(observations: Observations) -> np.ndarray:
    """F1 as height and F2 as frontness, with protruded lips for a low F2. No model is used."""
    good = np.flatnonzero(
        observations.trusted()
        & (observations.values[:, 0] < 1000)
        & (observations.values[:, 1] > 0)
    )
    f1, f2 = (
        np.interp(np.arange(len(observations)), good, x)
        for x in hz_to_bark(observations.values[good, :2]).T
    )
    return np.column_stack([f2, -f1] * 3 + [-f1, -f1, -f2])


def ema_recordings(data: Path) -> list[Path]:
    return sorted(data.glob("ema/*/*.wav"))


def read_ema(data: Path, features: tuple[str, ...] = ("formants",)) -> list[Measured]:
    utterances = []
    for path in ema_recordings(data):
        sound = parselmouth.Sound(str(path))
        pitch, intensity = sound.to_pitch(0.01), sound.to_intensity(100)
        level = np.interp(pitch.xs(), intensity.xs(), intensity.values[0])
        times = pitch.xs()[(pitch.selected_array["frequency"] > 0) & (level > level.max() - 18)]
        heard = {kind: to_observations(vt.track(path, features=kind).value) for kind in features}
        with open_source(path.with_suffix(".csv")) as table:
            sensors = read_articulation(table)
        channels = [
            np.interp(times, sensors["time"], x, np.nan, np.nan) for x in to_channels(sensors).T
        ]
        utterances.append(Measured(path.parent.name, heard, times, np.column_stack(channels)))
    return utterances


def read_microbeam(data: Path) -> Measured:
    with open_source(data / "vowels/xrmb_JW12_vowels.csv") as source:
        tokens = to_observations(read_observations(source, tokens=True), tokens=True)
        return Measured("JW12", {"formants": tokens}, None, to_channels(read_articulation(source)))


def read_peterson_barney(data: Path) -> list[tuple[str, np.ndarray, Observations]]:
    """For each speaker: m, w or c, their vowels' names, and the tokens."""
    with open_source(data / "vowels/peterson_barney_1952.csv") as source:
        table = read_observations(source, tokens=True)
    tokens, speakers = to_observations(table, tokens=True), table.text["Speaker"]
    groups = [np.flatnonzero(speakers == name) for name in dict.fromkeys(speakers.tolist())]
    return [
        (str(table.text["Type"][rows[0]]), table.text["Vowel"][rows], tokens.take(rows))
        for rows in groups
    ]
