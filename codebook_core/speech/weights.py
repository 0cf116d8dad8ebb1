"""Which frames hold a voice, and each one's observation weight w(t)."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from codebook_core.errors import InputError
from codebook_core.speech.estimates import USUAL_LEVELS, Levels
from codebook_core.speech.observations import FRAME, ramp, usual_step
from codebook_core.speech.recording import AudioSegment
from codebook_core.speech.settings import TRACKING, TrackingConstants

NEARBY_SPEECH = 2.0  # s either way, within which a frame's level is compared with the loudest
QUIETEST_TURN = 12.0  # dB below the loud speech, down to which a quiet turn sets its own level
BACKGROUND_LEVEL = (-15.0, -9.0)  # dB re the loud frames: another voice, and the speaker's own
VOWEL_LEVEL_RANGE = 15.0  # dB below the loudest frames, within which most frames are vowels
HUM_SWING = 6.0  # dB by which the frames of one hum differ

# Sibilance.
HISS_BALANCE = (-5.0, 5.0)  # dB of the high band over the low, for none and for full sibilance
FAINTEST_HISS = 40.0  # dB below the loud vowels, beneath which frication does not count
HISS_ABOVE_ROOM = 5.0  # dB by which it must pass the room's own noise
FULL_HISS = 15.0  # dB above both of those, from which it counts fully

# The degree of voicing.
WHISTLE_PITCH = 1.9  # times the usual pitch, above which a rough frame is noise
ROUGH_VOICE_REACH = 0.05  # s from a pitched frame, within which a loud one is voiced too
ROUGH_VOICE_LEVEL = 16.0  # dB below that pitched frame which it may lie
ROUGH_VOICE_BALANCE = 15.0  # dB by which its low band must outweigh its high band

# Tables of formants. A pair is where a weight starts to fall, and where it has fallen.
TABLE_STEADY_STEP = 65.0  # Hz in a frame; peaks that are fitted to noise seldom move less
TABLE_USUAL_BANDWIDTH = 140.0  # Hz: about the median of B1 and B2 in Praat's steady rows
TABLE_FEWEST_STEADY = 0.02  # of the audible rows; fewer steady ones may all be noise
TABLE_FULL_LEVEL = -5.0  # dB against the loud rows nearby, from which the weight is full
TABLE_HELD_B2 = (1.5, 2.5)  # B2 in a row that holds still, in usual bandwidths
TABLE_SHARP_B1 = (1.5, 4.0)  # B1 in any other row
TABLE_SHARP_B2 = (3.0, 6.5)  # and its B2, which at most halves the weight

CREAK_RATE = 8000  # Hz, at which pulses are sought
CREAK_BAND = (250.0, 3500.0)  # Hz
SHORTEST_GAP = 0.005  # s between pulses
RING = 0.006  # s of each pulse that is compared with the next
RING_SHIFT = 0.002  # s by which they may be shifted

# Glottal pulses in creak.
CREAK_LONGEST_GAP = 0.05  # s between pulses
CREAK_RISE = 7.0  # dB by which a pulse stands above the lull before it
CREAK_WEAKEST = 15.0  # dB by which a pulse may lie below the strongest nearby
CREAK_CORRELATION = 0.55  # the least correlation between neighbouring pulses
CREAK_SURE_CORRELATION = 0.75  # which one pair in each train of pulses must reach
CREAK_STRAY_MARGIN = 0.2  # more correlation is needed across a stray pulse
CREAK_FEWEST_PULSES = 3  # in a train; a stop's burst has one or two

# Recordings with no voice. A whisper's F1 rings like a pitch, but is high, faint and fitful.
TONE_EDGE_FRAMES = 10  # no more voiced frames than this are only a tone's onset and end
SYLLABLE_LEVEL = 12.0  # dB above the room's noise, from which a frame may be a syllable's
FEWEST_SYLLABLE_FRAMES = 20  # the least number of such frames for a recording to count as speech
SYLLABLE_VARIETY = 3.0  # dB: the least SD of their spectral slope; bursts of noise have less
VOICE_PERIODICITY = 0.7  # above this, a frame is clearly voiced
LOWEST_WHISPERED_F1 = 250.0  # Hz: a lower pitch cannot be a whisper's F1
LOW_PERIODICITY = 0.55  # which is enough for so low a pitch

# There is a voice if any of these shares of the loud frames is reached.
VOICE_LOW_SHARE = 0.15  # with a pitch below that
VOICE_CLEAR_SHARE = 0.35  # clearly voiced
VOICE_PULSED_SHARE = 0.3  # creaky


@dataclass(frozen=True)
class Voicing:
    """What a recording shows of each frame, apart from its formants."""

    pitch: np.ndarray  # Hz, 0 where unvoiced
    periodicity: np.ndarray  # 0 to 1
    low: np.ndarray  # dB up to 3 kHz
    middle: np.ndarray  # dB from 300 Hz to 3 kHz, where nasal murmur and voice bars are weak
    high: np.ndarray  # dB from 3.5 to 8 kHz


def loud_frames(middle: np.ndarray, tonal: np.ndarray) -> np.ndarray:
    """Which frames are loud where formants lie, and so mostly vowels."""
    if tonal.all():
        return ~tonal
    return ~tonal & (middle > np.percentile(middle[~tonal], 98) - VOWEL_LEVEL_RANGE)


def above_the_room(voicing: Voicing, time: np.ndarray) -> np.ndarray:
    """dB above the quietest unvoiced frame nearby, and infinite where there is none."""
    unvoiced = np.where(voicing.pitch > 0, -np.inf, -voicing.middle)
    quietest = -_greatest_nearby(unvoiced, time, NEARBY_SPEECH / 2)
    return np.where(np.isfinite(quietest), voicing.middle - quietest, np.inf)


def estimate_levels(voicing: Voicing, tonal: np.ndarray, earlier: Levels = USUAL_LEVELS) -> Levels:
    """The levels of the speech, the noise and any hum. With no voice, the first is `earlier`'s."""
    voiced, middle = voicing.pitch > 0, voicing.middle
    found = {"noise_high": np.percentile(voicing.high, 10)}
    if voiced.any():
        found["speech_low"] = np.percentile(voicing.low[voiced], 90)
        found["speech_middle"] = np.percentile(middle[voiced], 95)
    if not voiced.all():
        found["noise_middle"] = np.percentile(middle[~voiced], 10)
    if tonal.any() and not tonal.all():
        least, usual = np.percentile(middle[tonal], [5, 50])
        if np.percentile(middle[~tonal], 5) >= least - HUM_SWING / 2:
            found["hum"] = min(usual, least + HUM_SWING)
    return Levels(*earlier[:2])._replace(**found)


