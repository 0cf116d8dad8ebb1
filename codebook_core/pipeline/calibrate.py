"""calibrate: learn one speaker from recordings that each have their sensors beside them."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from codebook_core.arguments import read_traces
from codebook_core.corpus.plan import find_items
from codebook_core.ear.weights import get_weights
from codebook_core.errors import InputError, warn
from codebook_core.exports.inputs import is_our_table
from codebook_core.files.audio import open_recording
from codebook_core.files.sources import LOSSLESS_FIRST, Input, open_source
from codebook_core.options import CalibrateOptions, InvertOptions
from codebook_core.pipeline.command import command, guarded_output, required_paths
from codebook_core.pipeline.invert import invert_one
from codebook_core.pipeline.job import Job, open_job
from codebook_core.pipeline.pooling import corpus_items, run_on_corpus
from codebook_core.provenance import Provenance, fingerprint
from codebook_core.results import Result, Speakers
from codebook_core.sensors.calibration import in_pause
from codebook_core.sensors.fit import locate
from codebook_core.sensors.prediction import speaker_features, voiced_cepstra
from codebook_core.sensors.reading import SENSOR_SUFFIXES, Sensors, read_frames
from codebook_core.sensors.regression import Pair, learn_speaker
from codebook_core.speakers import SpeakerProfile
from codebook_core.speech.conditioning import declipped
from codebook_core.speech.observations import FRAME

# 17 minutes at 20 ms. More speech is sampled more thinly, to bound memory.
MOST_TRAINING_ROWS = 50_000


@command(CalibrateOptions)
def calibrate(speech: Any, *, options: CalibrateOptions) -> Speakers:
    """Learn to predict one speaker's sensors from their sound, for the option `speaker`.

    Parameters
    ----------
    speech : File | Sequence[File]
        A folder or a list of recordings. Each has its sensors beside it under the same name, or is
        an MVIEW file.
    {options}

    Returns
    -------
    Speakers
        Its `held_out` has each channel's RMS error in mm, and its r, on speech that was held out.

    Examples
    --------
    >>> speaker = vt.calibrate("session/")  # doctest: +SKIP
    >>> vt.invert("interview.wav", speaker=speaker).tongue_tip_y  # doctest: +SKIP
    """
    beside = find_pairs(required_paths(speech), options.glob)
    read = [*beside, *(file for files in beside.values() for file in files)]
    same = {name: getattr(options, name) for name in ("jobs", "ear_model", "channel")}
    inverting = InvertOptions().changed(pool="all", **same)
    with guarded_output(options, Speakers.formats, read) as save, open_job(inverting) as job:
        traces = read_traces(options.sensors.palate)
        get_weights(options.ear_model)
        items = corpus_items(job, list(beside), inverting)
        corpus = run_on_corpus(partial(_read_pair, options, beside), job, items, inverting)
        if not corpus.results:
            raise InputError("no recording could be used, so there is nothing to learn from")
        pairs, profiles = zip(*(x.value for x in corpus.results.values()), strict=True)
        place = partial(locate, traces=traces, options=options.sensors, speaker=profiles[0].speaker)
        calibration, kept, held_out = learn_speaker(pairs, place, options.calibration)
        about = {
            "utterances": len(kept),
            "left_out": len(corpus) - len(kept),
            # The recordings' names are not a speaker file's to give away.
            "sha256": fingerprint([x.get("sha256") for x in corpus.sources()]),
            "speech_s": round(sum(x.speech_seconds() for x in kept), 1),
            "realigned": sum(bool(x.lag) for x in kept),
            "unreadable": len(corpus) - len(pairs),
        }
        settings = {"calibrated_on": about, "held_out": held_out} | asdict(options.calibration)
        profile = replace(profiles[0], calibration=calibration)
        return save(Speakers({"calibrated": profile}, Provenance(options.command, settings)))


def find_pairs(paths: Sequence[Any], glob: str | None) -> dict[str, list[Path]]:
    """Return each recording that has sensors beside it, with the files that may hold them."""
    found: dict[Path, str] = {}
    suffixes = (*LOSSLESS_FIRST, ".mat")
    for item in sorted(find_items(paths, glob=glob, suffixes=suffixes), key=lambda x: x.name):
        found.setdefault(Path(item.path).with_suffix(""), item.path)
    beside = {path: _sensor_files(stem) for stem, path in found.items()}
    if alone := [path for path, files in beside.items() if not files]:
        cause = f"no sensors lie beside it under the same name, as {' or '.join(SENSOR_SUFFIXES)}"
        cause += " (vtcodebook's own tables are no measurements)"
        if len(alone) == len(beside):
            raise InputError(cause, alone[0])
        warn(f"{alone[0]}: {cause}; {len(alone)} of {len(beside)} recordings are left out for that")
    return {path: files for path, files in beside.items() if files}


def _sensor_files(stem: Path) -> list[Path]:
    """List the sensors' files that have this name. Our own tables are only estimates."""
    files = (Path(f"{stem}{x}") for suffix in SENSOR_SUFFIXES for x in (suffix, suffix.upper()))
    return [file for file in files if file.is_file() and not is_our_table(file)]


def _read_first(files: Sequence[Path], options: CalibrateOptions) -> tuple[str, Sensors]:
    """Read the first file that holds sensors. A table of the same name may hold formants."""
    try:
        with open_source(files[0]) as source:
            sensors = read_frames(source, options.sensors)
            if sensors.time is None:
                raise InputError("it has no time column: give its sampling rate with `sensor_rate`")
            return source.name, sensors
    except InputError:
        if len(files) == 1:
            raise
        return _read_first(files[1:], options)


def _read_pair(
    options: CalibrateOptions,
    beside: dict[str, list[Path]],
    job: Job,
    given: Input,
    pooled: SpeakerProfile | None,
) -> Result:
    """Return one recording's Pair (its features, estimate and sensors) and its speaker."""
    name, sensors = _read_first(beside[given.path], options)
    movement = invert_one(job, given, pooled)
    fields = movement.value.fields
    rows = slice(None, None, max(2, len(movement) * len(beside) // MOST_TRAINING_ROWS))
    with given.open() as source, open_recording(source) as recording:
        # Declipped and downsampled, as the ear is given it.
        channel, rate = map(movement["analysis"].get, ("channel", "analysis_rate_hz"))
        restored = declipped(recording, channel - 1, job.reading.track.tracking)
        sound = restored.downsampled(rate), channel - 1
        features = speaker_features(get_weights(options.ear_model), *sound, fields, rows)
        cepstra = voiced_cepstra(*sound, fields)
    pair = Pair(
        name,
        sensors,
        fields["time"][rows],
        FRAME * rows.step,
        fields["ear_flesh"][rows],
        features=features.astype(np.float16),
        in_pause=in_pause(fields["time"], fields["weight"])[rows],
        flesh=fields["flesh_points"][rows],
        cepstra=cepstra.astype(np.float32),
    )
    return Result((pair, movement.speakers[""]), movement.provenance)
