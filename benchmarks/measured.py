"""Measured articulation and published vowels, and the rules by which estimates are scored.

A score is Pearson's r over nine channels, averaged over them and then over the utterances. `speech`
counts the frames that Praat finds voiced and within 18 dB of the loudest. `sentences` counts every
frame from the first of those to the last.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import parselmouth

from codebook_core import Movement
from codebook_core.files.sources import open_source
from codebook_core.files.table_contents import read_articulation, read_observations
from codebook_core.pipeline.speech import to_observations
from codebook_core.speech.observations import FRAME, Observations
from codebook_core.tract.scales import hz_to_bark

TONGUE = tuple(f"tongue_{part}_{axis}" for part in ("tip", "body", "dorsum") for axis in "xy")
CHANNELS = (*TONGUE, "jaw_y", "lower_lip_y", "lips_x")
TIMED_POINTS = ("tongue_tip", "tongue_dorsum", "lower_lip")
Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class Measured:
    path: Path
    sensors: Columns
    loud_times: np.ndarray | None  # None for tokens

    def sentence_times(self) -> np.ndarray:
        assert self.loud_times is not None
        return np.arange(self.loud_times[0], self.loud_times[-1], FRAME)

    def pairs(self, estimate: Columns) -> list[tuple[np.ndarray, np.ndarray]]:
        """Estimated and measured channels (frames, 9), for `speech` and then for `sentences`."""
        if (loud := self.loud_times) is None:
            return [(to_channels(estimate), to_channels(self.sensors))]
        return [
            (channels_at(times, estimate, None), channels_at(times, self.sensors, np.nan))
            for times in (loud, self.sentence_times())
        ]

    def score(self, estimate: Columns) -> np.ndarray:
        """(scores, 4, 9): r, the SDs' ratio, RMS error less the offset, and peak speeds' ratio."""
        return np.array(
            [
                np.transpose([_compare(*one) for one in zip(ours.T, theirs.T, strict=True)])
                for ours, theirs in self.pairs(estimate)
            ]
        )


def channels_at(times: np.ndarray, columns: Columns, outside: float | None) -> np.ndarray:
    """(times, CHANNELS). Beyond the track they are `outside`, or held if that is None."""
    channels = to_channels(columns).T
    return np.column_stack(
        [np.interp(times, columns["time"], x, outside, outside) for x in channels]
    )


def _compare(ours: np.ndarray, theirs: np.ndarray) -> tuple[float, ...]:
    ours, theirs = ours[np.isfinite(theirs)], theirs[np.isfinite(theirs)]
    if not len(theirs):
        return (np.nan,) * 4
    r = np.corrcoef(ours, theirs)[0, 1] if np.ptp(ours) else 0.0
    speeds = [np.percentile(np.abs(np.diff(x)), 98) for x in (ours, theirs)]
    return r, ours.std() / theirs.std(), (ours - theirs).std(), speeds[0] / speeds[1]


def scores(sets: Sequence[Measured], found: Sequence[Movement]) -> np.ndarray:
    """(sets, scores, 4, 9)."""
    return np.array([one.score(x.columns()) for one, x in zip(sets, found, strict=True)])


def movement(sets: Sequence[Measured], found: Sequence[Movement]) -> dict[str, float]:
    """Over sentences, as medians: peak speeds and jitter over the measured, and the larynx's SD.

    A peak speed is the 98th percentile along a point's path. Jitter is the share of a tongue
    coordinate's power that lies above 10 Hz.
    """
    rows = []
    for one, estimate in zip(sets, found, strict=True):
        times = one.sentence_times()
        ours, real = (_speeds_and_jitter(x, times) for x in (estimate.columns(), one.sensors))
        *speeds, jitter = np.hsplit(ours / real, [1, 2, 3])
        larynx = np.interp(times, estimate.time, estimate.larynx_height).std()
        rows.append([*np.ravel(speeds), np.nanmedian(jitter), larynx])
    names = [*(f"{point}_speed" for point in TIMED_POINTS), "jitter", "larynx_sd"]
    return dict(zip(names, np.nanmedian(rows, axis=0).tolist(), strict=True))


def _speeds_and_jitter(columns: Columns, times: np.ndarray) -> np.ndarray:
    """The peak speed of each of TIMED_POINTS, and then each tongue coordinate's jitter."""

    def path(names: Sequence[str]) -> np.ndarray:
        return np.array([np.interp(times, columns["time"], columns[name]) for name in names])

    steps = (np.hypot(*np.diff(path([f"{point}_x", f"{point}_y"]))) for point in TIMED_POINTS)
    tongue = path(TONGUE) - path(TONGUE).mean(axis=1, keepdims=True)
    power = np.abs(np.fft.rfft(tongue * np.hanning(len(times)))) ** 2
    fast = power[:, np.fft.rfftfreq(len(times), FRAME) > 10].sum(axis=1) / power.sum(axis=1)
    return np.append([np.percentile(x, 98) for x in steps], fast)


