from typing import TYPE_CHECKING, Any

import click

from codebook_cli.options import as_json, common, option
from codebook_cli.reporting import print_report, print_rows
from codebook_core.errors import InputError

if TYPE_CHECKING:
    from codebook_core.files.trajectories import Trajectory


@click.command("evaluate")
@click.argument("file")
@option(
    "--points",
    type=click.IntRange(1, 10_000_000),
    default=10_000,
    metavar="N",
    help="Fresh random shapes on which to test a codebook.",
)
@option(
    "--reference",
    metavar="TABLE",
    help="Measured sensors in mm, or true parameters, at any rate and with gaps.",
)
@option("--all-frames", is_flag=True, help="With --reference, also score frames whose weight is 0.")
@as_json
@common(jobs=True, seed=True)
def command(
    file: str,
    points: int,
    reference: str | None,
    all_frames: bool,
    as_json: bool,
    jobs: int,
    seed: int,
) -> None:
    """Score a codebook or a trajectory.

    A codebook is tested against the simulation, with errors in Hz for F1 / F2 / F3. A trajectory
    is held against its own observations, over the frames with a weight above 0. With --reference,
    each channel also gets its correlation, and its RMS error in mm after removing the offset.

    \b
    Example:
      vtcodebook evaluate codebook.h5
      vtcodebook evaluate speech.h5 --reference sensors.csv --json
    """
    from dataclasses import asdict

    from codebook_core.files.codebooks import to_codebook
    from codebook_core.files.hdf5 import read_hdf5
    from codebook_core.files.sources import open_source
    from codebook_core.files.table_contents import read_trajectory
    from codebook_core.files.trajectories import to_trajectory

    report: dict[str, Any]
    with open_source(file) as source:
        contents = None if source.kind == "text" else read_hdf5(source, "codebook", "trajectory")
        if contents and contents.kind == "codebook":
            from codebook_core.codebook.evaluation import evaluate_codebook

            if reference:
                raise InputError("--reference is for a trajectory, and this is a codebook")
            score = evaluate_codebook(to_codebook(contents), points=points, seed=seed, jobs=jobs)
            report = asdict(score) | {"bytes": source.path.stat().st_size}
        else:
            report = _score(
                to_trajectory(contents) if contents else read_trajectory(source),
                reference,
                all_frames,
            )
    channels = {} if as_json else report.pop("channels", {})
    print_report(report, as_json=as_json)
    if channels:
        click.echo()
        print_rows(
            [
                ("channel", *next(iter(channels.values()))),
                *((n, *x.values()) for n, x in channels.items()),
            ]
        )


def _score(trajectory: "Trajectory", reference: str | None, all_frames: bool) -> dict[str, Any]:
    import numpy as np

    from codebook_core.files.sources import open_source
    from codebook_core.files.table_contents import read_articulation
    from codebook_core.inversion.scoring import acoustic_fit, compare_articulation, rms_step

    if not len(trajectory):
        raise InputError("it has no rows, so there is nothing to score")
    fields = trajectory.fields
    report = acoustic_fit(fields)
    if not reference and not report.keys() & {"median_error_hz", "median_misfit"}:
        raise InputError("it has no fit to score: invert it first, or give --reference")
    if trajectory.is_track and "shapes" in fields:
        report["rms_step"] = rms_step(fields["time"], fields["shapes"])
    if reference:
        if "solution" in fields:
            trajectory = trajectory.take(np.flatnonzero(fields["solution"] == 1))
        estimate = {name: x for name, x in trajectory.columns().items() if x.dtype.kind == "f"}
        scored = (trajectory.fields.get("weight", np.ones(len(trajectory))) > 0) | all_frames
        with open_source(reference) as source:
            measured = read_articulation(source)
            by_time = "time" in measured and "time" in estimate and "token_row" not in fields
            channels = compare_articulation(estimate, measured, scored, by_time=by_time)
        correlations = [score["r"] for score in channels.values() if score["r"] is not None]
        report |= {
            "mean_r": float(np.mean(correlations)) if correlations else None,
            "channels": channels,
        }
    return report
