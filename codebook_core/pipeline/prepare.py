"""prepare and example: getting ready to run offline, and a sentence to try things on."""

from tempfile import TemporaryDirectory

import numpy as np

from codebook_core.ear.settings import ENCODERS
from codebook_core.ear.weights import fetch_weights
from codebook_core.files.audio import write_wav
from codebook_core.files.praat import write_textgrid
from codebook_core.files.writing import guard_outputs, signature
from codebook_core.options import ExampleOptions, PrepareOptions
from codebook_core.pipeline.command import command
from codebook_core.speech.example import RATE, SENTENCE, speak_example


@command(PrepareOptions)
def prepare(*, options: PrepareOptions) -> None:
    """Download, build and compile all that later calls need, so that they can run offline.

    `features` and `method` name one default codebook. Run it again for each that you use.

    Parameters
    ----------
    {options}

    Returns
    -------
    None

    Examples
    --------
    >>> vt.prepare(ear_model="models/whisper-tiny")  # doctest: +SKIP
    """
    from codebook_core.pipeline.invert import invert  # `example` needs none of these
    from codebook_core.pipeline.stream import Stream
    from codebook_core.pipeline.synth import synth

    if options.ear != "none":
        fetch_weights(options.ear_model, ENCODERS["small" if options.ear == "large" else "tiny"])
    # The codebook is built, and kernels are compiled, by being used.
    same = {name: getattr(options, name) for name in ("ear_model", "method", "features", "jobs")}
    for ear, order in ((options.ear, 1), ("none", 2)):
        movement = invert(speak_example()[0], RATE, ear=ear, order=order, **same)
    if options.ear != "none":
        invert(speak_example()[0], RATE, ear=options.ear, text=SENTENCE, **same)
    Stream(RATE, ear=options.ear, ear_model=options.ear_model).push(speak_example()[0])
    with TemporaryDirectory() as folder:
        synth(movement, audio=f"{folder}/again.wav", features=options.features)


@command(ExampleOptions)
def example(textgrid: str | None = None, *, options: ExampleOptions) -> tuple[np.ndarray, int]:
    """Have Praat's synthesiser say "Why were you away a year, Roy?".

    Parameters
    ----------
    textgrid : File, optional
        Where to write its words and phones.
    {options}

    Returns
    -------
    samples : ndarray
        (samples,), with a full scale of 1.
    rate : int
        16,000 Hz. `track`, `invert` and `tune_k` take the pair as it is.

    Examples
    --------
    >>> samples, rate = vt.example()
    >>> rate
    16000
    """
    with guard_outputs([(options.output, ["wav"], None)], [], also=[textgrid]):
        samples, grid = speak_example()
        if options.output:
            write_wav(options.output, samples, RATE, signature("example"))
        if textgrid:
            write_textgrid(textgrid, grid)
    return samples, RATE
