from typing import Any

import click

from codebook_cli.options import Number, binary_output, common, option, was_given
from codebook_core.tract.parameters import PARAMETERS

SECONDS = Number(-1e10, 1e10)


@click.command("plot")
@click.argument("file")
@option(
    "-o",
    "--output",
    metavar="OUT",
    show_default="PNG on standard output",
    help="A .png, .svg or .pdf picture, or a .gif or .mp4 of the moving tract. MP4 needs ffmpeg.",
)
@option(
    "--at",
    type=SECONDS,
    metavar="TIME",
    help="Draw the outline and area function at this time, in s.",
)
@option(
    "--row",
    "rows",
    type=click.IntRange(1),
    multiple=True,
    metavar="N",
    show_default="one of each label, or the first 12",
    help="Draw this token or row, from 1. Repeatable.",
)
@option(
    "--start",
    type=SECONDS,
    metavar="TIME",
    show_default="the first frame",
    help="Draw from this time, in s.",
)
@option(
    "--end",
    type=SECONDS,
    metavar="TIME",
    show_default="the last frame",
    help="Draw up to this time, in s.",
)
@option(
    "--audio",
    metavar="FILE",
    show_default="the recording that it came from",
    help="The recording, if it has moved.",
)
@option(
    "--label-column",
    metavar="COLUMN",
    show_default="label, vowel, phone or name",
    help="The column that names tokens.",
)
@option(
    "--axes",
    type=click.Choice(PARAMETERS),
    nargs=2,
    default=PARAMETERS[1:3],
    metavar="X Y",
    help="The plane of a codebook's slice.",
)
@option("--title", metavar="TEXT", help="A title for the picture.")
@common()
def command(file: str, output: str | None, **options: Any) -> None:
    """Draw the natural picture of a file.

    A trajectory gives the spectrogram, the observed and fitted formants, and the parameters with
    their uncertainty. Tokens give outlines. A tuning file gives its curves, a codebook a slice of
    its cells and its error, and a speaker file /i a u/ in each speaker's tract.

    \b
    Example:
      vtcodebook plot speech.h5 -o speech.png
      vtcodebook plot speech.h5 --at 0.42 -o vowel.pdf
      vtcodebook plot speech.h5 -o speech.gif
    """
    from codebook_core.files.sources import open_source
    from codebook_core.files.writing import keep_newer, output_format, refuse_overwriting
    from codebook_core.pipeline.plotting import FORMATS, PlotOptions, plot_file

    output = binary_output(output)
    form = output_format(output, FORMATS)
    if was_given("at") + was_given("rows") + (form in ("gif", "mp4")) > 1:
        raise click.UsageError("--at, --row and an animation are different pictures: choose one")
    chosen = PlotOptions(**options)
    refuse_overwriting([output], [file, chosen.audio])
    with open_source(file) as source:
        plot_file(source, output, form, chosen)
    keep_newer(output, [file])
