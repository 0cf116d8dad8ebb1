"""The first layers of Whisper's encoder (Radford and others, 2022), run a phrase at a time.

Phrases are cut by where the voice is, so the silence round them cannot change the prediction.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from codebook_core.ear.weights import Weights
from codebook_core.kernels import kernel
from codebook_core.speech.observations import FRAME
from codebook_core.speech.recording import Recording

WINDOW, BINS, MELS = 0.025, 201, 80  # s; bins are 40 Hz apart at any rate
RANGE = 7.0  # decades of power below the loud frames, where spectra are floored
LOUD = 1.0  # the log power that loud frames are brought to: about that of Whisper's own data

HEAD_WIDTH = 64  # of attention, in every size of Whisper
f32 = np.float32

STATE_STEP = 2 * FRAME  # s between states
PHRASE_MARGIN = 0.4  # s that are encoded on either side of a voice: enough for "str" or "kst"
LONGEST_PHRASE = 5.0  # s; the cost of attention grows as its square
CUT_MARGIN = 0.2  # s by which each part of a longer phrase reaches past a cut

FEWEST_VOICED = 5  # frames, below which a recording counts as voiceless
AUDIBLE, ABOVE_ROOM = 30.0, 10.0  # dB below the vowels, and above the room, for a held consonant
HELD = 0.3  # s: a voiceless sound that lasts so long is held


def power_spectra(samples: np.ndarray, rate: float, centres: np.ndarray) -> np.ndarray:
    """(frames, BINS), as if at 16 kHz. `centres` are in s from the first sample."""
    size = round(WINDOW * rate)
    padded = np.pad(samples.astype(np.float32), size)
    starts = np.clip(np.rint(centres * rate).astype(int) + size - size // 2, 0, len(padded) - size)
    taper = (np.hanning(size + 1)[:-1] * 400 / size).astype(np.float32)
    frames = np.lib.stride_tricks.sliding_window_view(padded, size)[starts]
    spectra = fft.rfft(frames * taper)[:, :BINS]
    return np.pad(spectra.real**2 + spectra.imag**2, ((0, 0), (0, BINS - spectra.shape[1])))


@cache
def mel_filters(warp: float = 1.0) -> np.ndarray:
    """(BINS, MELS) on Slaney's scale. `warp` multiplies every frequency."""
    step = np.log(6.4) / 27  # the scale is linear up to 1 kHz, which is 15, and logarithmic above
    mels = np.linspace(0, 15 + np.log(8) / step, MELS + 2)
    edges = np.where(mels < 15, 1000 * mels / 15, 1000 * np.exp(step * (mels - 15))) / warp
    hz = np.arange(BINS)[:, None] / WINDOW
    rising, falling = (hz - edges[:-2]) / np.diff(edges)[:-1], (edges[2:] - hz) / np.diff(edges)[1:]
    triangles = np.maximum(np.minimum(rising, falling), 0)
    return (triangles * 2 / (edges[2:] - edges[:-2])).astype(np.float32)  # each of unit area


def levelled_mels(power: np.ndarray, warp: float = 1.0, quieter: float = 0.0) -> np.ndarray:
    """(frames, MELS), on Whisper's scale. The recording's gain makes no difference.

    The loud frames are taken to be vowels, or to be `quieter` than vowels by so many dB.
    """
    mels = np.log10(power @ mel_filters(warp) + 1e-20)
    relative = mels - np.percentile(mels.max(axis=1), 95) - quieter / 10
    return ((np.maximum(relative, -RANGE) + LOUD + 4) / 4).astype(np.float32)


@dataclass
class Memory:
    """What is kept of a phrase that is still growing, so that only its end is encoded again."""

    skipped: int = 0  # states before those of the spectra that are given
    settled: int = 0  # states that are not worked out again: at least as many
    kept: dict[str, np.ndarray] = field(default_factory=dict)  # keys, values and outputs

    def completed(self, name: str, new: np.ndarray) -> np.ndarray:
        """Append `new` to the rows kept for the settled states, and return them all."""
        self.kept[name] = np.vstack([self.kept[name][: self.settled], new]) if self.settled else new
        return self.kept[name]