def recording_weights(
    voicing: Voicing, time: np.ndarray, levels: Levels, constants: TrackingConstants
) -> np.ndarray:
    """0 for silent and unvoiced frames; else it rises with loudness and signal-to-noise ratio."""
    voiced = voicing.pitch > 0
    above_noise = ramp(above_the_room(voicing, time), *constants.trust_above_noise)
    # A hum that runs on under the speech lends its own pitch and peaks to the quieter frames.
    above_noise *= ramp(voicing.middle - levels.hum, *constants.trust_above_hum)
    level = relative_level(voicing.middle, time, voiced, levels.speech_middle)
    loudness = ramp(level, constants.quietest_trusted, 0)
    # Periodicity is the signal-to-noise ratio within the frame, and needs no pause to show it.
    return voiced * loudness * above_noise * ramp(voicing.periodicity, *constants.trust_periodicity)


def sibilance(voicing: Voicing, levels: Levels) -> np.ndarray:
    """Each frame's sibilance: 1 where hiss above 3.5 kHz outweighs the rest, and the room's."""
    floor = max(levels.speech_low - FAINTEST_HISS, levels.noise_high + HISS_ABOVE_ROOM)
    audible = ramp(voicing.high, floor, floor + FULL_HISS) * (voicing.pitch > 0).any()
    return ramp(voicing.high - voicing.low, *HISS_BALANCE) * audible


def degree_of_voicing(
    voicing: Voicing, time: np.ndarray, usual_pitch: float, constants: TrackingConstants
) -> np.ndarray:
    """From 0 for no voice to 1 for a clear one. A rough voice has about a half."""
    degree = ramp(voicing.periodicity, *constants.voicing_periodicity) * (voicing.pitch > 0)
    # One resonance of a hiss or a burst can pass for a high pitch.
    degree[(voicing.pitch > WHISTLE_PITCH * usual_pitch) & (degree < 1)] = 0
    # The pitch is lost where the folds start, stop or creak, though the sound is still a vowel's.
    nearby = _greatest_nearby(np.where(degree > 0, voicing.low, -np.inf), time, ROUGH_VOICE_REACH)
    rough = np.isfinite(nearby) & (voicing.low > nearby - ROUGH_VOICE_LEVEL)
    rough &= voicing.low > voicing.high + ROUGH_VOICE_BALANCE
    return np.maximum(degree, 0.5 * rough)


def relative_level(
    level: np.ndarray, time: np.ndarray, speech: np.ndarray, loud: float
) -> np.ndarray:
    """dB against the speech nearby, so that a turn quieter than `loud` is not written off."""
    nearby = _greatest_nearby(np.where(speech, level, -np.inf), time, NEARBY_SPEECH)
    # The very loudest frame lies about 2 dB above the loud ones.
    return level - np.clip(nearby - 2, loud - QUIETEST_TURN, loud)


