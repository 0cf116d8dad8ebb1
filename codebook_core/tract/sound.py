"""Synthesise a trajectory: each source through its own transfer function, a block at a time."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage, signal

from codebook_core.errors import OptionError
from codebook_core.tract import sound_sources
from codebook_core.tract.geometry import TUCK, checked_array, checked_shapes, shapes_to_tubes
from codebook_core.tract.parameters import (
    RESPONSE_SIZE,
    SOUND_HOP,
    SOUND_RATE,
    SOUND_STEP,
    SoundConstants,
)
from codebook_core.tract.sound_network import Lines, from_glottis, from_jet
from codebook_core.tract.sound_sources import LIPS, SHUT, Airflow, airflow
from codebook_core.tract.speaker import REFERENCE, Speaker

DEFAULT_PITCH = 100.0  # Hz
DEFAULT_LOUDNESS = -20.0  # dB against full scale
EFFORT_STEPS = 121  # 0.3 s, over which the lungs' effort is taken to be steady
BLOCK, MARGIN = 2400, EFFORT_STEPS + 20  # steps
FADE = 160  # samples, at either end
WHISPER_AFTER = (1.0, 2.0)  # s from any voice, at which breath starts to replace it, and has
PAUSE = 0.1  # of the voice's usual level: anything quieter is no whisper

f32, c64 = np.float32, np.complex64
HZ = fft.rfftfreq(RESPONSE_SIZE, 1 / SOUND_RATE)
TOP = 10_000.0  # Hz, for the reference speaker: the lines' series do not hold much beyond
LEVEL_WINDOW = 560  # samples: a few periods, and about as long as a recording's loudness takes
# What brings each source to the level of a neutral vowel, before its own level is applied.
VOICE_UNIT, BREATH_UNIT, JET_UNIT = 0.27, 2.5, 130.0

LEAST_VOICING = 0.25  # below this, the folds are too far apart to beat
VOICE_BAND = (90.0, 6500.0)  # Hz: outside this band, the pulses are softened
ASPIRATION_BAND = (250.0, 2000.0)  # Hz: where aspiration is strong
FRICTION_BAND = (300.0, 3000.0)  # Hz: where frication is strong
HIGH_DAMPING = 250.0  # Hz: the bandwidth that side cavities add at 4 kHz
BETWEEN_TEETH_AREA = 0.13  # cm² that stay open when the lip is on the teeth
VOICE_HEADROOM = 12.0  # dB by which `loudness` may raise the voice above the lungs' effort
NOISE_HEADROOM = 6.0  # the same for noise
NASAL_FOOTROOM = 12.0  # dB by which it may lower a nasal below that effort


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
    """Synthesise the sound of a movement.

    Parameters
    ----------
    time : ndarray
        (frames,), rising, in s. Gaps between frames are silent.
    shapes : ndarray
        (frames, 7) in Maeda's standard deviations, or (frames, 12) with the additions.
    speaker : Speaker
        The lengths of the pharynx and the mouth. By default, those of Maeda's speaker.
    pitch : ndarray, optional
        (frames,) in Hz, and NaN where there is none. By default 100.
    loudness : ndarray, optional
        (frames,) in dB against full scale. By default -20.
    voicing : ndarray, optional
        (frames,), from 0 for an open glottis to 1 for full voice. By default 1 where there is a
        pitch.
    velum : ndarray, optional
        (frames,), from 0 for shut, which is the default, to 1 for open.
    duration : float, optional
        Of the sound, in s. By default it ends one frame after the last.
    seed : int
        Of the noise.
    constants : SoundConstants, optional
        The synthesiser's levels and dampings.

    Returns
    -------
    ndarray
        Samples at 16,000 Hz with a full scale of 1, from time 0.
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
    sound = np.empty(round((duration or time[-1] + frame) * SOUND_RATE))
    clock = SOUND_STEP * np.arange(len(sound) // SOUND_HOP + 2)
    constants = constants or SoundConstants()
    has_voice = voicing > LEAST_VOICING
    cycles, voiced = _cycles(clock, time, np.where(has_voice, pitch, 0)), time[has_voice]
    columns = [*np.array(shapes.T, float, order="C"), velum, voicing]
    columns.append(np.nan_to_num(10 ** (loudness.astype(float) / 20)))
    usual = np.median(columns[-1][has_voice]) if len(voiced) else 0.0
    for start in range(0, -(-len(sound) // SOUND_HOP), BLOCK):
        steps = range(max(start - MARGIN, 0), min(start + BLOCK + MARGIN, len(clock)))
        now = clock[steps]
        *path, lowered, beating, level = (np.interp(now, time, values) for values in columns)
        level *= _distance(now, time) <= max(2 * frame, 0.03)
        whisper = np.interp(_distance(now, voiced), WHISPER_AFTER, (0, 1)) * (level > PAUSE * usual)
        controls = Controls(
            steps, np.column_stack(path), lowered, beating, cycles[steps], level, whisper
        )
        block = render(controls, speaker, constants, seed)
        own = sound[start * SOUND_HOP : (start + BLOCK) * SOUND_HOP]
        own[:] = block[(start - steps.start) * SOUND_HOP :][: len(own)]

    fade = np.sin(np.linspace(0, np.pi / 2, min(FADE, len(sound) // 2))) ** 2
    sound[: len(fade)] *= fade
    sound[len(sound) - len(fade) :] *= fade[::-1]
    sound /= max(1.0, sound.max(initial=0) / 0.98, sound.min(initial=0) / -0.98)
    return sound


def _share(name: str, given: np.ndarray, time: np.ndarray) -> np.ndarray:
    """Values from 0 to 1, one for each frame. Others are refused."""
    values = checked_array(name, given, time.shape).astype(float)
    if ((values < 0) | (values > 1)).any():
        raise OptionError(f"`{name}` must lie from 0 to 1")
    return values


def _cycles(clock: np.ndarray, time: np.ndarray, pitch: np.ndarray) -> np.ndarray:
    """The glottal periods up to each step. The pitch glides across frames that have none."""
    known = np.isfinite(pitch) & (pitch >= 1)
    if not known.any():
        return DEFAULT_PITCH * clock
    return SOUND_STEP * np.interp(clock, time[known], pitch[known]).cumsum()


def _distance(instants: np.ndarray, times: np.ndarray) -> np.ndarray:
    """From each instant to the nearest of some rising times."""
    if not len(times):
        return np.full(len(instants), np.inf)
    after = np.searchsorted(times, instants)
    return np.abs(times[np.clip([after - 1, after], 0, len(times) - 1)] - instants).min(axis=0)


@dataclass(frozen=True)
class Controls:
    """All that the sound is made from, at each of the tract's steps."""

    steps: range
    shapes: np.ndarray
    velum: np.ndarray
    voicing: np.ndarray
    cycles: np.ndarray  # the glottal periods so far
    loudness: np.ndarray  # RMS, against full scale
    whisper: np.ndarray  # 1 where breath does the voice's work, and 0 where not


def render(
    controls: Controls, speaker: Speaker, constants: SoundConstants, seed: int
) -> np.ndarray:
    """SOUND_HOP samples for each step. Those within EFFORT_STEPS of an end lack their context."""
    areas, lengths = _tubes(controls.shapes, speaker)
    voicing, port = controls.voicing, constants.velum_port_area * controls.velum**2
    air = airflow(areas, port, voicing)
    # A smaller speaker is a scale model, with every frequency raised.
    hz = np.minimum(np.maximum(HZ, 1) * speaker.size, TOP)
    edge = np.clip(np.minimum((SOUND_RATE / 2 - HZ) / 500, (TOP - hz) / 1000), 0, 1)
    edge = np.sin(np.pi / 2 * edge) ** 2

    damping = np.interp(voicing, (0, 0.6), constants.glottal_damping)
    high = HIGH_DAMPING * np.minimum(hz / 4000, 1.2) ** 4
    mouth = Lines(areas, lengths, hz, damping, high, np.zeros_like(areas))
    tract = from_glottis(mouth, port, constants)
    beating = np.interp(voicing, (LEAST_VOICING, 1), (0, 1)) ** 1.5
    flow, pulses = sound_sources.glottal_pulses(controls.cycles, constants)
    # While the folds beat, noise comes in puffs.
    puffs = 1 + _to_samples(beating) * (flow - 0.5)
    at_glottis, at_jet = sound_sources.noise(controls.steps, seed) * puffs.astype(f32)
    across_glottis = 1 - air.pressure

    strength = VOICE_UNIT * beating * np.sqrt(0.1 + 0.9 * across_glottis)
    voice = _filtered(pulses, strength, tract, edge * sound_sources.band(hz, VOICE_BAND))
    level = np.interp(voicing, (0, 1), _ratio([constants.aspiration_level, constants.breath_level]))
    colour = edge * sound_sources.band(hz, ASPIRATION_BAND)
    breath = _filtered(at_glottis, BREATH_UNIT * level * across_glottis**1.5, tract, colour)

    friction = sound_sources.friction(air, hz)
    jet, on = np.zeros_like(tract), friction.any(axis=1)
    own = Airflow(*(values[on] for values in vars(air).values()))
    band_limited = Lines(areas[on], lengths[on], hz, damping[on], high, mouth.resistances[on])
    jet[on] = friction[on] * from_jet(band_limited, own, constants)
    colour = edge * sound_sources.band(hz, FRICTION_BAND) * 1j * hz / 4000
    hiss = _filtered(at_jet, JET_UNIT * _ratio(constants.friction_level) * on, jet, colour)
    return _at_loudness(voice, breath + hiss, controls, air, constants)


def _tubes(shapes: np.ndarray, speaker: Speaker) -> tuple[np.ndarray, np.ndarray]:
    """Areas and lengths at the reference speaker's size."""
    tubes = shapes_to_tubes(shapes, speaker)
    areas = np.maximum(tubes.areas, f32(SHUT), order="C")
    if shapes.shape[1] > TUCK:  # a lip on the teeth does not seal
        leak = BETWEEN_TEETH_AREA * np.clip(2 * shapes[:, TUCK], 0, 1)
        areas[:, LIPS] = np.maximum(areas[:, LIPS], leak)
    return areas, np.ascontiguousarray(tubes.lengths / f32(speaker.size))


def _filtered(
    source: np.ndarray, strength: np.ndarray, transfer: np.ndarray, colour: np.ndarray
) -> np.ndarray:
    """Overlap-add, which fades each step's filter into the next, so that nothing clicks."""
    on = np.flatnonzero(strength)
    pieces = np.lib.stride_tricks.sliding_window_view(np.pad(source, SOUND_HOP), 2 * SOUND_HOP)[
        ::SOUND_HOP
    ][on]
    pieces = (pieces * np.hanning(2 * SOUND_HOP + 1)[:-1] * strength[on, None]).astype(f32)
    # The filters are not quite causal, so each is delayed by a step, and the sum moved back.
    colour = colour * np.exp(-2j * np.pi * HZ * SOUND_STEP)
    responses = fft.irfft(fft.rfft(pieces, RESPONSE_SIZE) * transfer[on] * colour.astype(c64))
    sound = np.zeros((len(strength) + RESPONSE_SIZE // SOUND_HOP + 1, SOUND_HOP), f32)
    for late, start in enumerate(range(0, RESPONSE_SIZE, SOUND_HOP)):
        part = responses[:, start : start + SOUND_HOP]
        sound[on + late, : part.shape[1]] += part
    return sound[2 : 2 + len(strength)].ravel()


def _at_loudness(
    voice: np.ndarray,
    noise: np.ndarray,
    controls: Controls,
    air: Airflow,
    constants: SoundConstants,
) -> np.ndarray:
    """Mix voice and noise at the wanted loudness, as far as the lungs could make it.

    The gain is limited, so a closure stays quiet and f stays weak.
    """
    wanted = controls.loudness
    # The power is smoothed before it is sampled, or the pulses would beat against the steps.
    window = signal.get_window("hann", LEVEL_WINDOW + 1, fftbins=False)
    power = signal.oaconvolve((voice + noise).astype(float) ** 2, window / window.sum(), "same")
    gain = wanted / np.sqrt(np.abs(power[::SOUND_HOP]) + 1e-12)
    most = ndimage.maximum_filter1d(wanted, EFFORT_STEPS)
    # A nasal is heard even where the loudness is that of the stop which it has replaced.
    least = ndimage.minimum_filter1d(most, EFFORT_STEPS) / _ratio(NASAL_FOOTROOM)
    least *= np.interp(air.area, (0.05, 0.1), (1, 0)) * controls.velum * (wanted > 0)
    gain = np.maximum(gain, least)
    noise_room = _ratio(NOISE_HEADROOM - constants.aspiration_level * controls.whisper)
    voice_gain, noise_gain = (
        _to_samples(ndimage.gaussian_filter1d(np.minimum(gain, most * room), 1.5))
        for room in (_ratio(VOICE_HEADROOM), noise_room)
    )
    return voice * voice_gain + noise * noise_gain


def _to_samples(values: np.ndarray) -> np.ndarray:
    return np.interp(np.arange(len(values) * SOUND_HOP) / SOUND_HOP, np.arange(len(values)), values)


def _ratio(decibels: object) -> np.ndarray:
    return 10 ** (np.asarray(decibels) / 20)