def mean_r(scored: np.ndarray) -> np.ndarray:
    return np.asarray(np.ma.masked_invalid(scored[:, :, 0]).mean(axis=0).mean(axis=1))


def acoustic_fit(found: Sequence[Movement]) -> tuple[float, float]:
    """Of frames with a weight over 0.5: the share with F1-F3 within 0.3 Bark, and F1's slope."""
    close, slopes = [], []
    for one in found:
        fitted, observed = one.formants[one.weight > 0.5], one.observed[one.weight > 0.5]
        close += list((np.abs(hz_to_bark(fitted) - hz_to_bark(observed)) < 0.3).all(axis=1))
        known = np.isfinite(fitted[:, 0] + observed[:, 0])
        slopes.append(np.polyfit(observed[known, 0], fitted[known, 0], 1)[0])
    return float(np.mean(close)), float(np.mean(slopes))


def to_channels(columns: Columns) -> np.ndarray:
    lips = (columns["upper_lip_x"] + columns["lower_lip_x"]) / 2
    return np.column_stack([*(columns[name] for name in CHANNELS[:-1]), lips])


def plain_reading(track: Movement) -> Columns:
    """F1 as height and F2 as frontness, with protruded lips for a low F2. No model is used."""
    hz = track.observed[:, :2]
    good = np.flatnonzero((track.weight > 0) & (hz[:, 0] < 1000) & (hz[:, 1] > 0))
    f1, f2 = (np.interp(np.arange(len(hz)), good, x) for x in hz_to_bark(hz[good]).T)
    names = (*CHANNELS[:-1], "upper_lip_x", "lower_lip_x")
    return track.columns() | dict(zip(names, [f2, -f1] * 3 + [-f1, -f1, -f2, -f2], strict=True))


def read_sensors(folder: Path) -> list[Measured]:
    """Each recording under the folder, with the table beside it."""
    utterances = []
    for path in sorted(folder.rglob("*.wav")):
        sound = parselmouth.Sound(str(path))
        pitch, intensity = sound.to_pitch(FRAME), sound.to_intensity(100)
        level = np.interp(pitch.xs(), intensity.xs(), intensity.values[0])
        times = pitch.xs()[(pitch.selected_array["frequency"] > 0) & (level > level.max() - 18)]
        with open_source(path.with_suffix(".csv")) as table:
            sensors = read_articulation(table)
        unmeasured = dict.fromkeys(
            (*CHANNELS, "upper_lip_x", "lower_lip_x"), sensors["time"] * np.nan
        )
        utterances.append(Measured(path, unmeasured | sensors, times))
    return utterances


def read_microbeam(data: Path) -> Measured:
    path = data / "vowels/xrmb_JW12_vowels.csv"
    with open_source(path) as source:
        return Measured(path, read_articulation(source), None)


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
