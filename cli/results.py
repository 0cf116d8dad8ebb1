"""The commands that describe, score, export or draw a result."""

from typing import Any

import click

import codebook_core as vt
from codebook_cli import options as flags
from codebook_cli.reporting import print_report, print_rows, report_voices
from codebook_core.options import EvaluateOptions, ExportOptions, PlotOptions
from codebook_core.settings import Settings


@flags.command(Settings())
@click.argument("file")
@flags.as_json
def info(file: str, as_json: bool, **_: Any) -> None:
    """Show what a file holds, and what made it.

    FILE is a codebook, trajectory, tuning, speaker or ear file, or a table from a corpus run. Each
    dataset is listed with its shape and units.

    \b
    Example:
      vtcodebook info speech.h5
    """
    report = vt.info(file)
    if as_json:
        return report.save("-")
    datasets = {
        name: f"{' x '.join(map(str, about['shape']))} ({about['units']})"
        for name, about in report.value.get("datasets", {}).items()
    }
    print_report(report.value | {"datasets": datasets})


@flags.command(EvaluateOptions(), without=("output",))
@click.argument("file")
@flags.as_json
def evaluate(file: str, as_json: bool, **options: Any) -> None:
    """Score a codebook or a trajectory.

    A codebook is tested against the simulation, with errors in Hz for F1 / F2 / F3. A trajectory
    is held against its own observations, over the frames with a weight above 0. With --reference,
    each channel also gets its correlation, and its RMS error in mm after removing the offset.
    A track is also scored over the whole sentence, consonants included. If it was given a text,
    each difference between that and what was heard is listed.

    \b
    Example:
      vtcodebook evaluate codebook.h5
      vtcodebook evaluate speech.h5 --reference sensors.csv --json
    """
    report = vt.evaluate(file, **options)
    if as_json:
        return report.save("-")
    channels = report.value.pop("channels", {})
    differences = report.value.pop("differences", None)
    print_report(report.value)
    if differences is not None:
        click.echo("\ndifferences from the text:" + " none" * (not differences))
        print_rows([(f"{x['start']:.2f} s", x["text"]) for x in differences])
    if channels:
        click.echo()
        header = ("channel", *next(iter(channels.values())))
        print_rows([header, *((name, *scores.values()) for name, scores in channels.items())])


@flags.command(ExportOptions())
@click.argument("files", nargs=-1, required=True, metavar="FILE_OR_FOLDER...")
def export(files: tuple[str, ...], output: str | None, **options: Any) -> None:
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


@flags.command(PlotOptions())
@click.argument("file")
@click.argument("second", required=False)
def plot(file: str, second: str | None, output: str | None, **options: Any) -> None:
    """Draw the natural picture of a file, or compare two trajectories.

    A trajectory gives the spectrogram, the observed and fitted formants, and the parameters with
    their uncertainty. Tokens give outlines. A tuning file gives its curves, a codebook a slice of
    its cells and its error, and a speaker file /i a u/ in each speaker's tract. OUT is a .png,
    .svg or .pdf picture, a .gif or .mp4 of the moving tract, or a .html page to play and scrub.

    \b
    Example:
      vtcodebook plot speech.h5 -o speech.png
      vtcodebook plot speech.h5 --at 0.42 -o vowel.pdf
      vtcodebook plot speech.h5 -o speech.gif
      vtcodebook plot teacher.h5 pupil.h5 --name Teacher --name Pupil -o lesson.html
    """
    report_voices(output, vt.plot(file, second, output=output or "-", **options))
