from typing import Any

import click

import codebook_core as vt
from codebook_cli import options as flags
from codebook_core.pipeline.options import ExportOptions


@flags.command("export", ExportOptions())
@click.argument("file")
def command(file: str, output: str | None, **options: Any) -> None:
    """Write a trajectory file as CSV or TSV.

    By default there is one row for each frame. Times are in s, parameters in standard deviations,
    formants in Hz and flesh points in mm. Missing values are empty cells.

    \b
    Example:
      vtcodebook export speech.h5 -o frames.csv
      vtcodebook export speech.h5 --intervals --outlines -o vowels.csv
    """
    flags.call(vt.export, file, output=output or "-", **options)
