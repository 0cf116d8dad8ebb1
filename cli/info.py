import click

from codebook_cli.options import as_json, common
from codebook_cli.reporting import print_report


@click.command("info")
@click.argument("file")
@as_json
@common()
def command(file: str, as_json: bool) -> None:
    """Show what a file holds, and what made it.

    FILE is a codebook, trajectory, tuning or speaker file, or a table from a corpus run. Each
    dataset is listed with its shape and units.

    \b
    Example:
      vtcodebook info speech.h5
    """
    from codebook_core.files.sources import open_source
    from codebook_core.pipeline.describing import describe

    with open_source(file) as source:
        report = describe(source)
    if not as_json and "datasets" in report:
        report["datasets"] = {
            name: f"{' x '.join(map(str, about['shape']))} ({about['units']})"
            for name, about in report["datasets"].items()
        }
    print_report(report, as_json=as_json)
