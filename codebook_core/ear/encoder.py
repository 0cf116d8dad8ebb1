"""The first layers of Whisper's encoder (Radford and others, 2022), in NumPy."""

import numpy as np

from codebook_core.ear.weights import LAYERS, Weights
from codebook_core.kernels import kernel

HEADS, WIDTH = 6, 384
f32 = np.float32


def encode(weights: Weights, mels: np.ndarray, layers: int = LAYERS) -> list[np.ndarray]:
    """Spectra (frames, 80) to each layer's output, (frames / 2, WIDTH). Up to 3,000 frames."""

    def linear(name: str, x: np.ndarray) -> np.ndarray:
        matrix = weights[f"{name}.weight"]
        y = x @ matrix.reshape(len(matrix), -1).T
        y += weights.get(f"{name}.bias", 0)
        return y

    def convolved(name: str, x: np.ndarray, stride: int) -> np.ndarray:
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, ((1, 1), (0, 0))), 3, axis=0)
        return gelu(linear(name, windows[::stride].reshape(-1, 3 * x.shape[1])))

    def normed(name: str, x: np.ndarray) -> np.ndarray:
        return standardised(x) * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    state = convolved("conv2", convolved("conv1", mels, 1), 2)
    state = state + weights["embed_positions.weight"][: len(state)]
    states = []
    for layer in (f"layers.{n}" for n in range(layers)):
        x = normed(f"{layer}.self_attn_layer_norm", state)
        query, key, value = (
            linear(f"{layer}.self_attn.{part}_proj", x).reshape(len(x), HEADS, -1).swapaxes(0, 1)
            for part in "qkv"
        )
        scores = (query * f32((WIDTH / HEADS) ** -0.5)) @ key.swapaxes(1, 2)
        scores -= scores.max(axis=2, keepdims=True)
        np.exp(np.maximum(scores, -40, out=scores), out=scores)  # no slow denormals
        attended = (scores @ value / scores.sum(axis=2, keepdims=True)).swapaxes(0, 1)
        state = state + linear(f"{layer}.self_attn.out_proj", attended.reshape(len(x), WIDTH))
        x = gelu(linear(f"{layer}.fc1", normed(f"{layer}.final_layer_norm", state)))
        states.append(state := state + linear(f"{layer}.fc2", x))
    return states


def standardised(x: np.ndarray) -> np.ndarray:
    """Each row with a mean of 0 and a variance of 1."""
    centred = x - x.mean(axis=1, keepdims=True)
    return (
        centred / np.sqrt(np.einsum("ij,ij->i", centred, centred) / x.shape[1] + f32(1e-5))[:, None]
    )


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
