from pathlib import Path

import click

from codebook_cli.options import common, option, textgrid_options


@click.command("export")
@click.argument("file")
@option(
    "-o",
    "--output",
    default="-",
    metavar="OUT",
    show_default="standard output",
    help="A .csv or .tsv file.",
)
@option(
    "--format",
    "form",
    type=click.Choice(["csv", "tsv"]),
    default="csv",
    help="The format on standard output.",
)
@option(
    "--intervals", is_flag=True, help="One row for each labelled interval: the frame at its middle."
)
@option("--outlines", is_flag=True, help="Long form: a row for each point of the outline, in mm.")
@option(
    "--areas",
    is_flag=True,
    help="Long form: a row for each section of the area function, in cm and cm².",
)
@textgrid_options
@common()
def command(
    file: str,
    output: str,
    form: str,
    intervals: bool,
    outlines: bool,
    areas: bool,
    textgrid: str | None,
    tier: str | None,
    labels: str | None,
) -> None:
    """Write a trajectory file as CSV or TSV.

    By default there is one row for each frame. Times are in s, parameters in standard deviations,
    formants in Hz and flesh points in mm. Missing values are empty cells.

    \b
    Example:
      vtcodebook export speech.h5 -o frames.csv
      vtcodebook export speech.h5 --intervals --outlines -o vowels.csv
    """
    from codebook_core.files.sources import open_source
    from codebook_core.files.table_contents import read_trajectory
    from codebook_core.files.tables.writing import write_table
    from codebook_core.files.writing import keep_newer, output_format, refuse_overwriting
    from codebook_core.pipeline.exporting import interval_middles, long_form
    from codebook_core.pipeline.listening import (
        Listening,
        choose_intervals,
        read_textgrid,
        with_labels,
    )

    if outlines and areas:
        raise click.UsageError(
            "outlines and areas make different tables: export them one at a time"
        )
    if (tier or labels) and not textgrid:
        raise click.UsageError("--tier and --labels need --textgrid")
    form = output_format(output, ("csv", "tsv"), form)
    refuse_overwriting([output], [file, textgrid])
    with open_source(file) as source:
        trajectory = read_trajectory(source)
        if textgrid:
            whole = read_textgrid(Path(textgrid), Listening(tier=tier, labels=labels))[0]
            time = trajectory.need("time", "a TextGrid")
            if len(time):
                whole.containing(time)
            chosen = choose_intervals(source, whole, labels).index_of(time) >= 0
            trajectory = with_labels(trajectory.take(chosen.nonzero()[0]), whole)
        if intervals:
            trajectory = interval_middles(trajectory)
        long = "outlines" if outlines else "areas" if areas else None
        write_table(output, long_form(trajectory, long) if long else [trajectory.columns()], form)
    keep_newer(output, [file, textgrid])