def foreground(loudness: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """1 in the vowels of whoever is at the microphone, and 0 in a voice far quieter than theirs."""
    is_voice = (weight > 0) & np.isfinite(loudness)
    if not is_voice.any():
        return np.ones(len(weight))
    level = np.where(is_voice, loudness - np.percentile(loudness[is_voice], 95), 0)
    return ramp(level, *BACKGROUND_LEVEL)


def _greatest_nearby(values: np.ndarray, time: np.ndarray, reach: float) -> np.ndarray:
    size = min(2 * round(reach / usual_step(time)) + 1, 2 * len(values) + 1)
    return ndimage.maximum_filter1d(values, size, mode="nearest")


def table_weights(
    time: np.ndarray,
    formants: np.ndarray,
    bandwidths: np.ndarray,
    level: np.ndarray,
    constants: TrackingConstants = TRACKING,
) -> np.ndarray:
    """The observation weights for another tracker's table, which lists unvoiced frames too.

    formants are (frames, 3) and bandwidths (frames, 2), in Hz, and level is in dB. All may have
    gaps.
    """
    loudness = np.ones(len(time))
    if (has_level := np.isfinite(level)).any():
        loud = np.percentile(level[has_level], 95)
        relative = relative_level(np.nan_to_num(level, nan=-300), time, has_level, loud)
        loudness = ramp(relative, constants.quietest_trusted, TABLE_FULL_LEVEL)
        loudness[np.isnan(level)] = 1
    known = bandwidths > 0
    if not known.any():
        return loudness
    # Trackers differ in how broad they find peaks, so each is measured by its own steady frames.
    movement = _formant_steps(time, formants)
    steady = (movement < TABLE_STEADY_STEP) & (loudness > 0) & known.any(axis=1)
    usual = TABLE_USUAL_BANDWIDTH
    if steady.sum() > TABLE_FEWEST_STEADY * (loudness > 0).sum():
        usual = float(np.median(bandwidths[steady][known[steady]]))
    first, second = np.where(known, bandwidths / usual, 0).T
    # Noise gives broad peaks, above all in place of F1, where some trackers then list none.
    sharp = ramp(first, *TABLE_SHARP_B1[::-1]) * (0.5 + 0.5 * ramp(second, *TABLE_SHARP_B2[::-1]))
    sharp[np.isnan(formants[:, 0]) & ~known[:, 0] & known[:, 1]] = 0
    # A breathy or nasal vowel has a broad F1 too, but its formants hold still and F2 is sharp.
    held = (
        ramp(movement, 1.3 * TABLE_STEADY_STEP, TABLE_STEADY_STEP)
        * ramp(second, *TABLE_HELD_B2[::-1])
        * known[:, 1]
    )
    return loudness * np.maximum(sharp, held)


def _formant_steps(time: np.ndarray, formants: np.ndarray) -> np.ndarray:
    """Hz: how far the formants typically lie from those a frame earlier and later."""
    lag = min(max(round(FRAME / round(usual_step(time), 9)), 1), len(time))
    padded = np.pad(formants, ((lag, lag), (0, 0)), constant_values=np.nan)
    changes = np.abs(np.hstack([formants - padded[: -2 * lag], formants - padded[2 * lag :]]))
    counts = np.isfinite(changes).sum(axis=1)
    mean = np.where(counts > 0, np.nansum(changes, axis=1) / np.maximum(counts, 1), np.inf)
    # Noise holds still for a frame or two by chance, so only 50 ms of stillness counts.
    return ndimage.grey_closing(ndimage.median_filter(mean, 2 * lag + 1), 4 * lag + 1)


def find_creak(segment: AudioSegment) -> tuple[np.ndarray, np.ndarray]:
    """For each frame, pulses a second, 0 outside creak, and how alike they are, from 0 to 1."""
    sound, rate = _formant_band(segment)
    ring, slack = round(RING * rate), round(RING_SHIFT * rate)
    pulses = _pulses(sound, rate)
    pulses = pulses[(pulses >= 2 * slack) & (pulses < len(sound) - ring - slack)]
    pitch, likeness = np.zeros((2, len(segment.times)))
    if len(pulses) < CREAK_FEWEST_PULSES:
        return pitch, likeness
    windows = np.lib.stride_tricks.sliding_window_view(sound, ring)
    # (pulses, shifts, samples)
    rings = windows[pulses[:, None] - slack // 2 + np.arange(-slack, slack + 1)]
    sizes = np.sqrt(np.einsum("psi,psi->ps", rings, rings)) + 1e-15
    times = segment.start + pulses / rate
    alike, gaps = np.zeros((2, len(pulses) - 1))  # for each pulse and the next
    for step in (1, 2):  # a stray pulse may come between two that are alike
        products = np.einsum("pi,psi->ps", rings[:-step, slack], rings[step:])
        match = (products / sizes[step:]).max(axis=1) / sizes[:-step, slack]
        apart = times[step:] - times[:-step]
        found = np.flatnonzero(
            (match > CREAK_CORRELATION + CREAK_STRAY_MARGIN * (step - 1))
            & (apart < CREAK_LONGEST_GAP)
        )
        for offset in range(step):
            new = found[alike[found + offset] == 0]
            alike[new + offset], gaps[new + offset] = match[new], apart[new]
    linked = ndimage.binary_opening(alike > 0, np.ones(CREAK_FEWEST_PULSES - 1))
    linked = ndimage.binary_propagation(linked & (alike > CREAK_SURE_CORRELATION), mask=linked)
    for side in (-RING, RING):  # frames that just reach the first or last pulse count too
        gap = np.searchsorted(times, segment.times + side) - 1
        inside = np.append(linked, False)[gap]
        pitch[inside], likeness[inside] = 1 / gaps[gap[inside]], alike[gap[inside]]
    return pitch, likeness


def _formant_band(segment: AudioSegment) -> tuple[np.ndarray, float]:
    """The samples in CREAK_BAND, and their rate.

    The band is tilted upward, so that F1 alone cannot make two bursts of noise look alike.
    """
    size = fft.next_fast_len(len(segment.samples), real=True)
    count = fft.next_fast_len(round(size * CREAK_RATE / segment.rate), real=True)
    spectrum = fft.rfft(segment.samples, size)[: count // 2 + 1]
    hz = np.arange(len(spectrum)) * segment.rate / size
    spectrum *= np.interp(
        hz,
        [CREAK_BAND[0] / 2, *CREAK_BAND, CREAK_RATE / 2],
        [0, CREAK_BAND[0] / CREAK_BAND[1], 1, 0],
    )
    return fft.irfft(spectrum, count), segment.rate * count / size


def _pulses(sound: np.ndarray, rate: float) -> np.ndarray:
    """The samples at which power peaks after a lull."""
    gap = round(SHORTEST_GAP * rate)
    power = ndimage.uniform_filter1d(sound**2, gap // 2)
    lull = ndimage.minimum_filter1d(power, gap + 1, origin=gap // 2)
    strongest = ndimage.maximum_filter1d(power, 2 * round(CREAK_LONGEST_GAP * rate))
    return np.flatnonzero(
        (power == ndimage.maximum_filter1d(power, 2 * gap + 1))
        & (power > lull * 10 ** (CREAK_RISE / 10))
        & (power > strongest / 10 ** (CREAK_WEAKEST / 10))
    )


def check_voice(
    voicing: Voicing, time: np.ndarray, weight: np.ndarray, tonal: np.ndarray, pulsed: np.ndarray
) -> None:
    """Refuse a recording that holds only a tone, or only a whisper.

    Plain noise with no voiced frame passes, since it has no formants that could mislead.
    """
    loud, valid = loud_frames(voicing.middle, tonal), weight > 0
    syllables = loud & (above_the_room(voicing, time) > SYLLABLE_LEVEL)
    spoken = syllables.sum() >= FEWEST_SYLLABLE_FRAMES and (
        max((voicing.middle - x)[syllables].std() for x in (voicing.low, voicing.high))
        > SYLLABLE_VARIETY
    )
    if tonal.any() and valid.sum() <= TONE_EDGE_FRAMES and not spoken:
        raise InputError("it has no speech, only a steady hum, buzz or tone")
    judged = syllables if spoken else loud
    if (spoken or valid.any()) and not _has_voice(voicing, pulsed, judged):
        raise InputError(
            "it has no voiced speech, only whisper or noise, from which formants cannot be trusted"
        )


def _has_voice(voicing: Voicing, pulsed: np.ndarray, loud: np.ndarray) -> bool:
    pitch, clear = voicing.pitch, voicing.periodicity > VOICE_PERIODICITY
    # The one short vowel of a word such as [fəʔ] need not be among its loud frames.
    is_low = (pitch > 0) & (pitch < LOWEST_WHISPERED_F1) & (voicing.periodicity > LOW_PERIODICITY)
    return bool(
        is_low.sum() > VOICE_LOW_SHARE * loud.sum()
        or (clear & (pitch > 0))[loud].mean() > VOICE_CLEAR_SHARE
        or pulsed[loud].mean() > VOICE_PULSED_SHARE
    )