def encode(weights: Weights, mels: np.ndarray, memory: Memory | None = None) -> list[np.ndarray]:
    """Spectra (frames, 80) to each layer's output, (frames / 2, width). Up to 3,000 frames."""
    memory = memory or Memory()

    def linear(name: str, x: np.ndarray) -> np.ndarray:
        matrix = weights[f"{name}.weight"]
        y = x @ matrix.reshape(len(matrix), -1).T
        if f"{name}.bias" in weights:  # the keys have none
            y += weights[f"{name}.bias"]
        return y

    def convolved(name: str, x: np.ndarray, stride: int) -> np.ndarray:
        padded = np.pad(x, ((1, 1), (0, 0)))
        windows = np.stack([padded[tap : tap + len(x) : stride] for tap in range(3)], axis=2)
        return gelu(linear(name, windows.reshape(len(windows), -1)))

    def normed(name: str, x: np.ndarray) -> np.ndarray:
        y = standardised(x)
        y *= weights[f"{name}.weight"]
        y += weights[f"{name}.bias"]
        return y

    known = memory.settled - memory.skipped
    unused = max(known - 1, 0)  # the convolutions reach one state back
    state = convolved("conv2", convolved("conv1", mels[2 * unused :].astype(f32), 1), 2)
    state = state[known - unused :]
    state += weights["embed_positions.weight"][memory.settled :][: len(state)]
    states = []
    for layer in (f"layers.{n}" for n in range(sum(x.endswith("fc1.bias") for x in weights))):
        x = normed(f"{layer}.self_attn_layer_norm", state)
        query, key, value = (linear(f"{layer}.self_attn.{part}_proj", x) for part in "qkv")
        key, value = memory.completed(f"{layer}.k", key), memory.completed(f"{layer}.v", value)
        state = state + linear(f"{layer}.self_attn.out_proj", _attended(query, key, value))
        x = gelu(linear(f"{layer}.fc1", normed(f"{layer}.final_layer_norm", state)))
        state += linear(f"{layer}.fc2", x)
        states.append(memory.completed(layer, state)[memory.skipped :])
    return states


def _attended(query: np.ndarray, key: np.ndarray, value: np.ndarray) -> np.ndarray:
    """Attention, on (states, width). One head at a time stays in the processor's cache."""
    size, attended = HEAD_WIDTH, np.empty_like(query)
    query = query * f32(size**-0.5)
    for head in (slice(start, start + size) for start in range(0, value.shape[1], size)):
        scores = key[:, head] @ query[:, head].T  # a column for each query
        shares = np.exp(_below_peaks(scores), out=scores)
        totals = np.ones(len(shares), f32) @ shares
        np.divide(shares.T @ value[:, head], totals[:, None], out=attended[:, head])
    return attended


@kernel
def _below_peaks(scores: np.ndarray) -> np.ndarray:
    """Subtract each column's greatest in place, with a floor, since tiny exponentials are slow."""
    peaks = scores[0].copy()
    for row in range(len(scores)):
        for column in range(len(peaks)):
            peaks[column] = max(peaks[column], scores[row, column])
    for row in range(len(scores)):
        for column in range(len(peaks)):
            scores[row, column] = max(scores[row, column] - peaks[column], f32(-40))
    return scores


def standardised(x: np.ndarray) -> np.ndarray:
    """Each row with a mean of 0 and a variance of 1."""
    centred = x - x.mean(axis=1, keepdims=True)
    variance = np.einsum("ij,ij->i", centred, centred) / x.shape[1]
    centred /= np.sqrt(variance + f32(1e-5))[:, None]
    return centred


@kernel
def gelu(x: np.ndarray) -> np.ndarray:
    """GELU, in place. Its erf is Abramowitz and Stegun's 7.1.28: good to 3e-7, and vectorised."""
    flat = x.reshape(-1)
    for i in range(len(flat)):
        z = min(abs(flat[i]) * f32(0.5**0.5), f32(6))
        tail = f32(0.0001520143) + z * (f32(0.0002765672) + z * f32(0.0000430638))
        power = f32(1) + z * (
            f32(0.0705230784) + z * (f32(0.0422820123) + z * (f32(0.0092705272) + z * tail))
        )
        for _ in range(4):
            power *= power
        flat[i] = max(flat[i], f32(0)) - f32(0.5) * abs(flat[i]) / power
    return x


