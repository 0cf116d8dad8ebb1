"""The entry point: the list of commands, and what happens when one goes wrong."""

import atexit
import gc
import os
import signal
import sys
import warnings
from contextlib import suppress
from importlib import import_module

import click

from codebook_cli.reporting import on_ending_signals, say, showing_progress
from codebook_core import __version__
from codebook_core.errors import FailedInput, InputError, InputWarning
from codebook_core.storage import remove_temporaries

# Each command's summary in --help, which imports none of the commands.
COMMANDS = {
    "build": "Build a codebook: a fast stand-in for the simulation.",
    "calibrate": "Learn one speaker from recordings and their sensors.",
    "evaluate": "Score a codebook or a trajectory.",
    "example": "Synthesise a sentence to try things on.",
    "export": "Write trajectories as a table, or for Praat or MVIEW.",
    "fit": "Turn measured sensors into the model's shapes.",
    "info": "Show what a file holds, and what made it.",
    "invert": "Recover articulation from recordings or formants.",
    "live": "Speak into a page, see your mouth, and practise words.",
    "plot": "Draw a file, or compare two trajectories.",
    "prepare": "Get ready to run offline.",
    "stream": "Recover articulation while it is being spoken.",
    "synth": "Turn shapes into areas, formants, flesh points and sound.",
    "teach": "Make an ear from recordings and their TextGrids or texts.",
    "track": "Measure formants or cepstra in recordings.",
    "tune-k": "Cross-validate the weight k.",
}
THREAD_SETTINGS = (
    "OPENBLAS_NUM_THREADS",
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


class LazyGroup(click.Group):
    """A group that imports only the command that is run, so that --help is instant."""

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if name:
            module = name if name in ("live", "stream") else "commands"
            command = getattr(import_module(f"codebook_cli.{module}"), name.replace("-", "_"))
        return name, command, rest


@click.group(
    cls=LazyGroup,
    commands=[click.Command(name, help=summary) for name, summary in COMMANDS.items()],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="vtcodebook")
def main() -> None:
    """Acoustic-to-articulatory inversion: the movement of jaw, tongue, lips and velum, from speech.

    \b
    Example:
      vtcodebook invert speech.wav -o speech.h5
      vtcodebook plot speech.h5 -o speech.png
      vtcodebook export speech.h5 -o speech.csv

    Wherever a file is named, - is standard input or output.
    """
    import multiprocessing  # --help does without it

    # Forked workers need not load the libraries again. Python's default changed in 3.14.
    if sys.platform == "linux" and not multiprocessing.get_start_method(allow_none=True):
        multiprocessing.set_start_method("fork")


def run() -> None:
    """Set up the process, run the command, and turn any failure into one line and a status."""
    # Libraries make half a million lasting objects as they load. Searching those for garbage, time
    # after time and again on the way out, would take a fifth of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Once it has freed a block so large, glibc reuses smaller ones, and does not ask the system for
    # fresh pages each time. That saves a twentieth of a long inversion.
    bytes(31 * 2**20)
    # Before numpy loads. Cores go to our own workers, so that -j counts them all.
    os.environ.update(dict.fromkeys(THREAD_SETTINGS, "1"))
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")  # its retries would spoil our one line
    # Always buffered: under PYTHONUNBUFFERED, a write that a full disk cuts short goes unnoticed.
    with suppress(OSError):
        sys.stdout = os.fdopen(1, "w", encoding="utf-8", errors="backslashreplace", closefd=False)
        sys.stderr = os.fdopen(
            2, "w", 1, encoding="utf-8", errors="backslashreplace", closefd=False
        )
    on_ending_signals(_stop)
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
    """Remove temporary files, and exit by the signal itself, as shells and Make expect.

    Raising an exception would not do, since a library could swallow it.
    """
    remove_temporaries()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
