"""Prepare a recording for analysis: choose its channel, declip it, and find its bandwidth."""

import tempfile
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy import fft

from codebook_core.speech.recording import WINDOW, AudioSegment, Recording, evenly_spaced_runs
from codebook_core.speech.settings import TrackingConstants

BAND_EDGES = (100, 500, 1000, 1800, 2700, 3800)  # Hz
EXCERPTS, EXCERPT_FRAMES = 20, 300
TIER_RUNS, TIER_RUN_FRAMES = 40, 50  # analysed inside a tier's intervals, and again outside them

BLOCK, BLOCK_MARGIN, HOP = 5.0, 0.1, 0.008  # s
LONGEST_HELD = 60  # s of a declipped sound that stay in memory
AT_LIMIT, NEAR_LIMIT = 0.999, 0.9  # of the highest sample
LOWEST_LIMIT = 0.01  # a lower limit is only the step between the sample values of silence
MOMENTUM = np.float32(0.85)

# Each rate, and the highest edge in Hz that it serves. A band wider than these holds all that is
# sought. A telephone's ends at 3,400 Hz, but is analysed no better below 8 kHz.
NARROW_RATES = {8000: 4700, 10_000: 5300, 11_025: 5800, 12_000: 6300}
BAND_RUNS, BAND_RUN_FRAMES = 16, 16  # all that is analysed, whatever the recording's length
CLIFF_STEP = 100  # Hz: the width of the bands in which a cliff is sought
SHEER, AFTER_HISS = 3, 10  # bands that each kind of cliff may take
MIRRORED = (np.arange(25, 275, 12.5), np.arange(600, 1000, 20))  # Hz either side of an edge

CROSSTALK_SHARE = 0.001  # of the best channel's power, below which a channel is only crosstalk
CHANNEL_TIE = 0.85  # of the best channel's score, from which another counts as equally good
CLIPPED_SHARE = 0.002  # of the samples, which must lie on a limit for it to count as clipping
SHEER_CLIFF = 36.0  # dB: a fall this large within 300 Hz marks the edge of the band
HISS_CLIFF = 20.0  # dB: so does this fall within 1 kHz, if the band below it has frication
MIRROR_CORRELATION = 0.35  # across a frequency, from which the upper side is an alias


