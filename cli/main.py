"""The entry point: the list of commands, and what happens when one goes wrong."""

import os
import signal
import sys
import warnings
from contextlib import suppress

import click

from codebook_cli import (
    build,
    evaluate,
    example,
    export,
    info,
    invert,
    plot,
    prepare,
    synth,
    teach,
    track,
    tune_k,
)
from codebook_cli.reporting import say, showing_progress
from codebook_core import __version__
from codebook_core.errors import FailedInput, InputError, InputWarning
from codebook_core.temporaries import remove_temporaries

THREAD_SETTINGS = (
    "OPENBLAS_NUM_THREADS",
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="vtcodebook")
def main() -> None:
    """Recover the movement of jaw, tongue, lips and larynx from speech, in Maeda's model.

    \b
    Example:
      vtcodebook invert speech.wav -o speech.h5
      vtcodebook plot speech.h5 -o speech.png
      vtcodebook export speech.h5 -o speech.csv

    Wherever a file is named, - is standard input or output.
    """


for module in (
    prepare,
    teach,
    synth,
    build,
    evaluate,
    track,
    invert,
    tune_k,
    export,
    plot,
    info,
    example,
):
    main.add_command(module.command)


def run() -> None:
    # Before numpy loads. Cores go to our own workers, so that -j counts them all.
    os.environ.update(dict.fromkeys(THREAD_SETTINGS, "1"))
    # Always buffered: under PYTHONUNBUFFERED, a write that a full disk cuts short goes unnoticed.
    with suppress(OSError):
        sys.stdout = os.fdopen(1, "w", encoding="utf-8", errors="backslashreplace", closefd=False)
        sys.stderr = os.fdopen(
            2, "w", 1, encoding="utf-8", errors="backslashreplace", closefd=False
        )
    for number in (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(number) != signal.SIG_IGN:  # as nohup leaves it
            signal.signal(number, _stop)
    if not sys.warnoptions:
        warnings.simplefilter("ignore")  # libraries' warnings are for their developers
    warnings.simplefilter("always", InputWarning)
    warnings.showwarning = _show_warning
    try:
        with showing_progress():
            main(prog_name="vtcodebook")
    except InputError as error:
        _fail(str(error))
    except MemoryError:
        _fail("out of memory")
    except OSError as error:
        _fail(str(InputError(error.strerror or str(error), error.filename)))


def _show_warning(message: object, category: type, *_: object, **__: object) -> None:
    say(str(message) if category is FailedInput else f"warning: {message}", always=True)


def _fail(message: str) -> None:
    with suppress(OSError):
        say(message, always=True)
    # Nothing more may reach standard output, nor fail to on the way out.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    sys.exit(1)


def _stop(number: int, _: object) -> None:
    """Die by the signal, as shells and Make expect. A library could swallow an exception."""
    remove_temporaries()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
