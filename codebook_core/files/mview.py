"""MVIEW's .mat files: one array of named signals, which are the sensors and the sound."""

from warnings import catch_warnings

import numpy as np

from codebook_core.errors import InputError
from codebook_core.files.sources import Source
from codebook_core.speech.recording import Recording

FIELDS = ("NAME", "SRATE", "SIGNAL")


def read_mview(source: Source) -> dict[str, tuple[float, np.ndarray]]:
    """Each signal's rate in Hz and its samples, by name."""
    from pymatreader import read_mat

    try:
        with catch_warnings(action="ignore"):
            variables = read_mat(source.path)
    except Exception:  # a damaged file raises almost any kind
        raise InputError("the MATLAB file is damaged or cut short") from None
    found = [x for x in variables.values() if isinstance(x, dict) and x.keys() >= set(FIELDS)]
    if len(found) != 1:
        raise InputError("it is not MVIEW's, which has one array with NAME, SRATE and SIGNAL")
    columns = [found[0][key] for key in FIELDS]
    rows = [columns] if isinstance(columns[0], str) else zip(*columns, strict=True)
    try:
        signals = {str(name): (float(rate), np.asarray(x)) for name, rate, x in rows}
        if all(1 <= rate <= 1e6 and x.dtype.kind in "fi" for rate, x in signals.values()):
            return signals
    except (TypeError, ValueError):
        pass
    raise InputError("one of its signals has no sampling rate, or is not numbers")


def mview_recording(source: Source) -> Recording:
    signals = {name.lower(): signal for name, signal in read_mview(source).items()}
    if "audio" not in signals or not signals["audio"][1].size:
        raise InputError("it has no signal named AUDIO")
    rate, samples = signals["audio"]
    if not np.isfinite(samples).all() or samples.ndim not in (1, 2):
        raise InputError("the recording has samples that are not finite numbers")
    return Recording.from_array(samples, rate)