def choose_channel(recording: Recording, frames: np.ndarray | None = None) -> int:
    """The number, from 0, of the first channel that is about as speech-like as any.

    `frames` are the rising numbers of the frames in one talker's intervals. If they are given, only
    the channels that speak in them are considered. Channels are never mixed, which would cancel an
    inverted one or add a buzz.
    """
    if recording.channels == 1:
        return 0
    times = recording.frame_times()
    if frames is None:
        parts = np.array_split(times, min(EXCERPTS, -(-len(times) // EXCERPT_FRAMES)))
        return _clearest(_band_powers(recording, [part[:EXCERPT_FRAMES] for part in parts]))
    inside, outside = (
        _band_powers(
            recording, [times[run] for run in evenly_spaced_runs(some, TIER_RUNS, TIER_RUN_FRAMES)]
        )
        for some in (frames, np.delete(np.arange(len(times)), frames))
    )
    both = np.concatenate([inside, outside], axis=1)
    activity, count = _own_activity(both.sum(axis=2)), inside.shape[1]
    within = activity[:, :count].mean(axis=1) + 1e-9
    elsewhere = activity[:, count:].sum(axis=1) / max(outside.shape[1], 1)
    # Chiefly the contrast, but a tier with no gaps has only the amount to go by.
    fit = (within / (within + elsewhere + 0.01)) ** 4 * within**0.5
    # A laryngograph keeps to the intervals as well as the voice does.
    likeness = np.array([_speech_likeness(bands)[0] for bands in both]) + 1e-9
    fit *= np.minimum(2 * likeness / likeness.max(), 1)
    fitting = np.flatnonzero(fit >= CHANNEL_TIE * fit.max())
    return int(fitting[_clearest(inside[fitting])])


def _band_powers(recording: Recording, runs: list[np.ndarray]) -> np.ndarray:
    """(channels, frames, bands), at each run's times."""
    parts = [np.zeros((recording.channels, 0, len(BAND_EDGES) - 1))]
    for times in runs:
        spectra = [
            recording.segment(times, c).power_spectra(0.04) for c in range(recording.channels)
        ]
        hz = spectra[0][0]
        bands = np.transpose([(hz >= low) & (hz < high) for low, high in pairwise(BAND_EDGES)])
        parts.append(np.array([power @ bands for _, power in spectra]))
    return np.concatenate(parts, axis=1) + 1e-20


def _clearest(channels: np.ndarray) -> int:
    """The first of the most speech-like channels, given their band powers."""
    scores, powers = np.array([_speech_likeness(bands) for bands in channels]).T
    scores = np.where(powers >= CROSSTALK_SHARE * powers.max(), scores, -1)
    similar = scores >= CHANNEL_TIE * scores.max()
    return int(np.argmax(similar & (powers >= 0.5 * powers[similar].max())))


def _own_activity(power: np.ndarray) -> np.ndarray:
    """From 0 to 1, for (channels, frames): the sound that is neither noise nor another's crosstalk.

    Each channel is set against its own loud frames, so gain plays no part.
    """
    noise, loud = np.percentile(power, [5, 99], axis=1, keepdims=True)
    # leaks[a, b]: the least that b takes in of a's loud frames
    leaks = np.array(
        [
            np.percentile((power / source)[:, source >= 0.1 * top], 10, axis=1)
            for source, top in zip(power, loud, strict=True)
        ]
    )
    # Two microphones on one talker would each explain the other away.
    leaks[leaks * leaks.T > 0.05] = 0
    return np.asarray(np.sqrt(np.clip((power - 2 * noise - 3 * leaks.T @ power) / loud, 0, 1)))


def _speech_likeness(bands: np.ndarray) -> tuple[float, float]:
    """How speech-like a channel is, and its power where the formants lie.

    A mouth keeps changing the shape of the spectrum. Noise, hum and a laryngograph do not, and
    the last two have little power above 500 Hz.
    """
    total = bands.sum(axis=1, keepdims=True)
    loud = total[:, 0] >= 0.1 * np.percentile(total, 98)
    shape = 10 * np.log10(bands[loud] / total[loud] + 1e-4)
    formant_power = bands[loud, 1:].sum(axis=1).mean()
    share = min(formant_power / total[loud].mean(), 0.2)
    return float(shape.std(axis=0).mean() * share**0.5), float(formant_power)


def declipped(recording: Recording, channel: int, constants: TrackingConstants) -> Recording:
    """The same recording, with that channel declipped wherever it is clipped.

    The missing peaks are those that leave the spectrogram sparsest (Siedenburg, Kowalski and
    Dörfler, 2014, "Audio declipping with social sparsity").
    """
    if not constants.declipping_steps:
        return recording
    size, margin = round(BLOCK * recording.rate), round(BLOCK_MARGIN * recording.rate)
    restored: dict[int, np.ndarray] = {}  # by the block's number
    for block, start in enumerate(range(0, recording.samples, size)):
        first, stop = max(start - margin, 0), min(start + size + margin, recording.samples)
        samples = recording.read(first, stop)[:, channel].astype(np.float32)
        high, low = (_at_limit(side) for side in (samples, -samples))
        if high.any() or low.any():
            if not restored and recording.duration <= LONGEST_HELD:
                whole = np.empty(recording.samples, np.float32)
            elif not restored:  # on disk, so that memory does not grow with the recording
                with tempfile.TemporaryFile() as file:
                    whole = np.memmap(file, np.float32, "w+", shape=recording.samples)
            fixed = _restored(samples, high, low, recording.rate, constants.declipping_steps)
            fixed = fixed[start - first : start - first + size]  # less its margins
            restored[block] = whole[start : start + len(fixed)]
            restored[block][:] = fixed

    def read(start: int, stop: int) -> np.ndarray:
        samples = np.array(recording.read(start, stop), np.float32)
        for block in restored.keys() & range(start // size, stop // size + 1):
            offset = block * size - start  # of the block, in these samples
            part = restored[block][max(-offset, 0) : max(len(samples) - offset, 0)]
            samples[max(offset, 0) :, channel][: len(part)] = part
        return samples

    return replace(recording, read=read) if restored else recording


def clipped_frames(segment: AudioSegment) -> np.ndarray:
    """Which frames have clipped samples in their window."""
    at = np.flatnonzero(_at_limit(segment.samples) | _at_limit(-segment.samples)) / segment.rate
    first, stop = (at.searchsorted(segment.times - segment.start + x * WINDOW / 2) for x in (-1, 1))
    return stop - first > CLIPPED_SHARE * WINDOW * segment.rate


def _at_limit(samples: np.ndarray) -> np.ndarray:
    """Which samples are clipped at the top: many lie on one value, and fewer just below it.

    A tone has more samples near its peak than on it, and a square wave has none near it.
    """
    limit = samples.max()
    at = samples >= AT_LIMIT * limit
    piled, near = np.count_nonzero(at), np.count_nonzero(samples >= NEAR_LIMIT * limit)
    is_clipped = (
        limit > LOWEST_LIMIT and piled > CLIPPED_SHARE * len(at) and piled < near < 2 * piled
    )
    return at & is_clipped


def _restored(
    samples: np.ndarray, high: np.ndarray, low: np.ndarray, rate: float, steps: int
) -> np.ndarray:
    """Declip by iterative shrinkage of the spectrogram. `high` and `low` mark clipped samples."""
    hop = fft.next_fast_len(round(HOP * rate))
    size = 4 * hop
    taper = np.sqrt(np.hanning(size + 1)[:-1] / 2).astype(np.float32)
    padding = (size, size + -len(samples) % hop)
    known = np.pad(samples, padding)
    # A clipped sample may lie anywhere beyond its limit, and the others must stay.
    least, most = (
        np.where(np.pad(x, padding), end, known) for x, end in ((low, -np.inf), (high, np.inf))
    )

    def spectra_of(sound: np.ndarray) -> np.ndarray:
        return np.asarray(
            fft.rfft(np.lib.stride_tricks.sliding_window_view(sound, size)[::hop] * taper)
        )

    ahead = last = known
    strongest = np.abs(spectra_of(known)).max()
    for threshold in strongest * np.geomspace(0.3, 0.001, steps, dtype=np.float32):
        spectra = spectra_of(ahead)
        power = np.pad(spectra.real**2 + spectra.imag**2, ((1, 1), (0, 0)))
        # A bin survives with its neighbours in time, as a harmonic does.
        spectra *= np.maximum(1 - threshold**2 / (power[:-2] + power[1:-1] + power[2:] + 1e-20), 0)
        frames = (fft.irfft(spectra, size) * taper).reshape(len(spectra), 4, hop)
        sound = np.zeros((len(spectra) + 3, hop), np.float32)
        for quarter in range(4):
            sound[quarter : quarter + len(spectra)] += frames[:, quarter]
        now = np.clip(sound.ravel(), least, most)
        ahead, last = now + MOMENTUM * (now - last), now
    return last[size : size + len(samples)]


def suitable_rate(recording: Recording, channel: int, frames: np.ndarray) -> float:
    """The sampling rate that suits the bandwidth in these frames of a channel, counted from 0.

    An earlier rate or a codec may have left the upper band empty. Linear prediction would spend its
    poles on that edge, and lose formants. A sharp filter leaves a cliff in the spectrum, and a poor
    one leaves the band's mirror image above the edge.
    """
    rates = [rate for rate in NARROW_RATES if rate < 0.9 * recording.rate]
    if not rates:
        return recording.rate
    times = recording.frame_times()
    spectra = [
        recording.segment(times[run], channel).power_spectra(0.04, padding=3)
        for run in evenly_spaced_runs(frames, BAND_RUNS, BAND_RUN_FRAMES)
    ]
    hz = spectra[0][0][spectra[0][0] < 9000]
    power = np.vstack([power[:, : len(hz)] for _, power in spectra]).astype(float) + 1e-24
    total = power.sum(axis=1)
    power = power[total >= 1e-3 * np.percentile(total, 90)]
    edge = _cliff(hz, power)
    found = [rate for rate in rates if edge <= NARROW_RATES[rate]]
    mirroring = [_mirroring(hz, power, rate / 2) for rate in rates]
    if max(mirroring) > 0:
        found.append(rates[np.argmax(mirroring)])
    return min(found, default=recording.rate)


def _cliff(hz: np.ndarray, power: np.ndarray) -> float:
    """Hz: where the spectrum falls away for good, or infinity. power: (frames, bins)."""
    starts = np.searchsorted(hz, np.arange(0, hz[-1] - CLIFF_STEP / 2, CLIFF_STEP))
    bands = np.add.reduceat(power, starts, axis=1) / np.diff(starts, append=len(hz))
    level = 10 * np.log10(np.percentile(bands, 95, axis=0))
    above = np.maximum.accumulate(level[::-1])[::-1]
    voice = bands[:, : 1500 // CLIFF_STEP].sum(axis=1, keepdims=True)
    # A vowel's spectrum can plunge after its last formant, so only a sheer cliff counts there.
    # Hiss has no such end.
    for fall, width in ((SHEER_CLIFF, SHEER), (HISS_CLIFF, AFTER_HISS)):
        tops = np.arange(2800 // CLIFF_STEP, len(level) - width - 2)
        before = tops[:, None] + np.arange(-8, 0)
        plateau = np.percentile(level[before], 25, axis=1)  # not a formant's peak
        falls = plateau - above[tops + width]
        if width == AFTER_HISS:
            hissing = (bands[:, before].sum(axis=2) > 0.3 * voice).mean(axis=0)
            falls *= (hissing > 0.01) & (hissing < 0.5)  # hiss comes and goes, unlike a strong F4
        if falls.max() > fall:
            return float(CLIFF_STEP * np.argmax(above < plateau[falls.argmax()] - 12))
    return np.inf


def _mirroring(hz: np.ndarray, power: np.ndarray, edge: float) -> float:
    """Evidence of aliasing about `edge` Hz. It is above 0 if the two sides mirror each other."""
    best = 0.0
    for offsets in MIRRORED:
        if edge + offsets[-1] > hz[-1] or len(power) < 12:
            break
        bins = np.rint((edge + np.array([-offsets, offsets])) / hz[1]).astype(int)
        sides = np.sqrt(power[:, bins])  # (frames, 2, offsets)
        mean = sides.mean(axis=2, keepdims=True)
        detail = sides / mean
        # Steady harmonics can be symmetrical too, but then they do not change.
        lower, upper = (detail[2:] - detail[:-2]).transpose(1, 0, 2)
        strength = np.minimum(mean[2:, 0], mean[:-2, 0])[:, 0]
        weight = np.minimum(strength / np.percentile(strength, 75), 1) ** 2
        products = np.mean([lower * upper, lower**2, upper**2], axis=2)  # (3, frames)
        both, *each = products @ weight / weight.sum()
        likeness = both / max(np.sqrt(np.prod(each)), 0.15)
        # A few frames can agree so well, and so can many whose change lies in a few.
        change = weight * (products[1] + products[2]) + 1e-30
        by_chance = 1.2 / np.sqrt(min(weight.sum(), change.sum() ** 2 / (change**2).sum()))
        best = max(best, likeness - MIRROR_CORRELATION - by_chance)
    return best
