"""Find tonal noise: hum, buzz, beeps and chords, whose pitch and peaks are not a voice's.

First, find the runs of frames whose partials keep their frequencies. Then examine each run's
partials: a voice's wander more than a machine's, and a synthetic vowel's are a full series of
harmonics that resonances have shaped. Last, mark the frames round each tone that hold nothing else.
"""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import fft, ndimage

from codebook_core.speech.observations import FRAME
from codebook_core.speech.recording import AudioSegment, Recording

LOWEST_RATE = 8000  # Hz, down to which samples are averaged to save time
PROFILE_EDGES = (0, 150, 300, 500, 750, 1000, 1300, 1700, 2100, 2600, 3200, 4000, 5500, np.inf)
EDGE_FRAMES = 3  # a tone's onset and end spill into these
BESIDE = 6  # frames from a steady run, by which a beep is over
LONGEST_LOOK = 200  # frames of a steady run that are examined

WINDOW = 0.2  # s
HIGHEST = 5500.0  # Hz
MAINS = (50.0, 60.0)  # Hz
FEWEST_HARMONICS = 3
IN_TUNE = 0.003  # as a share: how exactly that window gives a harmonic's frequency

# Which frames hold only the tone.
STEADY_SWING = 8.0  # dB by which a steady span's level may vary
NEW_SOUND = 8.0  # dB above the tone in any band, from which a frame holds more
SAME_SHAPE = 0.95  # the least cosine between the amplitudes of two like spectra
FADED = 0.25  # the share of its power at which a tone has ended
BACKGROUND = 20.0  # dB below the rest, from which any steady sound is the room's
PURE_TONE_REACH = 200.0  # Hz on either side of a pure tone that belong to it
PURE_TONE_REST = 40.0  # dB by which everything else must be weaker

# Whether its partials are as steady as a machine's.
PARTIAL_PROMINENCE = 10.0  # dB by which a partial stands above its surroundings
PARTIAL_RANGE = 70.0  # dB by which a partial may lie below the strongest
FAINT_COHERENCE = 0.85  # phase coherence that is enough for a sound in the background
MACHINE_DRIFT = 0.01  # coherence that a machine may lose; a voice's jitter loses more
BRIEF_FRAMES = 50  # a voice can keep nearly still for fewer frames than this
BRIEF_COHERENCE = 0.995  # so a tone that brief needs this much
BRIEF_SHARE = 0.95  # of its power in partials, since a short vowel's formants pass for some
MAINS_SLACK = 1.5  # Hz by which partials may miss the mains' harmonics
SQUARE_KURTOSIS = 1.3  # a square wave has 1, and a sine 1.5

# Whether so steady a sound is a vowel after all, as a synthesiser's is.
REGULAR_HARMONICS = 0.7  # the least share of partials that are the next harmonic
ROUGHEST_HARMONICS = 4.0  # dB for each 100 Hz of pitch: the harmonics' median second difference
DENSE_PITCH = 140.0  # Hz, above which harmonics miss the formants' peaks
DENSE_PROMINENCE = 6.0  # dB by which formants stand out, below that pitch
SKETCHED_PROMINENCE = 2.0  # dB by which they stand out, above it
SPARSE_PITCH = 280.0  # Hz, above which harmonics are too few to outline formants
SPARSE_BEND = 1.5  # dB RMS by which a vowel's harmonics then depart from a plain slope
DISTORTION_LEVEL = 40.0  # dB below the strongest harmonic, past which the rest are distortion
ALIASED_SHARE = 0.3  # of a high vowel's power, which may lie between its harmonics


class Scale(NamedTuple):
    window: int  # frames
    hop: int  # frames
    hops: int  # how many in a row must agree
    coherence: float  # at least


# A hum amid noise shows only in a long pause, a plain one in a short pause, and a beep at once.
SCALES = (Scale(10, 10, 10, 0.55), Scale(10, 5, 4, 0.9), Scale(4, 2, 2, 0.999))


def tonal_columns(segment: AudioSegment, hz: np.ndarray, power: np.ndarray) -> np.ndarray:
    """For each frame of a segment with these power spectra, all that `find_tonal_noise` needs."""
    bands = np.searchsorted(PROFILE_EDGES, hz, side="right") - 1
    profile = power @ (bands[:, None] == np.arange(len(PROFILE_EDGES) - 1)).astype(np.float32)
    return np.column_stack([_pure_tones(hz, power), _steadiness(segment), profile])


