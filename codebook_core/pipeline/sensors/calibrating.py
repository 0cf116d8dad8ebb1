"""calibrate: learn one speaker from recordings that each have their sensors beside them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from codebook_core.corpus import plan
from codebook_core.corpus.plan import Item
from codebook_core.corpus.records import fingerprint
from codebook_core.ear.voices import speaker_features, wording
from codebook_core.ear.weights import require_weights
from codebook_core.errors import InputError, OptionError, warn
from codebook_core.files.audio import open_recording
from codebook_core.files.hdf5 import Record
from codebook_core.files.results import Result
from codebook_core.files.sensors import SENSOR_SUFFIXES, Sensors, read_sensors
from codebook_core.files.sources import LOSSLESS_FIRST, open_source
from codebook_core.files.speakers import SpeakerProfile
from codebook_core.files.writing import guarding
from codebook_core.inversion.sensors import pairing
from codebook_core.inversion.sensors.calibration import Calibration, in_pause
from codebook_core.inversion.sensors.layout import medians
from codebook_core.inversion.sensors.locating import check_layout, locate
from codebook_core.inversion.sensors.placement import Placement
from codebook_core.inversion.sensors.regression import Example, learn_calibration
from codebook_core.inversion.sensors.scores import FLESH, correlation
from codebook_core.pipeline.arguments import is_path
from codebook_core.pipeline.options import CalibrateOptions, InvertOptions
from codebook_core.pipeline.results import Speakers
from codebook_core.pipeline.sensors import sensor_inputs
from codebook_core.pipeline.sensors.calibrated import base_estimate
from codebook_core.pipeline.speech.jobs import Job
from codebook_core.pipeline.speech.stages import invert_one, run_stage
from codebook_core.speech.observations import FRAME
from codebook_core.speech.tracking import survey

MOST_ROWS = 50_000  # 17 minutes at 20 ms. More speech is sampled more thinly, to bound memory
HARMFUL = 1.2  # times the uncalibrated error, which is spared its offset
LEAST_SECONDS = 3.0  # of speech


@dataclass(frozen=True)
class Pair:
    """An utterance. Its arrays are on `rows` of its frames, except `time` and `shapes`."""

    name: str  # of its sensors' file
    sensors: Sensors
    profile: SpeakerProfile
    time: np.ndarray
    shapes: np.ndarray
    rows: slice
    features: np.ndarray
    in_pause: np.ndarray
    flesh: np.ndarray  # the uncalibrated estimate, in the model's head
    lag: float = 0.0  # s by which the sensors are late

    def measured_at(self, times: np.ndarray) -> np.ndarray:
        return sensor_inputs.points_at(self.sensors, times + self.lag).reshape(-1, 12)

    def agreement(self, estimate: np.ndarray) -> pairing.Agreement:
        speech = ~self.in_pause
        return pairing.agreement(self.time[self.rows][speech], estimate[speech], self.measured_at)

    def base(self, placement: Placement) -> np.ndarray:
        return base_estimate(self.time, self.shapes, placement)[self.rows]

    def example(self, placement: Placement) -> Example:
        measured, words = (
            self.measured_at(self.time[self.rows]),
            wording(self.features[~self.in_pause]),
        )
        return Example(self.features, self.base(placement), measured, self.in_pause, words)


def calibrate(speech: Any, **options: Any) -> Speakers:
    """Learn one speaker's sensors from their sound, for `speaker`.

    `speech` is a folder or a list of recordings. Each has its sensors beside it under the same
    name, or is an MVIEW file. The result's `held_out` has each channel's errors.
    """
    chosen, paths = CalibrateOptions().changed(**options), [speech] if is_path(speech) else speech
    if not isinstance(paths, list | tuple) or not all(map(is_path, paths)):
        raise OptionError("`speech` must be a folder or a list of paths")
    beside = _find_pairs(paths, chosen.glob)
    read = [
        chosen.config,
        *chosen.sensors.palate,
        *beside,
        *(x for v in beside.values() for x in v),
    ]
    with guarding([(chosen.output, Speakers.formats, None)], read):
        traces = sensor_inputs.read_traces(chosen.sensors.palate)
        require_weights(chosen.ear_model)
        same = {name: getattr(chosen, name) for name in ("jobs", "ear_model", "channel")}
        stage = partial(_pair, chosen, beside)
        corpus = run_stage(stage, InvertOptions().changed(pool="all", **same), list(beside), None)[
            1
        ]
        pairs = [x.result.value for x in corpus.value if not x.error]
        if not pairs:
            raise InputError("no recording could be used, so there is nothing to learn from")
        calibration, kept, held_out = learn_speaker(pairs, traces, chosen)
        # The recordings' names are not a speaker file's to give away.
        digest = fingerprint([x.summary["source"].get("sha256") for x in corpus.value if x.summary])
        about = {"utterances": len(kept), "left_out": len(beside) - len(kept), "sha256": digest}
        about |= {"speech_s": round(_seconds(kept), 1), "realigned": sum(bool(x.lag) for x in kept)}
        about["unreadable"] = len(beside) - len(pairs)
        settings = {"calibrated_on": about, "held_out": held_out, **asdict(chosen.calibration)}
        profile = replace(kept[0].profile, calibration=calibration)
        speakers = Speakers({"calibrated": profile}, Record(chosen.command, settings))
        if chosen.output:
            speakers.save(chosen.output)
    return speakers


def _find_pairs(paths: Sequence[Any], glob: str | None) -> dict[str, list[Path]]:
    """Each recording that has any, with the files that may hold its sensors."""
    found: dict[Path, str] = {}
    suffixes = (*LOSSLESS_FIRST, ".mat")
    for item in sorted(plan.find_items(paths, glob=glob, suffixes=suffixes), key=lambda x: x.name):
        found.setdefault(Path(item.path).with_suffix(""), item.path)
    endings = [ending for suffix in SENSOR_SUFFIXES for ending in (suffix, suffix.upper())]
    beside = {
        path: [file for ending in endings if (file := Path(f"{stem}{ending}")).is_file()]
        for stem, path in found.items()
    }
    if alone := [path for path, files in beside.items() if not files]:
        cause = f"no sensors lie beside it under the same name, as {' or '.join(SENSOR_SUFFIXES)}"
        if len(alone) == len(beside):
            raise InputError(cause, alone[0])
        warn(f"{alone[0]}: {cause}; {len(alone)} of {len(beside)} recordings are left out for that")
    return {path: files for path, files in beside.items() if files}


def _read_first(files: Sequence[Path], options: CalibrateOptions) -> tuple[str, Sensors]:
    """A table of the same name may hold something else, such as formants."""
    try:
        with open_source(files[0]) as source:
            sensors = sensor_inputs.on_frames(read_sensors(source, options.sensors.sensor))
            if sensors.time is None:
                raise InputError("it has no time column")
            check_layout(sensors.points)
            return source.name, sensors
    except InputError:
        if len(files) == 1:
            raise
        return _read_first(files[1:], options)


def _pair(
    options: CalibrateOptions,
    beside: dict[str, list[Path]],
    job: Job,
    item: Item,
    pooled: SpeakerProfile | None,
) -> Result:
    name, sensors = _read_first(beside[item.path], options)
    movement = invert_one(job, item, pooled)
    fields, shapes = movement.value.fields, movement.value.whole_shapes("")
    rows = slice(None, None, max(2, len(movement) * len(beside) // MOST_ROWS))
    assert job.ear
    with item.open() as source, open_recording(source) as recording:
        heard = survey(recording, job.reading.track, None)  # mended, as the ear is given it
        features = speaker_features(job.ear.weights(), heard.recording, heard.channel, fields, rows)
    pauses = in_pause(fields["time"], fields["weight"])[rows]
    parts = (rows, features.astype(np.float16), pauses, fields["flesh_points"][rows])
    pair = Pair(name, sensors, movement.speakers[""], fields["time"], shapes, *parts)
    return Result(pair, movement.record)


def learn_speaker(
    pairs: Sequence[Pair], traces: sensor_inputs.Traces, options: CalibrateOptions
) -> tuple[Calibration, list[Pair], dict[str, Any]]:
    """The calibration, the pairs that it was learnt from, and its errors.

    Pairs are checked against the uncalibrated estimate, and then against the sharper held-out one.
    """
    constants = options.calibration

    def placed(chosen: Sequence[Pair]) -> Placement:
        points = np.vstack([x.sensors.points for x in chosen])
        trace = sensor_inputs.trace_of(traces, chosen[0].sensors)
        return locate(points, trace, chosen[0].profile.speaker, options.sensors.placing)

    def learnt(chosen: Sequence[Pair]) -> tuple[Calibration, list[np.ndarray]]:
        if 2 * len(chosen) <= len(pairs) - 1 or not chosen:
            raise InputError(
                f"in {len(pairs) - len(chosen)} of {len(pairs)} recordings the sensors do not move "
                "with the sound: are they the same utterances, on one clock?"
            )
        if (seconds := _seconds(chosen)) < LEAST_SECONDS:
            raise InputError(
                f"there are {seconds:.1f} s of speech with sensors, and at least "
                f"{LEAST_SECONDS:g} s are needed"
            )
        return learn_calibration([x.example(placement) for x in chosen], placement, constants)

    placement = placed(pairs)
    kept = _matched(pairs, [x.base(placement) for x in pairs], options, is_sharp=False)
    calibration, held_out = learnt(kept)
    checked = _matched(kept, held_out, options, is_sharp=True)
    if len(checked) < len(pairs) or any(x.lag for x in checked):
        kept, placement = checked, placed(checked or pairs)
        calibration, held_out = learnt(kept)
    usual = medians(np.vstack([x.sensors.points for x in kept]))
    for pair in kept:
        sensor_inputs.check_still(pair.name, pair.sensors.points, usual)
        if pair.lag:
            when = f"{1000 * abs(pair.lag):.0f} ms {'late' if pair.lag > 0 else 'early'}"
            warn(f"{pair.name}: it is out of step with its sound, about {when}, and was realigned")
    errors = _errors(kept, held_out, calibration)
    if sum(x["rms_error"] - HARMFUL * x["uncalibrated_rms_error"] for x in errors.values()) > 0:
        warn(
            "on held-out speech this calibration follows the sensors worse than none does: "
            "is it all one speaker, with one gluing of the sensors?"
        )
    return calibration, kept, errors


def _matched(
    pairs: Sequence[Pair],
    estimates: Sequence[np.ndarray],
    options: CalibrateOptions,
    *,
    is_sharp: bool,
) -> list[Pair]:
    """Those whose sensors move as the estimates do, each put in step."""
    constants = options.calibration
    each = [x.agreement(y) for x, y in zip(pairs, estimates, strict=True)]
    if shared := pairing.shared_lag(each, constants):
        pairs = [replace(x, lag=x.lag + shared) for x in pairs]
        each = [x.agreement(y) for x, y in zip(pairs, estimates, strict=True)]
    lags = [x.lag(constants) for x in each]
    scores = [x.at(lag) for x, lag in zip(each, lags, strict=True)]
    least = constants.least_agreements[0]
    if is_sharp:
        least = max(
            constants.least_agreements[1], np.median(scores) - constants.agreement_shortfall
        )
    kept = []
    for pair, lag, score in zip(pairs, lags, scores, strict=True):
        if score >= least:
            kept.append(replace(pair, lag=round(pair.lag + lag, 3)))
        else:
            warn(
                f"{pair.name}: it does not move with its sound (r = {score:.2f}), so it is left "
                "out: is it the same utterance, and within a second of the same clock?"
            )
    return kept


def _seconds(pairs: Sequence[Pair]) -> float:
    """Of speech that has sensors."""
    rows = (np.isfinite(x.measured_at(x.time[x.rows])).any(axis=1) & ~x.in_pause for x in pairs)
    return float(sum(FRAME * x.rows.step * own.sum() for x, own in zip(pairs, rows, strict=True)))


def _errors(
    pairs: Sequence[Pair], held_out: Sequence[np.ndarray], calibration: Calibration
) -> dict[str, Any]:
    """In speech, by channel. The uncalibrated estimate has no origin, so it loses its offset."""
    speech = ~np.concatenate([x.in_pause for x in pairs])
    measured = np.vstack([x.measured_at(x.time[x.rows]) for x in pairs])[speech]
    ours, plain = np.vstack(held_out)[speech], np.vstack([x.flesh for x in pairs])[speech]
    report = {}
    for n, name in enumerate(FLESH):
        if (known := np.isfinite(ours[:, n] + measured[:, n])).any():
            truth, after, before = (x[known, n] for x in (measured, ours, plain))
            report[name] = {
                "rms_error": float(np.sqrt(np.mean((after - truth) ** 2))),
                "uncalibrated_rms_error": float(np.std(before - truth)),
                "r": correlation(after, truth),
                "uncalibrated_r": correlation(before, truth),
                "margin": float(calibration.margins[0, n]),
            }
    return report
