"""fit: measured sensors to the model's shapes."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from math import ceil
from pathlib import Path
from typing import Any
from warnings import catch_warnings

import numpy as np

from codebook_core.arguments import memory_source, read_traces
from codebook_core.corpus.plan import Corpus, find_items, pools, with_speakers
from codebook_core.corpus.running import run_corpus
from codebook_core.errors import InputError, OptionError
from codebook_core.files.audio import open_recording
from codebook_core.files.origins import recording_file
from codebook_core.files.sources import Input, Source
from codebook_core.options import FitOptions
from codebook_core.pipeline.command import as_paths, command, guarded_output, one_input
from codebook_core.provenance import Provenance, fingerprint
from codebook_core.results import Movement
from codebook_core.sensors.channels import marked
from codebook_core.sensors.fit import SAMPLE, follow, locate
from codebook_core.sensors.placement import Placement, medians
from codebook_core.sensors.reading import SENSOR_SUFFIXES, Sensors, Traces, check_still, read_frames
from codebook_core.speakers import SpeakerProfile
from codebook_core.synthesis import acoustics, anatomy
from codebook_core.tract.parameters import DIMENSIONS
from codebook_core.trajectory import Metadata, RecordingFile, Trajectory

POOL_SAMPLE = 100  # inputs, evenly chosen, that a pooled speaker is placed by
Pooled = tuple[Placement, np.ndarray]  # and the median position of each sensor


@command(FitOptions)
def fit(sensors: Any = (), *, options: FitOptions) -> Movement | Corpus:
    """Find the model's shapes that follow measured sensors.

    Parameters
    ----------
    sensors : File | Sequence[File] | Table
        An articulograph's own file, or a table with columns such as `tongue_tip_x` in mm and
        `time` in s. A folder or a list of files gives a Corpus.
    {options}

    Returns
    -------
    Movement or Corpus
        For each 10 ms frame: `shapes` (frames, 7) in standard deviations, `flesh_points`
        (frames, 12) in mm on the sensors' own axes, and `misfit` in mm.

    Examples
    --------
    >>> made = vt.synth(walk=100).to_dataframe()
    >>> vt.fit(made.filter(regex="^time$|_[xy]$")).shapes.shape
    (100, 7)
    """
    traces = read_traces(options.sensors.palate)
    settings = asdict(replace(options.sensors, palate=())) | {"pool": options.pool}
    settings["traces"] = fingerprint([x.tolist() for x in traces.values()]) if traces else None
    if (inputs := as_paths(sensors)) is None:
        inputs = [memory_source(sensors, "sensors")]
    if given := one_input(inputs, options):
        with guarded_output(options, Movement.formats, inputs) as save:
            return save(fit_one(options, traces, settings, given))
    items = find_items(
        inputs, lists=options.list, glob=options.glob, skip=options.output, suffixes=SENSOR_SUFFIXES
    )
    palates = {Path(name).resolve() for name in options.sensors.palate}
    items = [x for x in items if not (x.found_in and Path(x.path).resolve() in palates)]
    if traces and len(pools(with_speakers(items, options.pool))) > 1:
        raise OptionError("`palate` is one speaker's: fit each speaker's folder by itself")
    stage, pool = partial(fit_one, options, traces, settings), partial(_pool, options, traces)
    return run_corpus(
        stage, items, options, command="fit", settings=("fit", settings), learn_pool=pool
    )


def fit_one(
    options: FitOptions,
    traces: Traces,
    settings: dict[str, Any],
    given: Input,
    pooled: Pooled | None = None,
) -> Movement:
    """Fit one file of sensors. Without `pooled`, the head is placed by that file alone."""
    with given.open() as source:
        measured = read_frames(source, options.sensors)
        placement, layout = pooled or (locate([measured], traces, options.sensors), None)
        check_still(source.name, measured.points, layout)
        end = None if measured.time is None else float(measured.time[-1])
        inputs, recording = [source.describe() | {"end_s": end}], _own_recording(source)
    found = follow(measured.time, measured.points, placement, options.sensors.placing)
    shapes, flesh = found.shapes, placement.sensors_of(found.shapes)
    squares = np.ma.masked_invalid((flesh - measured.points) ** 2).reshape(len(shapes), -1)
    seen = squares.count(axis=1)
    fields = {
        **({} if measured.time is None else {"time": measured.time}),
        "shapes": shapes[:, :DIMENSIONS],
        "additions": shapes[:, DIMENSIONS:],
        "weight": seen / max(seen.max(), 1),
        "misfit": np.sqrt(squares.mean(axis=1).filled(np.nan)).astype(np.float32),
        **acoustics(shapes, placement.speaker),
        **anatomy(shapes, placement.speaker),
        "flesh_points": flesh.reshape(len(shapes), -1).astype(np.float32),
    }
    provenance = Provenance(options.command, settings | {"converged": found.converged}, inputs)
    metadata = Metadata(recording, placement=placement.to_settings(), sensors_end=end)
    fitted = Trajectory(marked(fields, measured.points), measured.text, provenance, {}, metadata)
    return Movement.of(fitted, {"": SpeakerProfile(placement.speaker)})


def _own_recording(source: Source) -> RecordingFile:
    """Describe the sound that an MVIEW file may hold, so that plot and export find it."""
    if source.kind == "audio":
        with suppress(InputError), open_recording(source) as recording:
            return recording_file(source, recording.duration)
    return RecordingFile()


def _pool(options: FitOptions, traces: Traces, items: Sequence[Input]) -> Pooled | None:
    """Place the head from a sample of one speaker's files, or return None if that fails.

    Bad inputs are passed over here, and reported when they are run themselves.
    """
    each = []
    with catch_warnings(action="ignore"):
        for item in items[:: ceil(len(items) / POOL_SAMPLE)]:
            with suppress(InputError), item.open() as source:
                found = read_frames(source, options.sensors)
                sample = found.points[:: len(found.points) // SAMPLE + 1]
                each.append(Sensors(None, sample.copy(), found.axes))  # a view would keep them all
    with suppress(InputError):
        if each:
            layout = medians(np.vstack([x.points for x in each]))
            return locate(each, traces, options.sensors), layout
    return None
