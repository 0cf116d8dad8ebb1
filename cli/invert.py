from typing import Any

import click

from codebook_cli.options import option
from codebook_cli.stage_options import (
    K,
    corpus_options,
    input_options,
    inversion_options,
    output_options,
)
from codebook_core.inversion.settings import DEFAULT_K, DEFAULT_TOKEN_K


def _k(context: click.Context, param: click.Parameter, value: str | None) -> float | str | None:
    try:
        float(value or "")
    except ValueError:
        return value
    return float(K.convert(value, param, context))


@click.command("invert")
@output_options
@option(
    "-k",
    metavar="NUMBER|auto|FILE",
    callback=_k,
    show_default=f"{DEFAULT_K:g}, or {DEFAULT_TOKEN_K:g} for tokens",
    help="The weight of acoustic fit (Bark²) against movement, for 10 ms frames. "
    "auto cross-validates it, and FILE is from tune-k.",
)
@option(
    "--solutions",
    type=click.IntRange(1, 100),
    default=1,
    metavar="N",
    help="With --tokens, list up to N distinct shapes for each.",
)
@option("--save-speaker", metavar="FILE", help="Save the speakers, as HDF5, for --speaker.")
@inversion_options
@input_options
@corpus_options
def command(**options: Any) -> None:
    """Recover articulation from recordings or formants.

    INPUT is a recording, a table of formants in Hz, a Praat Formant file, a trajectory file, or a
    folder. Every frame gets Maeda's seven parameters in standard deviations, their uncertainty,
    and the positions of tongue, lips and jaw in mm.

    \b
    Example:
      vtcodebook invert speech.wav -o speech.h5
      vtcodebook invert vowels.csv --tokens --group-by speaker -o shapes.csv
      vtcodebook invert corpus/ --pool folder --format csv -o results/
    """
    from codebook_cli.running import write_trajectories

    write_trajectories("invert", options)
