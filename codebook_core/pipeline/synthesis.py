"""Everything that the model says of some shapes, as a trajectory's fields."""

from collections.abc import Iterator

import numpy as np

from codebook_core.bark import bark_to_hz, hz_to_bark
from codebook_core.codebook.kinds import Codebook
from codebook_core.errors import InputError
from codebook_core.files.trajectories import BOUNDS, Trajectory
from codebook_core.inversion.adaptation import Adapted
from codebook_core.speech.observations import FRAME
from codebook_core.tract.flesh import shapes_to_flesh_points
from codebook_core.tract.geometry import Tubes, shapes_to_tubes
from codebook_core.tract.parameters import FLESH_POINTS
from codebook_core.tract.random_shapes import random_walk
from codebook_core.tract.simulation import (
    CHUNK,
    Simulation,
    shapes_to_cepstra,
    shapes_to_resonances,
    tubes_to_resonances,
)
from codebook_core.tract.speaker import REFERENCE, Speaker

Fields = dict[str, np.ndarray]
f32 = np.float32
LONGEST_SOUND = 2 * 3600  # s


def anatomy(shapes: np.ndarray, speaker: Speaker, *, areas: bool = False) -> Fields:
    """Lengths, the constriction and flesh points, and with `areas` the whole area function."""
    parts = []
    for start in range(0, len(shapes) or 1, CHUNK):
        chunk = shapes[start : start + CHUNK]
        tubes = shapes_to_tubes(chunk, speaker)
        flesh = (
            shapes_to_flesh_points(chunk, speaker).reshape(-1, 2 * len(FLESH_POINTS)).astype(f32)
        )
        parts.append(_measures(tubes) | {"flesh_points": flesh})
        if areas:
            parts[-1] |= {"areas": tubes.areas, "section_lengths": tubes.lengths}
    scales = np.tile([speaker.pharynx, speaker.mouth], (len(shapes), 1))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]} | {
        "speaker": scales
    }


def acoustics(shapes: np.ndarray, speaker: Speaker, *, count: int = 3, jobs: int = 1) -> Fields:
    found = shapes_to_resonances(shapes, speaker, count=count, jobs=jobs)
    return {"formants": found.formants.astype(f32), "bandwidths": found.bandwidths.astype(f32)}


def synthesise(
    trajectory: Trajectory,
    *,
    codebook: Codebook | None = None,
    features: str = "formants",
    jobs: int = 1,
) -> Trajectory:
    """Add the model's answers for a trajectory's shapes, each for its own row's speaker."""
    shapes, parts = trajectory.need("shapes", "synthesis"), []
    for rows, speaker in by_speaker(trajectory):
        fields = anatomy(shapes[rows], speaker, areas=True)
        if codebook is None:
            fields |= acoustics(shapes[rows], speaker, count=4, jobs=jobs)
            if features == "cepstrum":
                fields["cepstrum"] = shapes_to_cepstra(shapes[rows], speaker).astype(f32)
        else:
            # A codebook holds F1-F3 or cepstra, and nothing else; the other columns stay empty.
            fields |= {
                name: np.full((len(rows), 4), np.nan, f32) for name in ("formants", "bandwidths")
            }
            values = Adapted(codebook, speaker).features(shapes[rows])
            if codebook.features == "formants":
                fields["formants"][:, :3] = values
            else:
                fields["cepstrum"] = values
        parts.append((rows, fields))
    return trajectory.plus(merge(parts))


def synthesise_areas(areas: np.ndarray, lengths: np.ndarray, text: Fields) -> Trajectory:
    tubes = Tubes(areas, lengths)
    found = tubes_to_resonances(tubes)
    fields = {"formants": found.formants, "bandwidths": found.bandwidths, **_measures(tubes)}
    return Trajectory({name: values.astype(f32) for name, values in fields.items()}, text)


def noisy_walk(
    frames: int,
    step: float,
    noise: float,
    seed: int,
    *,
    features: str = "formants",
    speaker: Speaker = REFERENCE,
) -> Trajectory:
    """The cross-validation paper's model of speech: a random walk, observed through noise."""
    rng = np.random.default_rng(seed)
    shapes = random_walk(frames, step, rng)
    values = Simulation(features, speaker).predict(shapes)
    added = rng.normal(0, noise, values.shape)
    fields = {"time": FRAME * np.arange(frames), "shapes": shapes, "weight": np.ones(frames)}
    if features == "formants":
        limits = hz_to_bark(np.array(BOUNDS["observed"][:2]) + np.array([1, -1]))
        return Trajectory(
            fields | {"observed": bark_to_hz(np.clip(hz_to_bark(values) + added, *limits))}
        )
    return Trajectory(fields | {"cepstrum_observed": values + added})


def trajectory_to_sound(trajectory: Trajectory, *, seed: int = 0) -> np.ndarray:
    """With the recording's pitch, loudness and duration where they are known."""
    from codebook_core.tract.sound import speak

    shapes = trajectory.need("shapes", "sound")
    if not len(shapes):
        raise InputError("it has no rows, so there is nothing to say")
    if trajectory.fields.keys() & {"time", "token_row"} and not trajectory.is_track:
        raise InputError("sound needs one track whose time rises, not tokens or several tracks")
    # Rows with no times are separate shapes, and each is held long enough to be heard.
    time = trajectory.fields.get("time")
    if time is None:
        time, trajectory = (
            FRAME * np.arange(50 * len(shapes)),
            trajectory.take(np.arange(len(shapes)).repeat(50)),
        )
    duration = trajectory.record.settings.get("recording", {}).get("duration_s")
    if not 0 <= time[-1] <= LONGEST_SOUND:
        raise InputError(
            f"it ends at {time[-1]:.13g} s, and sound is limited to 0 to {LONGEST_SOUND} s"
        )
    fields = trajectory.fields
    speaker = next(by_speaker(trajectory))[1]
    return speak(
        time,
        fields["shapes"],
        speaker,
        pitch=fields.get("pitch"),
        loudness=fields.get("loudness"),
        duration=duration,
        seed=seed,
    )


def by_speaker(trajectory: Trajectory) -> Iterator[tuple[np.ndarray, Speaker]]:
    """The rows of each speaker that a trajectory has."""
    scales = trajectory.fields.get("speaker", np.ones((len(trajectory), 2)))
    if not len(scales):
        yield np.arange(0), REFERENCE
        return
    keys, which = np.unique(scales[:, 0] + 1j * scales[:, 1], return_inverse=True)
    groups = np.split(np.argsort(which, kind="stable"), np.cumsum(np.bincount(which))[:-1])
    for key, rows in zip(keys, groups, strict=True):
        yield rows, Speaker(float(key.real), float(key.imag))


def merge(parts: list[tuple[np.ndarray, Fields]]) -> Fields:
    """Join the fields of several groups of rows, back in the order of those rows."""
    if len(parts) == 1:
        return parts[0][1]
    order = np.argsort(np.concatenate([rows for rows, _ in parts]), kind="stable")
    return {
        name: np.concatenate([fields[name] for _, fields in parts])[order] for name in parts[0][1]
    }


def _measures(tubes: Tubes) -> Fields:
    place, area = tubes.constriction()
    return {
        "length": tubes.lengths.sum(axis=1),
        "min_area": tubes.areas.min(axis=1),
        "constriction_place": place,
        "constriction_area": area,
    }