class Phrase(NamedTuple):
    """What the encoder is given at once."""

    start: float  # s
    end: float
    quieter: float = 0.0  # dB by which its loud frames lie below vowels, if it has none yet

    def times(self) -> np.ndarray:
        """The times of its states, in s."""
        return self.start + STATE_STEP * np.arange(int((self.end - self.start) / STATE_STEP + 1.5))


def find_phrases(fields: dict[str, np.ndarray]) -> Iterator[Phrase]:
    """Each run of a track's speech, with its margins. A long one is cut into parts that overlap."""
    spoken = fields["time"][speech_frames(fields)]
    if not len(spoken):
        return
    for run in np.split(spoken, np.flatnonzero(np.diff(spoken) > 2 * PHRASE_MARGIN) + 1):
        start, end = run[0] - PHRASE_MARGIN, run[-1] + PHRASE_MARGIN
        cuts = np.linspace(start, end, int((end - start) / LONGEST_PHRASE) + 2).tolist()
        for first, last in pairwise(cuts):
            yield Phrase(max(first - CUT_MARGIN, start), min(last + CUT_MARGIN, end))


def speech_frames(fields: dict[str, np.ndarray]) -> np.ndarray:
    """Which frames are speech: voiced ones, and long voiceless consonants beside them or alone."""
    is_voiced, level = fields["weight"] > 0, fields["loudness"]
    if is_voiced.sum() < FEWEST_VOICED:
        return is_voiced | (level > level.max() - AUDIBLE / 2)
    loud = np.percentile(level[is_voiced], 95)
    is_audible = (level > max(loud - AUDIBLE, np.percentile(level, 5) + ABOVE_ROOM)) | (
        fields["sibilance"] > 0.5
    )
    # Usual consonants lie within the margin. Leaving them out keeps a phrase's edges steady.
    held = ndimage.binary_opening(is_audible & ~is_voiced, np.ones(round(HELD / FRAME)))
    near = ndimage.binary_dilation(is_voiced, iterations=round(HELD / FRAME))
    return is_voiced | ndimage.binary_propagation(held & near, mask=held)


def read_phrase(recording: Recording, channel: int, phrase: Phrase) -> tuple[np.ndarray, Phrase]:
    """A phrase's samples, and the phrase shifted so that a state falls on its highest sample.

    The states then keep their places in the sound, wherever that lies in its file.
    """
    rate, spare = recording.rate, round(STATE_STEP * recording.rate)
    start, stop = round(phrase.start * rate), round(phrase.end * rate)
    samples = recording.centred(start - spare, stop + spare, channel)
    peak = int(np.abs(samples[spare:-spare]).argmax()) / rate
    shift = round((peak - STATE_STEP * round(peak / STATE_STEP)) * rate)
    moved = Phrase((start + shift) / rate, (stop + shift) / rate)
    return samples[spare + shift :][: stop - start], moved


def phrase_mels(samples: np.ndarray, rate: float, phrase: Phrase) -> np.ndarray:
    """What the encoder takes: two spectra for each of the phrase's times."""
    centres = FRAME * np.arange(2 * len(phrase.times()))
    return levelled_mels(power_spectra(samples, rate, centres), quieter=phrase.quieter)


def read_layers(outputs: list[np.ndarray]) -> np.ndarray:
    """The encoder's last two outputs, standardised and side by side: what an ear reads."""
    return np.hstack([standardised(output) for output in outputs[-2:]])


def blended(
    answers: Iterable[tuple[np.ndarray, Phrase]], width: int, time: np.ndarray
) -> np.ndarray:
    """Interpolate each phrase's answers (states, width) to these times. Elsewhere they are 0."""
    sums, shares = np.zeros((len(time), width), np.float32), np.zeros((len(time), 1))
    for answer, phrase in answers:
        rows = slice(*np.searchsorted(time, [phrase.start, phrase.end]))
        own, at = phrase.times(), time[rows]
        # Phrases that overlap fade into each other.
        share = np.minimum(at - phrase.start, phrase.end - at)[:, None] ** 2
        place = np.interp(at, own, np.arange(len(own)))
        before = np.minimum(place.astype(int), len(own) - 2)
        rise = (place - before)[:, None] * (answer[before + 1] - answer[before])
        sums[rows] += share * (answer[before] + rise)
        shares[rows] += share
    sums /= np.maximum(shares, 1e-12)
    return sums
