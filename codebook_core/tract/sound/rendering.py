"""One block of sound: each source through its own transfer function, at the wanted loudness."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage, signal

from codebook_core.tract.additions import TUCK
from codebook_core.tract.geometry import shapes_to_tubes
from codebook_core.tract.sound import sources
from codebook_core.tract.sound.airflow import LIPS, SHUT, Airflow, airflow
from codebook_core.tract.sound.constants import HOP, RATE, SIZE, STEP, SoundConstants
from codebook_core.tract.sound.lines import Lines
from codebook_core.tract.sound.network import from_glottis, from_jet
from codebook_core.tract.speaker import Speaker

f32, c64 = np.float32, np.complex64
HZ = fft.rfftfreq(SIZE, 1 / RATE)
TOP = 10_000.0  # Hz, for the reference speaker: the lines' series do not hold much beyond
LEVEL_WINDOW = 560  # samples: a few periods, and about as long as a recording's loudness takes
EFFORT_STEPS = 121  # 0.3 s, over which the lungs' effort is taken to be steady
# What brings each source to the level of a neutral vowel, before its own level is applied.
VOICE_UNIT, BREATH_UNIT, JET_UNIT = 0.27, 2.5, 130.0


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
    """HOP samples for each step. Those within EFFORT_STEPS of an end lack their context."""
    areas, lengths = _tubes(controls.shapes, speaker, constants)
    voicing, port = controls.voicing, constants.velum_port_area * controls.velum**2
    air = airflow(areas, port, voicing, constants)
    # A smaller speaker is a scale model, with every frequency raised.
    hz = np.minimum(np.maximum(HZ, 1) * speaker.size, TOP)
    edge = np.clip(np.minimum((RATE / 2 - HZ) / 500, (TOP - hz) / 1000), 0, 1)
    edge = np.sin(np.pi / 2 * edge) ** 2

    damping = np.interp(voicing, (0, 0.6), constants.glottal_damping)
    high = constants.high_damping * np.minimum(hz / 4000, 1.2) ** 4
    mouth = Lines(areas, lengths, hz, damping, high, np.zeros_like(areas))
    tract = from_glottis(mouth, port, constants)
    beating = np.interp(voicing, (constants.least_voicing, 1), (0, 1)) ** 1.5
    flow, pulses = sources.glottal_pulses(controls.cycles, constants)
    # While the folds beat, noise comes in puffs.
    puffs = 1 + _to_samples(beating) * (flow - 0.5)
    at_glottis, at_jet = sources.noise(controls.steps, seed) * puffs.astype(f32)
    across_glottis = 1 - air.pressure

    strength = VOICE_UNIT * beating * np.sqrt(0.1 + 0.9 * across_glottis)
    voice = _filtered(pulses, strength, tract, edge * sources.band(hz, constants.voice_band))
    level = np.interp(voicing, (0, 1), _ratio([constants.aspiration_level, constants.breath_level]))
    colour = edge * sources.band(hz, constants.aspiration_band)
    breath = _filtered(at_glottis, BREATH_UNIT * level * across_glottis**1.5, tract, colour)

    friction = sources.friction(air, hz, constants)
    jet, on = np.zeros_like(tract), friction.any(axis=1)
    own = Airflow(*(values[on] for values in vars(air).values()))
    narrowed = Lines(areas[on], lengths[on], hz, damping[on], high, mouth.resistances[on])
    jet[on] = friction[on] * from_jet(narrowed, own, constants)
    colour = edge * sources.band(hz, constants.friction_band) * 1j * hz / 4000
    hiss = _filtered(at_jet, JET_UNIT * _ratio(constants.friction_level) * on, jet, colour)
    return _at_loudness(voice, breath + hiss, controls, air, constants)


def _tubes(
    shapes: np.ndarray, speaker: Speaker, constants: SoundConstants
) -> tuple[np.ndarray, np.ndarray]:
    """Areas and lengths at the reference speaker's size."""
    tubes = shapes_to_tubes(shapes, speaker)
    areas = np.maximum(tubes.areas, f32(SHUT), order="C")
    if shapes.shape[1] > TUCK:  # a lip on the teeth does not seal
        leak = constants.between_teeth_area * np.clip(2 * shapes[:, TUCK], 0, 1)
        areas[:, LIPS] = np.maximum(areas[:, LIPS], leak)
    return areas, np.ascontiguousarray(tubes.lengths / f32(speaker.size))


def _filtered(
    source: np.ndarray, strength: np.ndarray, transfer: np.ndarray, colour: np.ndarray
) -> np.ndarray:
    """Overlap-add, which fades each step's filter into the next, so that nothing clicks."""
    on = np.flatnonzero(strength)
    pieces = np.lib.stride_tricks.sliding_window_view(np.pad(source, HOP), 2 * HOP)[::HOP][on]
    pieces = (pieces * np.hanning(2 * HOP + 1)[:-1] * strength[on, None]).astype(f32)
    # The filters are not quite causal, so each is delayed by a step, and the sum moved back.
    colour = colour * np.exp(-2j * np.pi * HZ * STEP)
    responses = fft.irfft(fft.rfft(pieces, SIZE) * transfer[on] * colour.astype(c64))
    sound = np.zeros((len(strength) + SIZE // HOP + 1, HOP), f32)
    for late, start in enumerate(range(0, SIZE, HOP)):
        part = responses[:, start : start + HOP]
        sound[on + late, : part.shape[1]] += part
    return sound[2 : 2 + len(strength)].ravel()


def _at_loudness(
    voice: np.ndarray,
    noise: np.ndarray,
    controls: Controls,
    air: Airflow,
    constants: SoundConstants,
) -> np.ndarray:
    """Loudness is followed only as far as the lungs could: a closure stays quiet, and f weak."""
    wanted = controls.loudness
    # The power is smoothed before it is sampled, or the pulses would beat against the steps.
    window = signal.get_window("hann", LEVEL_WINDOW + 1, fftbins=False)
    power = signal.oaconvolve((voice + noise).astype(float) ** 2, window / window.sum(), "same")
    gain = wanted / np.sqrt(np.abs(power[::HOP]) + 1e-12)
    most = ndimage.maximum_filter1d(wanted, EFFORT_STEPS)
    # A nasal is heard even where the loudness is that of the stop which it has replaced.
    least = ndimage.minimum_filter1d(most, EFFORT_STEPS) / _ratio(constants.nasal_footroom)
    least *= np.interp(air.area, (0.05, 0.1), (1, 0)) * controls.velum * (wanted > 0)
    gain = np.maximum(gain, least)
    noise_room = _ratio(constants.noise_headroom - constants.aspiration_level * controls.whisper)
    voice_gain, noise_gain = (
        _to_samples(ndimage.gaussian_filter1d(np.minimum(gain, most * room), 1.5))
        for room in (_ratio(constants.voice_headroom), noise_room)
    )
    return voice * voice_gain + noise * noise_gain


def _to_samples(values: np.ndarray) -> np.ndarray:
    return np.interp(np.arange(len(values) * HOP) / HOP, np.arange(len(values)), values)


def _ratio(decibels: object) -> np.ndarray:
    return 10 ** (np.asarray(decibels) / 20)
