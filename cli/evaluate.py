from typing import Any

import click

import codebook_core as vt
from codebook_cli import options as flags
from codebook_cli.reporting import print_report, print_rows
from codebook_core.options import EvaluateOptions


@flags.command("evaluate", EvaluateOptions(), without=("output",))
@click.argument("file")
@flags.as_json
def command(file: str, as_json: bool, **options: Any) -> None:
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
