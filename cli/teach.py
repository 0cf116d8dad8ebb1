import sys
from typing import Any

import codebook_core as vt
from codebook_cli import options as flags
from codebook_core.options import TeachOptions


@flags.command("teach", TeachOptions())
@flags.speech
def command(inputs: tuple[str, ...], output: str | None, **options: Any) -> None:
    """Make an ear from recordings and their TextGrids or texts.

    INPUT is a folder of recordings, each with a TextGrid of its phones or, with --transcripts, its
    text. They are inverted with their phones, and the ear is trained to predict the same without
    them. No sensors are used.

    \b
    Example:
      vtcodebook teach corpus/ -o ear.h5
      vtcodebook teach corpus/ --transcripts --language folder -o ear.h5
      vtcodebook invert speech.wav --ear ear.h5 -o speech.h5
    """
    ear = vt.teach(inputs, output=output or "-", **options)
    sys.exit(1 if ear.provenance.settings["taught_on"]["failed"] else 0)
