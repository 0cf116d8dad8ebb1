"""The first layers of Whisper's encoder (Radford and others, 2022), in NumPy."""

import numpy as np

from codebook_core.ear.weights import LAYERS, Weights
from codebook_core.kernels import kernel

HEADS, WIDTH = 6, 384
f32 = np.float32


def encode(weights: Weights, mels: np.ndarray) -> list[np.ndarray]:
    """Spectra (frames, 80) to each layer's output, (frames / 2, WIDTH). Up to 3,000 frames."""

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

    state = convolved("conv2", convolved("conv1", mels.astype(f32), 1), 2)
    state += weights["embed_positions.weight"][: len(state)]
    states = []
    for layer in (f"layers.{n}" for n in range(LAYERS)):
        x = normed(f"{layer}.self_attn_layer_norm", state)
        query, key, value = (linear(f"{layer}.self_attn.{part}_proj", x) for part in "qkv")
        state = state + linear(f"{layer}.self_attn.out_proj", _attended(query, key, value))
        x = gelu(linear(f"{layer}.fc1", normed(f"{layer}.final_layer_norm", state)))
        state += linear(f"{layer}.fc2", x)
        states.append(state)
    return states


def _attended(query: np.ndarray, key: np.ndarray, value: np.ndarray) -> np.ndarray:
    """Attention, on (states, WIDTH). One head at a time stays in the processor's cache."""
    size, attended = WIDTH // HEADS, np.empty_like(value)
    query = query * f32(size**-0.5)
    for head in (slice(start, start + size) for start in range(0, WIDTH, size)):
        scores = key[:, head] @ query[:, head].T  # a column for each query
        shares = np.exp(_below_peaks(scores), out=scores)
        totals = np.ones(len(shares), f32) @ shares
        np.divide(shares.T @ value[:, head], totals[:, None], out=attended[:, head])
    return attended


@kernel
def _below_peaks(scores: np.ndarray) -> np.ndarray:
    """In place: less each column's greatest, and floored, since tiny exponentials are slow."""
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
    """In place. erf is Abramowitz and Stegun's 7.1.28, which vectorises and is good to 3e-7."""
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
