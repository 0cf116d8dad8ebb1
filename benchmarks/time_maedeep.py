"""Print maedeep's seconds for one shape's formants. Runs in maedeep's own scratch environment."""

import sys
import time
import types

import numpy as np

for name in ("tensorflow", "maedeep.dnn"):  # its parametric model needs neither
    sys.modules[name] = types.ModuleType(name)


def main() -> None:
    from maedeep.parametric import articulatory_to_formant, modeltools

    shapes, model = np.load(sys.argv[1]), modeltools.check_model(None)
    times = []
    for _ in range(4):
        start = time.perf_counter()
        articulatory_to_formant(shapes.T, model)  # all at once, which is its fastest way
        times.append(time.perf_counter() - start)
    print(min(times) / len(shapes))


if __name__ == "__main__":
    main()
