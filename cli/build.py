import math
from typing import Any

import click

from codebook_cli.options import (
    Number,
    binary_output,
    common,
    let_flags_win,
    option,
    scheduler,
    was_given,
)
from codebook_cli.reporting import build_progress, command_line
from codebook_core.codebook import settings as limits
from codebook_core.codebook.settings import BuildSettings
from codebook_core.errors import InputError
from codebook_core.tract.parameters import CLOSED_AREA, LIMIT

CELL_OPTIONS = ("degree", "split", "boundary", "min_volume", "max_cells")


@click.command("build")
@option(
    "-o", "--output", metavar="OUT.h5", show_default="standard output", help="The codebook file."
)
@option(
    "--range",
    "span",
    type=Number(-LIMIT, LIMIT),
    nargs=2,
    default=(-LIMIT, LIMIT),
    metavar="LO HI",
    help="The range of every parameter, in standard deviations.",
)
@option(
    "--degree",
    type=int,
    default=BuildSettings.degree,
    metavar="D",
    help=f"Degree of the polynomials, 0 to {limits.MAX_DEGREE}.",
)
@option(
    "--threshold",
    type=Number(0, math.inf, min_open=True),
    metavar="BARK",
    show_default="spend --max-cells; 1 with --boundary reject",
    help="Split a cell until its largest error is below this. inf turns the test off.",
)
@option(
    "--split",
    type=click.Choice(limits.SPLITS),
    default=BuildSettings.split,
    help="How a cell is split.",
)
@option(
    "--boundary",
    type=click.Choice(limits.BOUNDARIES),
    default=BuildSettings.boundary,
    help="Reject cells that touch forbidden space, as the paper does, or fit their allowed part.",
)
@option(
    "--min-area",
    type=Number(CLOSED_AREA, 5),
    default=BuildSettings.min_area,
    metavar="CM2",
    help="A shape is allowed if it is wider than this everywhere, in cm².",
)
@option(
    "--min-volume",
    type=Number(0, min_open=True),
    metavar="V",
    show_default="1/21870 of the range with reject, and 1/2^24 with clip",
    help="The smallest cell, in standard deviations to the 7th power.",
)
@option(
    "--max-cells",
    type=click.IntRange(1),
    metavar="N",
    show_default=f"{limits.DEFAULT_CELLS}, unless there is a --threshold",
    help="A budget of cells, spent where it helps most.",
)
@option(
    "--features",
    type=click.Choice(list(limits.FEATURE_COUNTS)),
    default=BuildSettings.features,
    help="What the codebook predicts.",
)
@option(
    "--points",
    type=click.IntRange(16, limits.MAX_POINTS),
    metavar="N",
    help="Build a codebook of N points instead, for --method dp.",
)
@option("--mlp", is_flag=True, help="Build a hierarchy of networks instead, for --method mlp.")
@scheduler
@common(jobs=True, seed=True)
def command(
    output: str | None,
    span: tuple[float, float],
    scheduler: str | None,
    jobs: int,
    **options: Any,
) -> None:
    """Build a codebook: a fast stand-in for the simulation.

    With no option, this builds the default codebook, which other commands also build by
    themselves when they first need it.

    \b
    Example:
      vtcodebook build -o codebook.h5
      vtcodebook build --range 0 3 --degree 2 --max-cells 40 -o small.h5
    """
    from dataclasses import asdict

    from codebook_core.files.codebooks import write_codebook
    from codebook_core.files.hdf5 import Record
    from codebook_core.files.writing import keep_newer, output_format
    from codebook_core.pipeline.codebooks import build_codebook
    from codebook_core.workers import Workers

    let_flags_win(options, "points", "mlp")
    points, mlp = options.pop("points"), bool(options.pop("mlp"))
    if points and mlp:
        raise click.UsageError("give --points or --mlp, not both")
    if (points or mlp) and (given := [name for name in CELL_OPTIONS if was_given(name)]):
        raise click.UsageError(
            f"--{given[0].replace('_', '-')} is for polynomial cells, not --points or --mlp"
        )
    try:
        settings = BuildSettings(*span, **options)
    except InputError as error:
        raise click.UsageError(str(error)) from None
    output = binary_output(output)
    output_format(output, ["h5"])
    method = "dp" if points else "mlp" if mlp else "refine"
    with Workers(jobs, scheduler) as workers, build_progress() as progress:
        codebook = build_codebook(
            method, settings, points=points or 0, workers=workers, progress=progress
        )
    used = {
        name: x
        for name, x in asdict(settings).items()
        if method == "refine" or name not in CELL_OPTIONS
    }
    write_codebook(output, codebook, Record(command_line(), used | {"points": points, "mlp": mlp}))
    keep_newer(output, [click.get_current_context().meta.get("config")])
