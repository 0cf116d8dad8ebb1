"""A trajectory's frames to samples, a block at a time."""

import numpy as np

from codebook_core.errors import OptionError
from codebook_core.tract.checks import checked_array, checked_shapes
from codebook_core.tract.sound.constants import HOP, RATE, STEP, SoundConstants
from codebook_core.tract.sound.rendering import EFFORT_STEPS, Controls, render
from codebook_core.tract.speaker import REFERENCE, Speaker

DEFAULT_PITCH = 100.0  # Hz
DEFAULT_LOUDNESS = -20.0  # dB against full scale
BLOCK, MARGIN = 2400, EFFORT_STEPS + 20  # steps
FADE = 160  # samples, at either end
WHISPER_AFTER = (1.0, 2.0)  # s from any voice, at which breath starts to replace it, and has
PAUSE = 0.1  # of the voice's usual level: anything quieter is no whisper


def speak(
    time: np.ndarray,
    shapes: np.ndarray,
    speaker: Speaker = REFERENCE,
    *,
    pitch: np.ndarray | None = None,
    loudness: np.ndarray | None = None,
    voicing: np.ndarray | None = None,
    velum: np.ndarray | None = None,
    duration: float | None = None,
    seed: int = 0,
    constants: SoundConstants | None = None,
) -> np.ndarray:
    """Samples at RATE, from 0 s on the frames' clock. Gaps between frames are silent.

    pitch: Hz for each frame, NaN where there is none. loudness: dB against full scale.
    voicing: from 0 for an open glottis to 1 for full voice; if not given, it follows the pitch.
    velum: from 0 for shut, as it is if not given, to 1 for open.
    """
    shapes = checked_shapes(shapes)
    time = checked_array("time", time, (len(shapes),)).astype(float)
    if not len(time) or (np.diff(time) < 0).any() or time[-1] < 0:
        raise OptionError("`time` must have at least one frame, and rise to 0 s or later")
    if duration is not None and not 0 <= duration < np.inf:
        raise OptionError(f"`duration` must be 0 s or more, not {duration!r}")
    pitch = np.full(len(time), DEFAULT_PITCH) if pitch is None else pitch
    loudness = np.full(len(time), DEFAULT_LOUDNESS) if loudness is None else loudness
    pitch = checked_array("pitch", pitch, time.shape, finite=False)
    loudness = checked_array("loudness", loudness, time.shape, finite=False)
    voicing = _share("voicing", pitch > 0 if voicing is None else voicing, time)
    velum = _share("velum", np.zeros(len(time)) if velum is None else velum, time)

    frame = float(np.median(np.diff(time))) if len(time) > 1 else 0.01
    sound = np.empty(round((duration or time[-1] + frame) * RATE))
    clock = STEP * np.arange(len(sound) // HOP + 2)
    constants = constants or SoundConstants()
    has_voice = voicing > constants.least_voicing
    cycles, voiced = _cycles(clock, time, np.where(has_voice, pitch, 0)), time[has_voice]
    columns = [*np.array(shapes.T, float, order="C"), velum, voicing]
    columns.append(np.nan_to_num(10 ** (loudness.astype(float) / 20)))
    usual = np.median(columns[-1][has_voice]) if len(voiced) else 0.0
    for start in range(0, -(-len(sound) // HOP), BLOCK):
        steps = range(max(start - MARGIN, 0), min(start + BLOCK + MARGIN, len(clock)))
        now = clock[steps]
        *path, lowered, beating, level = (np.interp(now, time, values) for values in columns)
        level *= _distance(now, time) <= max(2 * frame, 0.03)
        whisper = np.interp(_distance(now, voiced), WHISPER_AFTER, (0, 1)) * (level > PAUSE * usual)
        controls = Controls(
            steps, np.column_stack(path), lowered, beating, cycles[steps], level, whisper
        )
        block = render(controls, speaker, constants, seed)
        own = sound[start * HOP : (start + BLOCK) * HOP]
        own[:] = block[(start - steps.start) * HOP :][: len(own)]

    fade = np.sin(np.linspace(0, np.pi / 2, min(FADE, len(sound) // 2))) ** 2
    sound[: len(fade)] *= fade
    sound[len(sound) - len(fade) :] *= fade[::-1]
    sound /= max(1.0, sound.max(initial=0) / 0.98, sound.min(initial=0) / -0.98)
    return sound


def _share(name: str, given: np.ndarray, time: np.ndarray) -> np.ndarray:
    values = checked_array(name, given, time.shape).astype(float)
    if ((values < 0) | (values > 1)).any():
        raise OptionError(f"`{name}` must lie from 0 to 1")
    return values


def _cycles(clock: np.ndarray, time: np.ndarray, pitch: np.ndarray) -> np.ndarray:
    """The glottal periods up to each step. The pitch glides across frames that have none."""
    known = np.isfinite(pitch) & (pitch >= 1)
    if not known.any():
        return DEFAULT_PITCH * clock
    return STEP * np.interp(clock, time[known], pitch[known]).cumsum()


def _distance(instants: np.ndarray, times: np.ndarray) -> np.ndarray:
    """From each instant to the nearest of some rising times."""
    if not len(times):
        return np.full(len(instants), np.inf)
    after = np.searchsorted(times, instants)
    return np.abs(times[np.clip([after - 1, after], 0, len(times) - 1)] - instants).min(axis=0)
