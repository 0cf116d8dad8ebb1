"""Speak a path of shapes: a glottal source, filtered by each frame's transfer function."""

import numpy as np
from scipy import fft, ndimage

from codebook_core.errors import OptionError
from codebook_core.tract.checks import checked_array, checked_shapes
from codebook_core.tract.simulation import shapes_to_transfer
from codebook_core.tract.speaker import REFERENCE, Speaker

RATE = 16_000  # Hz
HOP = 80  # samples: 5 ms
SIZE = 1024  # samples of each frame's response; it has died away by then
TOP = 7000.0  # Hz, for the reference speaker: the line's series do not hold much beyond
GLOTTAL_DAMPING = 50.0  # Hz of bandwidth that the open glottis adds
DEFAULT_PITCH = 100.0  # Hz
DEFAULT_LOUDNESS = -20.0  # dB against full scale


def speak(
    time: np.ndarray,
    shapes: np.ndarray,
    speaker: Speaker = REFERENCE,
    *,
    pitch: np.ndarray | None = None,
    loudness: np.ndarray | None = None,
    voicing: np.ndarray | None = None,
    duration: float | None = None,
    seed: int = 0,
) -> np.ndarray:
    """Samples at RATE, from 0 s on the frames' clock. Gaps and closed shapes are silent.

    pitch: Hz for each frame, NaN where it is whispered. loudness: dB against full scale.
    voicing: from 0 for noise to 1 for pulses; where it is not given, it follows the pitch.
    """
    shapes = checked_shapes(shapes)
    time = checked_array("time", time, (len(shapes),))
    if not len(time) or (np.diff(time) < 0).any() or time[-1] < 0:
        raise OptionError("`time` must have at least one frame, and rise to 0 s or later")
    if duration is not None and not 0 <= duration < np.inf:
        raise OptionError(f"`duration` must be 0 s or more, not {duration!r}")
    step = float(np.median(np.diff(time))) if len(time) > 1 else 0.01
    samples = round((duration or time[-1] + step) * RATE)
    clock = np.arange(samples // HOP + 2) * HOP / RATE
    pitch = np.full(len(time), DEFAULT_PITCH) if pitch is None else pitch
    loudness = np.full(len(time), DEFAULT_LOUDNESS) if loudness is None else loudness
    pitch = checked_array("pitch", pitch, time.shape, finite=False)
    loudness = checked_array("loudness", loudness, time.shape, finite=False)
    voicing = pitch > 0 if voicing is None else voicing
    voicing = checked_array("voicing", voicing, time.shape)

    source = _source(clock, time, pitch, voicing, np.random.default_rng(seed))
    path = np.column_stack([np.interp(clock, time, values) for values in shapes.T])
    sound, is_open = _filter(source, path, speaker)

    nearest = time[np.rint(np.interp(clock, time, np.arange(len(time)))).astype(int)]
    present = is_open & (np.abs(nearest - clock) <= max(2 * step, 0.03))
    present[[0, -2, -1]] = False
    wanted = np.interp(clock, time, np.nan_to_num(10 ** (loudness / 20))) * present
    power = (sound.reshape(-1, HOP) ** 2).mean(axis=1)
    # Levels are taken over several periods, and the gain moves smoothly, or it would click.
    level = np.sqrt(ndimage.gaussian_filter1d(power, 2) + 1e-12)
    gain = ndimage.gaussian_filter1d(wanted / level, 1, mode="constant")
    sound = sound[:samples] * np.interp(np.arange(samples) / RATE, clock, gain)
    fade = np.sin(np.linspace(0, np.pi / 2, min(2 * HOP, samples // 2))) ** 2
    sound[: len(fade)] *= fade
    sound[samples - len(fade) :] *= fade[::-1]
    return sound / max(1.0, np.abs(sound).max(initial=0) / 0.98)


def _source(
    clock: np.ndarray,
    time: np.ndarray,
    pitch: np.ndarray,
    voicing: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Flat in spectrum: band-limited pulses where voiced, and noise where not."""
    pitched = pitch > 0
    instants = np.arange(len(clock) * HOP) / RATE
    if not voicing.any():
        return rng.normal(size=len(instants))
    hz = np.full(len(instants), DEFAULT_PITCH)
    if pitched.any():
        hz = np.interp(instants, time[pitched], pitch[pitched])
    phase = np.pi * (np.cumsum(hz / RATE) % 1) + 1e-9
    harmonics = np.maximum(np.floor(0.48 * RATE / hz), 1)
    # The sum of equal cosines in closed form, at unit power.
    pulses = (np.sin((2 * harmonics + 1) * phase) / np.sin(phase) - 1) / np.sqrt(2 * harmonics)
    voicing = np.interp(instants, time, voicing)
    return voicing * pulses + (1 - voicing) * rng.normal(size=len(instants))


def _filter(
    source: np.ndarray, path: np.ndarray, speaker: Speaker
) -> tuple[np.ndarray, np.ndarray]:
    """Overlap-add, which fades each frame's filter into the next. Also, which frames are open."""
    hz = fft.rfftfreq(SIZE, 1 / RATE)
    top = min(TOP / speaker.size, 0.47 * RATE)
    band = slice(1, int(np.searchsorted(hz, top)))
    # Glottal flow falls by 12 dB an octave, and radiation from the lips gives 6 back.
    colour = 1j * hz[band] / (1 + 1j * hz[band] / 100) ** 2
    colour *= np.sin(np.pi / 2 * np.minimum((top - hz[band]) / 1000, 1)) ** 2
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(source, HOP), 2 * HOP)[::HOP]
    taper = np.hanning(2 * HOP + 1)[:-1]
    sound, is_open = np.zeros(len(source) + SIZE + HOP), np.empty(len(path), bool)
    for start in range(0, len(path), 512):
        rows = slice(start, min(start + 512, len(path)))
        transfer = shapes_to_transfer(path[rows], hz[band], speaker, damping=GLOTTAL_DAMPING)
        is_open[rows] = np.isfinite(transfer).all(axis=1)
        response = np.zeros((len(transfer), len(hz)), complex)
        response[:, band] = np.nan_to_num(transfer) * colour
        for frame, part in enumerate(
            fft.irfft(fft.rfft(frames[rows] * taper, SIZE) * response), start
        ):
            sound[frame * HOP : frame * HOP + SIZE] += part
    return sound[HOP : HOP + len(source)], is_open
