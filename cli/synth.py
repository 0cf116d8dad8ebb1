import sys
from typing import Any

import click

import codebook_core as vt
from codebook_cli import options as flags
from codebook_core.options import SynthOptions


@flags.command("synth", SynthOptions())
@click.argument("shapes", required=False)
def command(output: str | None, **options: Any) -> None:
    """Turn shapes, or a text, into areas, formants, flesh points and sound.

    SHAPES is a trajectory file, or a table with the columns jaw, dorsum_position, dorsum_shape,
    apex, lip_height, lip_protrusion and larynx_height, in standard deviations from -3 to 3.
    Formants and bandwidths are in Hz, and are missing for a closed shape.

    \b
    Example:
      vtcodebook synth --random 100 -o shapes.csv
      vtcodebook synth --text "key" --audio key.wav -o key.h5
      vtcodebook synth speech.h5 --audio again.wav -o again.h5
    """
    # Someone who asks only for sound, at a terminal or in a pipe of its own, wants nothing else.
    only_sound = options.get("audio") == "-" or ("audio" in options and sys.stdout.isatty())
    vt.synth(output=output or (None if only_sound else "-"), **options)
