"""What a calibrated speaker adds to invert."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from codebook_core.errors import warn
from codebook_core.files.speakers import SpeakerProfile
from codebook_core.files.trajectories import Trajectory
from codebook_core.inversion.consonants.timing import blur
from codebook_core.inversion.inverting import Inversion
from codebook_core.inversion.sensors.calibration import Calibration, in_pause
from codebook_core.inversion.sensors.placement import Placement
from codebook_core.inversion.terms import Maker, Situation, Term
from codebook_core.inversion.terms.sensors import make_sensors, sensors_of
from codebook_core.speech.observations import FRAME, Observations

f32 = np.float32


def usable(
    profile: SpeakerProfile | None, heard: Trajectory, name: str, tokens: bool
) -> Calibration | None:
    """The calibration, if it is the one that this input was heard with. A table cannot say."""
    if profile is None or (calibration := profile.calibration) is None:
        return None
    own = heard.record.settings.get("calibration", calibration.digest)
    if {"sensors_heard", "ear"} <= heard.fields.keys() and own == calibration.digest and not tokens:
        return calibration
    warn(
        f"{name}: only this `speaker`'s size is used, and flesh points are the model's. Their "
        "sensors need the ear, and a recording or a track that was made with the same `speaker`"
    )
    return None


def base_estimate(time: np.ndarray, shapes: np.ndarray, placement: Placement) -> np.ndarray:
    """(frames, 12): where uncalibrated shapes would put the sensors."""
    return blur(time, sensors_of(shapes, placement).reshape(len(time), 12), 2 * FRAME)


def invert_again(
    first: Inversion,
    part: Observations,
    calibration: Calibration,
    invert: Callable[[Maker], Inversion],
) -> Inversion:
    """Estimate the sensors, and then the shapes that make both them and the sound."""
    assert part.time is not None
    placement = calibration.placement
    base = base_estimate(part.time, np.hstack([first.shapes, first.additions]), placement)
    sensors = calibration.sensors(base, part.evidence["sensors_heard"])

    def toward_sensors(situation: Situation) -> Term:
        timeline, error = situation.timeline, situation.settings.calibrated.heard_sensor_error_mm
        points = timeline.spread(sensors.reshape(-1, 6, 2), np.nan)
        return make_sensors(points, placement, timeline.duration, error)

    found = invert(toward_sensors)
    modelled = sensors_of(np.hstack([found.shapes, found.additions]), placement).reshape(-1, 12)
    margins = calibration.margins[in_pause(part.time, part.weight).astype(int)]
    return replace(
        found,
        sensors=np.where(np.isnan(sensors), modelled, sensors).astype(f32),
        flesh_margins=np.where(np.isnan(margins), first.flesh_margins, margins).astype(f32),
    )
