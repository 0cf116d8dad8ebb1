"""Print a peer's time in seconds: `time_peer.py maedeep SHAPES.npy`, or `sparc SPEECH.wav`.

It runs in that peer's own environment, so it imports nothing of the project's.
"""

import sys
import timeit
import types

import numpy as np
from scipy.io import wavfile

PIECE = 10  # s that WavLM encodes at once, since the cost of attention grows as its square


def maedeep(path: str) -> float:
    """For the formants of one shape."""
    for name in ("tensorflow", "maedeep.dnn"):  # its parametric model needs neither
        sys.modules[name] = types.ModuleType(name)
    from maedeep.parametric import articulatory_to_formant, modeltools

    shapes, model = np.load(path), modeltools.check_model(None)
    # All at once, which is its fastest way.
    times = timeit.repeat(lambda: articulatory_to_formant(shapes.T, model), number=1)
    return min(times) / len(shapes)


def sparc(path: str) -> float:
    """For SPARC's encoder on a whole recording: the first nine layers of WavLM Large.

    Only the architecture is run, with random weights. SPARC's pitch tracker is left out.
    """
    import torch
    from transformers import WavLMConfig, WavLMModel

    torch.set_grad_enabled(False)
    torch.set_num_threads(1)
    large = WavLMConfig(
        num_hidden_layers=9,
        hidden_size=1024,
        num_attention_heads=16,
        intermediate_size=4096,
        feat_extract_norm="layer",
        do_stable_layer_norm=True,
    )
    model, (rate, samples) = WavLMModel(large).eval(), wavfile.read(path)
    pieces = torch.from_numpy(samples / np.float32(2**15))[None].split(PIECE * rate, dim=1)
    model(pieces[0])  # the first call is slower
    return timeit.timeit(lambda: [model(piece) for piece in pieces], number=1)


if __name__ == "__main__":
    print({"maedeep": maedeep, "sparc": sparc}[sys.argv[1]](sys.argv[2]))
