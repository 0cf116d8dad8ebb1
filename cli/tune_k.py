import sys
from typing import Any

import click

from codebook_cli.options import as_json, binary_output, option
from codebook_cli.reporting import command_line, print_json, print_rows, say
from codebook_cli.stage_options import corpus_options, input_options, inversion_options
from codebook_core.errors import InputError


@click.command("tune-k")
@option(
    "-o",
    "--output",
    metavar="OUT",
    help="Save the curves (.h5, .csv or .tsv), for invert -k and plot.",
)
@as_json
@inversion_options
@input_options
@corpus_options
def command(**options: Any) -> None:
    """Cross-validate the weight k over any number of inputs.

    Each fold hides every fifth frame, inverts the rest, and scores the hidden frames. Errors are
    in Bark² a frame, with their standard deviation over the folds. INPUT is as for invert.

    \b
    Example:
      vtcodebook tune-k speech.wav -o k.h5
    """
    from codebook_cli.running import prepare
    from codebook_core.files.hdf5 import Record
    from codebook_core.files.tunings import tuning_curves, write_tuning
    from codebook_core.files.writing import (
        TRAJECTORY_FORMATS,
        keep_newer,
        output_format,
        refuse_overwriting,
    )
    from codebook_core.inversion.tuning import Tuning

    output = options["output"]
    if output and output_format(output, TRAJECTORY_FORMATS) == "h5":
        binary_output(output)
    with prepare("tune-k", options) as run:
        refuse_overwriting([output, options["summary"]], run.files_read())
        outcomes = run.over_corpus([None] * len(run.items), options["summary"])
    tunings = [outcome.tuning for outcome in outcomes if outcome.tuning]
    failed = len(tunings) < len(outcomes)
    if not outcomes:
        raise InputError("no input falls in this shard, so there is nothing to tune")
    if not tunings:
        sys.exit(1)
    tuning = Tuning.pooled(tunings)
    curves = {name: curve.tolist() for name, curve in tuning_curves(tuning).items()}
    if output:
        inputs = [outcome.summary["source"] for outcome in outcomes if outcome.tuning]
        write_tuning(output, tuning, Record(command_line(), run.stage.settings(), inputs))
        keep_newer(output, run.files_read())
    if output == "-":
        for note in tuning.notes():
            say(note)
    elif options["as_json"]:
        each = [
            {"input": o.task.item.path, "k": o.summary.get("k"), "error": o.error or None}
            for o in outcomes
        ]
        verdict = {"at_edge": tuning.at_edge, "flat": tuning.flat, "notes": tuning.notes()}
        print_json(
            {"k": tuning.k, "k_grid": tuning.k_grid.tolist(), **curves, **verdict, "inputs": each}
        )
    else:
        marks = ["<- minimum" if k == tuning.k else "" for k in tuning.k_grid]
        print_rows(
            [("k", *curves, ""), *zip(tuning.k_grid.tolist(), *curves.values(), marks, strict=True)]
        )
        click.echo("\n".join([f"\nk = {tuning.k:g} predicts hidden frames best.", *tuning.notes()]))
    sys.exit(int(failed))
