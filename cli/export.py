from typing import Any

import click

import codebook_core as vt
from codebook_cli import options as flags
from codebook_cli.reporting import report_voices
from codebook_core.options import ExportOptions


@flags.command("export", ExportOptions())
@click.argument("files", nargs=-1, required=True, metavar="FILE_OR_FOLDER...")
def command(files: tuple[str, ...], output: str | None, **options: Any) -> None:
    """Write trajectories as one table, or one of them for Praat or MVIEW.

    By default there is one row for each frame. Times are in s, parameters in standard deviations,
    formants in Hz and flesh points in mm. Missing values are empty cells.
    The output is .csv, .tsv, .npz or .parquet, .TextGrid or .Collection for Praat, or .mat for
    MVIEW. A folder as the output gets one table for each trajectory.

    \b
    Example:
      vtcodebook export speech.h5 -o frames.csv
      vtcodebook export results/ --intervals --points 5 -o all.csv
      vtcodebook export speech.h5 --intervals --outlines -o vowels.csv
      vtcodebook export results/ --frame-rate 50 --frame-offset 0.0125 --format npz -o features/
      vtcodebook export speech.h5 -o speech.Collection
    """
    report_voices(output, vt.export(files, output=output or "-", **options))
