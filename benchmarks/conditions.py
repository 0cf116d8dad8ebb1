"""The EMA utterances in other voices and rooms, each scored beside the clean recording.

`python -m benchmarks.conditions NAME...` prints some of the rows. No condition moves the speech
in time, so all are scored on the clean recording's frames and sensors.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import parselmouth
import soundfile
from numpy.random import Generator
from parselmouth.praat import call
from scipy import linalg, signal

import codebook_core as vt
from benchmarks.common import print_table, required_data
from benchmarks.measured import Measured, read_sensors
from codebook_core.files.praat import write_textgrid


@dataclass(frozen=True)
class Sample:
    samples: np.ndarray  # (samples,) or (samples, channels)
    rate: int
    labelled: float | None = None  # s from the start that a tier marks as speech

    @property
    def duration(self) -> float:
        return len(self.samples) / self.rate

    def at_rate(self, rate: int) -> "Sample":
        return Sample(
            signal.resample_poly(self.samples, rate, self.rate, window=("kaiser", 8)), rate
        )

    def followed_by(self, sound: np.ndarray) -> "Sample":
        return replace(self, samples=np.append(self.samples, sound))


def repitched(take: Sample, rng: Generator, *, median: float, jitter: float = 0.0) -> Sample:
    """Overlap-add of the glottal cycles at new times. Praat's own stops at 50 Hz.

    jitter: the SD of each period's logarithm, and of each pulse's strength's.
    """
    sound = parselmouth.Sound(take.samples, take.rate)
    points = call([sound, sound.to_pitch(0.01)], "To PointProcess (cc)")
    pulses = np.rint(call(points, "To Matrix").values[0] * take.rate).astype(int)
    runs = np.split(pulses, np.flatnonzero(np.diff(pulses) > 0.02 * take.rate) + 1)
    runs = [run for run in runs if len(run) > 2]
    periods = np.concatenate([np.diff(run) for run in runs])
    stretch = take.rate / median / np.median(np.repeat(periods, periods))
    margin = round(0.05 * take.rate)
    old = np.pad(take.samples, margin)
    new = old.copy()
    for run in (run + margin for run in runs):
        lengths, inner = np.gradient(run), np.arange(run[0], run[-1])
        new[inner] *= np.clip(1 - np.minimum(inner - run[0], run[-1] - inner) / lengths[0], 0, 1)
        at = run[0] + round(lengths[0])
        while at < run[-1]:
            nearest = np.abs(run - at).argmin()
            reach = round(lengths[nearest] * min(stretch, 1))
            span = np.arange(-reach, reach + 1)
            strength, delay = np.exp(jitter * rng.normal(size=2))
            new[at + span] += strength * np.hanning(len(span)) * old[run[nearest] + span]
            at += round(lengths[nearest] * stretch * delay)
    return replace(take, samples=new[margin:-margin])


def whispered(take: Sample, rng: Generator) -> Sample:
    """Noise through each frame's spectral envelope, less the voice's slope."""
    take, size, order = take.at_rate(16_000), 400, 18
    flat = np.pad(signal.lfilter([1, -0.97], 1, take.samples), size)
    new, taper = np.zeros(len(flat)), np.hanning(size)
    for start in range(0, len(flat) - size, size // 4):
        frame = taper * flat[start : start + size]
        lags = np.correlate(frame, frame, "full")[size - 1 : size + order]
        lags[0] = 1.0001 * lags[0] + 1e-20
        poles = np.append(1, -linalg.solve_toeplitz(lags[:-1], lags[1:]))
        noise = signal.lfilter([np.sqrt(poles @ lags / size)], poles, rng.normal(size=2 * size))
        new[start : start + size] += taper * noise[size:]
    return replace(take, samples=new[size:-size])


def buzzing(take: Sample, rng: Generator) -> Sample:
    """Mains buzz 20 dB below the speech, which goes on for 20 s after it."""
    samples = np.pad(take.samples, (0, 20 * take.rate))
    phase = 2 * np.pi * 100 * np.arange(take.rate // 50) / take.rate
    cycles = sum(np.sin(n * phase + rng.uniform(0, 2 * np.pi)) / n for n in range(1, 40))
    buzz = np.resize(cycles, len(samples))
    return replace(take, samples=samples + 0.1 * take.samples.std() / buzz.std() * buzz)


def beeping(take: Sample, _: Generator) -> Sample:
    """A second of 1 kHz after the speech, 20 dB above it."""
    tone = np.sin(2 * np.pi * 1000 * np.arange(take.rate) / take.rate)
    return take.followed_by(10 * take.samples.std() / tone.std() * tone)


def telephoned(take: Sample, _: Generator, *, line: bool, rate: int = 8000) -> Sample:
    """Sampled at 8 kHz and stored at `rate`. A line keeps 300-3,400 Hz, in 8-bit µ-law."""
    samples = take.at_rate(8000).samples
    if line:
        band = signal.ellip(6, 0.5, 50, (300, 3400), "bandpass", fs=8000, output="sos")
        samples = signal.sosfilt(band, samples)
        steps = np.rint(127 * np.log1p(255 * np.abs(samples / np.abs(samples).max())) / np.log(256))
        samples = np.sign(samples) * np.expm1(steps / 127 * np.log(256))
    return Sample(samples, 8000).at_rate(rate)


def interrupted(take: Sample, _: Generator) -> Sample:
    """On channel 2, with a tier. Channel 1's louder talker never stops, and each leaks at -20 dB.

    That talker is the same speech backwards and a fifth faster, and so has a smaller tract.
    """
    ours = np.pad(take.samples, (0, len(take.samples)))
    theirs = np.resize(signal.resample_poly(take.samples[::-1], 5, 6), len(ours))
    both = np.column_stack([2 * (theirs + 0.1 * ours), ours + 0.1 * theirs])
    return Sample(both, take.rate, take.duration)


def noisy(take: Sample, rng: Generator) -> Sample:
    """Pink noise from 50 Hz up, 10 dB below the whole utterance."""
    hz = np.fft.rfftfreq(len(take.samples), 1 / take.rate)
    spectrum = np.fft.rfft(rng.normal(size=len(take.samples))) * (hz > 50) / np.sqrt(hz + 1)
    noise = np.fft.irfft(spectrum, len(take.samples))
    return replace(take, samples=take.samples + 0.1**0.5 * take.samples.std() / noise.std() * noise)


def echoing(take: Sample, rng: Generator) -> Sample:
    """An echo as strong as the direct sound, which falls by 60 dB in half a second."""
    time = np.arange(take.rate // 2) / take.rate
    response = rng.normal(size=len(time)) * 1e-3 ** (time / 0.5) * (time > 0.005)
    response /= np.linalg.norm(response)
    response[0] = 1
    return replace(take, samples=signal.fftconvolve(take.samples, response))


def clipped(take: Sample, _: Generator) -> Sample:
    limit = 0.1 * np.abs(take.samples).max()
    return replace(take, samples=np.clip(take.samples, -limit, limit))


Change = Callable[[Sample, Generator], Sample]
CONDITIONS: dict[str, tuple[str, Change]] = {
    "clean": ("Clean", lambda take, _: take),
    "low": ("Pitch lowered to a median of 55 Hz", partial(repitched, median=55)),
    "high": ("Pitch raised to a median of 350 Hz", partial(repitched, median=350)),
    "creak": ("Creak: 60 pulses a second, 20% jitter", partial(repitched, median=60, jitter=0.2)),
    "whisper": ("Whisper", whispered),
    "buzz": ("Buzz at -20 dB, and a 20 s pause", buzzing),
    "beep": ("A beep at +20 dB", beeping),
    "8k": ("Sampled at 8 kHz", partial(telephoned, line=False)),
    "8k-up": ("The same, stored at 16 kHz", partial(telephoned, line=False, rate=16_000)),
    "phone": ("Telephone: 300-3,400 Hz, µ-law, 8 kHz", partial(telephoned, line=True)),
    "phone-up": ("The same, stored at 44.1 kHz", partial(telephoned, line=True, rate=44_100)),
    "talker": ("A louder talker on the other channel, with a tier", interrupted),
    "noise": ("Pink noise at -10 dB", noisy),
    "echo": ("A room's echo of 0.5 s", echoing),
    "clipping": ("Clipped at a tenth of the peak", clipped),
}


def make(name: str, path: Path) -> Sample:
    """A recording in one condition, as a 16-bit file would hold it."""
    samples, rate = soundfile.read(path, always_2d=True)
    rng = np.random.default_rng(list(path.name.encode()))
    take = CONDITIONS[name][1](Sample(samples[:, 0], rate), rng)
    steps = np.rint(take.samples / np.abs(take.samples).max() * 30_000)
    return replace(take, samples=steps / 2**15)


def outcome(take: Sample, sensors: Measured) -> list[float]:
    """Mean r with the ear and without, trusted frames, and the speaker's size. NaN if refused."""
    with TemporaryDirectory() as folder:
        tier = Path(folder, "speech.TextGrid") if take.labelled else None
        if tier:
            grid = call("Create TextGrid", 0, take.labelled, "words", "")
            call(grid, "Set interval text", 1, 1, "speech")
            write_textgrid(tier, grid)
        try:
            heard = vt.track(take.samples, take.rate, textgrid=tier)
            found = [vt.invert(heard, ear=ear) for ear in ("default", "none")]
        except vt.InputError:
            return [np.nan] * 4
    r = [sensors.score(one.columns())[0, 0].mean() for one in found]
    return [*r, (heard.weight > 0).sum(), found[0].speaker[0].prod() ** 0.5]


def print_conditions(utterances: list[Measured], names: list[str]) -> None:
    results = {
        name: np.array([outcome(make(name, one.path), one) for one in utterances])
        for name in dict.fromkeys(["clean", *names])
    }
    rows = []
    for name, result in results.items():
        kept, cells = np.isfinite(result[:, 0]), ["", "", "", ""]
        if kept.any():
            ratios = (result[kept] / results["clean"][kept]).mean(axis=0)[2:]
            cells = [
                *(f"{r:.3f}" for r in result[kept, :2].mean(axis=0)),
                *(f"{x:.0%}" for x in ratios),
            ]
        rows.append((CONDITIONS[name][0], *cells, np.sum(~kept)))
    header = ("Condition", "r", "With `--ear none`", "Trusted frames", "Tract length", "Refused")
    print_table(header, rows)


def main(*names: str) -> None:
    data = required_data()
    if not CONDITIONS.keys() >= set(names):
        sys.exit(f"the conditions are: {', '.join(CONDITIONS)}")
    print_conditions(read_sensors(data / "ema"), list(names or CONDITIONS))


if __name__ == "__main__":
    main(*sys.argv[1:])
