from typing import Any

import click

import codebook_core as vt
from codebook_cli import options as flags
from codebook_cli.reporting import print_report
from codebook_core.settings import Settings


@flags.command("info", Settings())
@click.argument("file")
@flags.as_json
def command(file: str, as_json: bool, **_: Any) -> None:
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
