"""The evaluate command: score a codebook by its model, or a trajectory by its sound and sensors."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from codebook_core.arguments import opened
from codebook_core.errors import InputError
from codebook_core.options import EvaluateOptions
from codebook_core.pipeline.command import command, guarded_output
from codebook_core.pipeline.differences import differences
from codebook_core.results import CodebookResult, Report, read_result
from codebook_core.sensors.reading import read_sensors
from codebook_core.sensors.scores import (
    check_reference,
    clear_frames,
    compare_articulation,
    sentence_scores,
)
from codebook_core.tract.parameters import PARAMETERS
from codebook_core.trajectory import Trajectory, acoustic_fit, is_from_text, rms_step

if TYPE_CHECKING:
    from codebook_core.codebook.model import ForwardModel


@command(EvaluateOptions)
def evaluate(file: Any, model: "ForwardModel | None" = None, *, options: EvaluateOptions) -> Report:
    """Score a codebook against its model, or a trajectory against its sound and any sensors.

    Parameters
    ----------
    file : File | CodebookResult | Movement
        What is to be scored.
    model : ForwardModel, optional
        Your own model, for fresh shapes on which to test its codebook.
    {options}

    Returns
    -------
    Report
        For a codebook, `mean_error_hz` and `max_error_hz` of F1-F3. For a trajectory,
        `median_error_hz`, and with `reference` each of the `channels`' r and RMS error in mm.
        For one that was given a text, the `differences` between that and what was heard.

    Examples
    --------
    >>> movement = vt.invert([[270, 2290, 3010]], tokens=True)
    >>> len(vt.evaluate(movement)["median_error_hz"])
    3
    """
    with guarded_output(options, Report.formats, [file]) as save, opened(file, "file") as source:
        if options.reference is None:
            source = source.with_columns(options.table.column)
        found = read_result(source, "codebook", "trajectory")
        if not isinstance(found, CodebookResult):
            return save(Report(_score(found.value, options)))
        if options.reference is not None:
            raise InputError("`reference` is for a trajectory, and this is a codebook")
        from codebook_core.codebook.evaluation import evaluate_codebook  # loads numba

        score = evaluate_codebook(
            found.value, points=options.points, seed=options.seed, jobs=options.jobs, model=model
        )
        return save(Report(asdict(score) | {"bytes": source.size}))


def _score(trajectory: Trajectory, options: EvaluateOptions) -> dict[str, Any]:
    """A trajectory's acoustic fit and smoothness, and its agreement with any text or reference."""
    if not len(trajectory):
        raise InputError("it has no rows, so there is nothing to score")
    fields = trajectory.fields
    report = acoustic_fit(fields)
    if trajectory.is_track and "shapes" in fields:
        report["rms_step"] = rms_step(fields["time"], fields["shapes"])
    if is_from_text(trajectory):
        report["differences"] = differences(trajectory)
    if options.reference is None:
        if not report.keys() & {"median_error_hz", "median_misfit", "differences"}:
            raise InputError("it has no fit to score: invert it first, or give `reference`")
        return report
    return report | _against_reference(trajectory, options)


def _against_reference(trajectory: Trajectory, options: EvaluateOptions) -> dict[str, Any]:
    """Correlations and errors against measured sensors or true parameters, channel by channel."""
    fields = trajectory.fields
    if "solution" in fields:  # only each token's best shape
        trajectory = trajectory.take(np.flatnonzero(fields["solution"] == 1))
    estimate = {name: x for name, x in trajectory.columns().items() if x.dtype.kind == "f"}
    scored = (trajectory.fields.get("weight", np.ones(len(trajectory))) > 0) | options.all_frames
    with opened(options.reference, "reference") as source:
        source = source.with_columns(options.table.column)
        parameters = trajectory.metadata.own_columns.get("parameters", PARAMETERS)
        sensors = read_sensors(source, options.sensors, parameters)
        check_reference(source, sensors, trajectory)
        measured = sensors.columns()
        by_time = "time" in measured and "time" in estimate and "token_row" not in fields
        channels = compare_articulation(estimate, measured, scored, by_time=by_time)
    known = [score["r"] for score in channels.values() if score["r"] is not None]
    report: dict[str, Any] = {"mean_r": float(np.mean(known)) if known else None}
    if by_time and trajectory.is_track:
        same_axes = trajectory.metadata.placement is not None
        clear = clear_frames(trajectory.fields)
        overall, more = sentence_scores(estimate, measured, clear, same_axes=same_axes)
        report, channels = report | overall, {name: x | more[name] for name, x in channels.items()}
    return report | {"channels": channels}