def find_tonal_noise(
    recording: Recording, channel: int, time: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Two masks of the frames: those with only tonal noise, and those with a steady vowel."""
    pure, steady = columns[:, 0] > 0, columns[:, 1 : 1 + len(SCALES)] > 0
    profile = columns[:, 1 + len(SCALES) :]
    tonal, level = np.zeros(len(time), bool), profile.sum(axis=1)
    changing = level[~steady.any(axis=1)]
    background = np.percentile(changing, 90) / from_decibels(BACKGROUND) if len(changing) else 0
    held = np.zeros(len(time), bool)
    for column in steady.T:
        found = []
        for run in _steady_runs(column, time):
            if tonal[run].all() or held[run].mean() > 0.5:
                continue
            skipped = max(run.stop - run.start - LONGEST_LOOK, 0) // 2
            middle = time[run][skipped : skipped + LONGEST_LOOK]
            loud = np.median(level[run]) > background
            if loud and len(middle) < BRIEF_FRAMES and _goes_on(profile, run):
                continue
            kind = kind_of_sound(recording.segment(middle, channel), loud=loud)
            held[run] |= kind == "vowel"
            if kind == "tonal":
                found.append(run)
        # Each is also sought as far as its neighbours, since a hum runs on between the words.
        starts, stops = [0, *(run.stop for run in found)], [*(x.start for x in found), len(time)]
        for run, start, stop in zip(found, starts, stops[1:], strict=False):
            inside = slice(run.start - start, run.stop - start)
            tonal[start:stop] |= _only_tonal(profile[start:stop], inside)
    tone = ndimage.binary_opening(pure & ~held, iterations=EDGE_FRAMES)
    return tonal & ~held | ndimage.binary_dilation(tone, iterations=EDGE_FRAMES), held


def _pure_tones(hz: np.ndarray, power: np.ndarray) -> np.ndarray:
    """Which frames hold one partial alone, steady or not, and higher than a voice bar."""
    peak = hz[power.argmax(axis=1)]
    rest = power.sum(axis=1, where=np.abs(hz - peak[:, None]) > PURE_TONE_REACH)
    return (peak > 1.5 * PURE_TONE_REACH) & (
        rest < power.sum(axis=1) / from_decibels(PURE_TONE_REST)
    )


def _steadiness(segment: AudioSegment) -> np.ndarray:
    """(frames, scales): whether each frame lies in a span whose partials keep their frequencies."""
    step = max(int(segment.rate // LOWEST_RATE), 1)
    samples = segment.samples[: len(segment.samples) // step * step]
    samples, rate = samples.reshape(-1, step) @ np.ones(step, np.float32), segment.rate / step
    steady = np.zeros((len(segment.times), len(SCALES)), bool)
    for column, scale in zip(steady.T, SCALES, strict=True):
        size, hop = round(scale.window * FRAME * rate), round(scale.hop * FRAME * rate)
        if len(samples) < size + scale.hops * hop:
            continue
        spectra = hopping_spectra(samples, size, hop)
        sizes = np.linalg.norm(spectra, axis=1) + 1e-12
        spectra /= sizes[:, None]
        levels = np.lib.stride_tricks.sliding_window_view(20 * np.log10(sizes), scale.hops + 1)
        even = np.ptp(levels, axis=1) < STEADY_SWING
        # A steady partial's phase turns by the same angle at each hop, so these add up.
        turns = spectra[1:] * spectra[:-1].conj()
        spans = len(turns) - scale.hops + 1
        total = np.abs(sum(turns[i : i + spans] for i in range(scale.hops))).sum(axis=1)
        for span in np.flatnonzero(even & (total >= scale.coherence * scale.hops)):
            ends = (span * hop + np.array([0.25 * size, 0.75 * size + scale.hops * hop])) / rate
            column[slice(*np.searchsorted(segment.times, segment.start + ends))] = True
    return steady


def _steady_runs(steady: np.ndarray, time: np.ndarray) -> Iterator[slice]:
    frames = np.flatnonzero(steady)
    for run in np.split(frames, np.flatnonzero(np.diff(time[frames]) > 1.5 * FRAME) + 1):
        if len(run) > EDGE_FRAMES:
            yield slice(run[0], run[-1] + 1)


def _goes_on(profile: np.ndarray, run: slice) -> bool:
    """Whether the same sound outlasts its steady run, as a voice that kept still a moment does."""
    own = np.median(profile[run], axis=0)
    beside = profile[[i for i in (run.start - BESIDE, run.stop + BESIDE) if 0 <= i < len(profile)]]
    return bool((_alike(beside, own) & (beside.sum(axis=1) > FADED * own.sum())).any())


def _alike(profile: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Which frames' spectra have the shape of `own`, by the cosine between their amplitudes."""
    lengths = np.sqrt(profile.sum(axis=1) * own.sum())
    return np.sqrt(profile) @ np.sqrt(own) > SAME_SHAPE * lengths


def _only_tonal(profile: np.ndarray, run: slice) -> np.ndarray:
    """Which frames sound like the tone that fills most of `run`."""
    own, level = np.median(profile[run], axis=0) + 1e-20, profile.sum(axis=1) + 1e-20
    gain = level / own.sum()
    excess = (profile / (own + own.sum() / from_decibels(PARTIAL_RANGE))).max(axis=1)
    alike = _alike(profile, own)
    nothing_new = excess < from_decibels(NEW_SOUND)
    core = np.zeros(len(profile), bool)
    core[run] = (excess < from_decibels(NEW_SOUND) * np.maximum(gain, 1))[run]
    found = ndimage.binary_propagation(core, mask=core | (alike & nothing_new))
    # Only a tone that stops spills over. One that runs on under speech takes none of it.
    fading = ndimage.minimum_filter1d(gain, 2 * EDGE_FRAMES + 1, mode="constant") < FADED
    return found | ndimage.binary_dilation(found, iterations=EDGE_FRAMES) & fading


class Partials(NamedTuple):
    """The partials of a steady sound."""

    hz: np.ndarray
    levels: np.ndarray  # dB
    coherence: np.ndarray  # 0 to 1
    prominence: np.ndarray  # dB above their surroundings
    share: float  # of the sound's power that they hold


def kind_of_sound(segment: AudioSegment, *, loud: bool) -> Literal["tonal", "vowel", "unsteady"]:
    """Classify a steady run. One that is not `loud` is in the background, and is never a vowel."""
    ends = segment.times[[0, -1]] + [-FRAME, FRAME]
    first, last = np.rint((ends - segment.start) * segment.rate).astype(int)
    samples = segment.samples[first:last] - segment.samples[first:last].mean()
    # A square wave's aliases could pass for harmonics, but its two levels give it away.
    power = samples.astype(float) ** 2
    if np.ptp(samples) and np.mean(power**2) < SQUARE_KURTOSIS * power.mean() ** 2:
        return "tonal"
    partials = _find_partials(samples, segment.rate)
    if not len(partials.hz):
        return "unsteady"
    if not loud:
        is_steady = np.median(partials.coherence) > FAINT_COHERENCE
        return "tonal" if is_steady else "unsteady"
    if not _is_mechanical(partials, brief=len(segment.times) < BRIEF_FRAMES):
        return "unsteady"
    readings = _readings(partials)
    is_vowel = any(_is_vowel(partials.hz[kept], partials.levels[kept]) for kept in readings)
    return "vowel" if is_vowel else "tonal"


def _readings(partials: Partials) -> list[np.ndarray]:
    """Which partials may be the sound's own: all, or a series with nearly all the power.

    A synthesiser that rounds its pulses to whole samples adds faint aliases between the harmonics.
    """
    hz, power = partials.hz, from_decibels(partials.levels)
    readings = [np.ones(len(hz), bool)]
    for pitch in hz[hz > DENSE_PITCH]:
        harmonic = _off_harmonics(hz, pitch) < IN_TUNE * hz
        between = power[~harmonic]
        if 0 < between.sum() < ALIASED_SHARE * power.sum():
            towering = power[harmonic] > between.max() * from_decibels(PARTIAL_PROMINENCE)
            if towering.sum() >= FEWEST_HARMONICS:  # or the aliases might pass for a deep voice
                return [harmonic]
            readings.append(harmonic)
    return readings


def _find_partials(samples: np.ndarray, rate: float) -> Partials:
    size = fft.prev_fast_len(min(round(WINDOW * rate), len(samples) // 2), real=True)
    spectra = hopping_spectra(samples, size, size // 2, padding=4)
    hz = fft.rfftfreq(4 * size, 1 / rate)
    power = (np.abs(spectra) ** 2).mean(axis=0)
    turns = spectra[1:] * spectra[:-1].conj()
    coherence = np.abs(turns.sum(axis=0)) / (np.abs(turns).sum(axis=0) + 1e-30)
    level = 10 * np.log10(power + 1e-30)
    # Within three bins of the unpadded spectrum, which passes over the window's side lobes.
    peak = level == ndimage.maximum_filter1d(level, 25)
    peak &= level > ndimage.minimum_filter1d(level, 25) + PARTIAL_PROMINENCE
    prominence = level - ndimage.percentile_filter(level, 30, 49)
    peak &= prominence > PARTIAL_PROMINENCE
    peak &= (level > level.max() - PARTIAL_RANGE) & (hz > 30)
    share = power[ndimage.binary_dilation(peak, iterations=8)].sum() / (power.sum() + 1e-30)
    if (peak & (hz < HIGHEST)).any():
        peak &= hz < HIGHEST
    return Partials(hz[peak], level[peak], coherence[peak], prominence[peak], share)


def _is_mechanical(partials: Partials, *, brief: bool) -> bool:
    """Whether partials wander no more than the noise round them explains."""
    coherence = float(np.median(partials.coherence))
    if brief:
        return coherence > BRIEF_COHERENCE and partials.share > BRIEF_SHARE
    for mains in MAINS:  # which drifts a little too
        if np.median(_off_harmonics(partials.hz, mains)) < MAINS_SLACK:
            return coherence > FAINT_COHERENCE
    drift = 1 - partials.coherence - from_decibels(-partials.prominence)
    return bool(np.median(drift) < MACHINE_DRIFT)


def _off_harmonics(hz: np.ndarray, pitch: float) -> np.ndarray:
    """Hz from the nearest multiple of a pitch."""
    return np.abs(hz - pitch * np.rint(hz / pitch))


def _is_vowel(hz: np.ndarray, levels: np.ndarray) -> bool:
    """Whether partials are a full series of harmonics, shaped by resonances."""
    if len(hz) < FEWEST_HARMONICS:
        return False
    pitch = np.median(np.diff(hz))
    regular = np.abs(np.diff(hz) / pitch - 1) < 0.1
    lowest = hz[:FEWEST_HARMONICS] / pitch
    if regular.mean() < REGULAR_HARMONICS or np.median(np.abs(lowest - lowest.round())) > 0.25:
        return False
    if pitch > SPARSE_PITCH:
        slope = np.polyfit(np.log2(hz), levels, 1)
        bend = np.std(levels - np.polyval(slope, np.log2(hz)))
        second, first = np.sort(levels)[-2:]
        return first - second < DISTORTION_LEVEL and bend > SPARSE_BEND
    roughness = np.median(np.abs(np.diff(levels, 2)))
    if roughness > ROUGHEST_HARMONICS * max(pitch / 100, 1) ** 1.5:
        return False
    prominence = DENSE_PROMINENCE if pitch < DENSE_PITCH else SKETCHED_PROMINENCE
    return _count_peaks(levels + 20 * np.log10(hz), prominence) >= 2


def _count_peaks(levels: np.ndarray, prominence: float) -> int:
    """How often the levels rise and then fall by this many dB."""
    count, extreme, sign = 0, -np.inf, 1
    for level in levels:
        if sign * (level - extreme) > 0:
            extreme = level
        elif sign * (extreme - level) > prominence:
            count, extreme, sign = count + (sign > 0), level, -sign
    return count


def hopping_spectra(samples: np.ndarray, size: int, hop: int, padding: int = 1) -> np.ndarray:
    """(windows, bins), complex, through a Hann window of `size` samples."""
    windows = np.lib.stride_tricks.sliding_window_view(samples, size)[::hop]
    return fft.rfft(windows * np.hanning(size).astype(samples.dtype), padding * size)


def from_decibels(decibels: Any) -> Any:
    return 10 ** (decibels / 10)
