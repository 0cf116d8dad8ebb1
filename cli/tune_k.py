import sys
from typing import Any

import click

import codebook_core as vt
from codebook_cli import options as flags
from codebook_cli.reporting import print_rows, say, with_flags
from codebook_core.pipeline.options import TuneOptions


@flags.command("tune-k", TuneOptions(), **flags.INVERSION_FLAGS)
@flags.speech
@flags.as_json
def command(inputs: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Cross-validate the weight k over any number of inputs.

    Each fold hides every fifth frame, inverts the rest, and scores the hidden frames. Errors are
    in Bark² a frame, with their standard deviation over the folds. INPUT is as for invert.

    \b
    Example:
      vtcodebook tune-k speech.wav -o k.h5
    """
    found = flags.call(vt.tune_k, inputs, **options)
    curves, notes = found.columns(), [with_flags(note) for note in found.notes()]
    if options["output"] == "-":
        for note in notes:
            say(note)
    elif as_json:
        found.report(notes).save("-")
    else:
        marks = ["<- minimum" if k == found.k else "" for k in found.k_grid]
        print_rows(
            [(*curves, ""), *zip(*(x.tolist() for x in curves.values()), marks, strict=True)]
        )
        click.echo("\n".join([f"\nk = {found.k:g} predicts hidden frames best.", *notes]))
    sys.exit(1 if any(one["error"] for one in found.inputs) else 0)
