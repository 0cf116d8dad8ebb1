"""What the model says of a trajectory's shapes: its anatomy, its acoustics and its sound."""

from collections.abc import Iterator

import numpy as np

from codebook_core.codebook.kinds import Codebook
from codebook_core.errors import InputError
from codebook_core.inversion.adaptation import SpeakerAdaptedModel, WithAdditions
from codebook_core.inversion.features import features_of
from codebook_core.kernels import blocks_to_rows
from codebook_core.speech.observations import FRAME
from codebook_core.tract.flesh import shapes_to_flesh_points
from codebook_core.tract.gaps import shapes_to_gaps
from codebook_core.tract.geometry import measure_tube_blocks, shape_blocks, tube_blocks
from codebook_core.tract.parameters import ADDITIONS, DIMENSIONS, FLESH_POINTS, SoundConstants
from codebook_core.tract.simulation import in_chunks, shapes_to_cepstra, shapes_to_resonances
from codebook_core.tract.speaker import REFERENCE, Speaker
from codebook_core.trajectory import FIELDS, Columns, Trajectory

f32 = np.float32
ANATOMY_CHUNK = 4096  # shapes at a time, whose outlines then stay in the processor's cache

LONGEST_SOUND = 2 * 3600  # s
HELD_FRAMES = 50  # for which a shape with no time is spoken, so that it can be heard


def anatomy(shapes: np.ndarray, speaker: Speaker, *, areas: bool = False) -> Columns:
    """Lengths, the constriction, gaps and flesh points, and with `areas` the area function."""
    fields = {"speaker": np.tile([speaker.pharynx, speaker.mouth], (len(shapes), 1))}
    for start in range(0, len(shapes) or 1, ANATOMY_CHUNK):
        rows = slice(start, start + ANATOMY_CHUNK)
        for name, values in _anatomy(shapes[rows], speaker, areas).items():
            if name not in fields:
                fields[name] = np.empty((len(shapes), *values.shape[1:]), f32)
            fields[name][rows] = values
    return fields


def _anatomy(shapes: np.ndarray, speaker: Speaker, with_areas: bool) -> Columns:
    areas, lengths = tube_blocks(shape_blocks(shapes), speaker.section_scales(), 0.0)
    fields = measure_tube_blocks(areas, lengths, len(shapes))
    flesh, gaps = shapes_to_flesh_points(shapes, speaker), vars(shapes_to_gaps(shapes, speaker))
    fields["flesh_points"] = flesh.reshape(-1, 2 * len(FLESH_POINTS))
    for name in ("gaps", "places"):
        fields[name] = np.column_stack([gaps[column] for column in FIELDS[name].columns])
    if with_areas:
        fields["areas"] = blocks_to_rows(areas, len(shapes))
        fields["section_lengths"] = blocks_to_rows(lengths, len(shapes))
    return fields


def acoustics(shapes: np.ndarray, speaker: Speaker, *, count: int = 3, jobs: int = 1) -> Columns:
    """The fields `formants` and `bandwidths`, each (n, count) in Hz."""

    def solve(chunk: np.ndarray) -> np.ndarray:
        found = shapes_to_resonances(chunk, speaker, count=count)
        return np.hstack([found.formants, found.bandwidths], dtype=f32)

    formants, bandwidths = np.hsplit(in_chunks(solve, shapes, jobs), 2)
    return {"formants": formants, "bandwidths": bandwidths}


def by_speaker(trajectory: Trajectory) -> Iterator[tuple[np.ndarray, Speaker]]:
    """The rows of each speaker that a trajectory has."""
    scales = trajectory.fields.get("speaker")
    if scales is None or not len(scales):
        yield np.arange(len(trajectory)), REFERENCE
        return
    keys, which = np.unique(scales[:, 0] + 1j * scales[:, 1], return_inverse=True)
    groups = np.split(np.argsort(which, kind="stable"), np.cumsum(np.bincount(which))[:-1])
    for key, rows in zip(keys, groups, strict=True):
        yield rows, Speaker(float(key.real), float(key.imag))


def merge(parts: list[tuple[np.ndarray, Columns]]) -> Columns:
    """Join the fields of several groups of rows, back in the order of those rows."""
    if len(parts) == 1:
        return parts[0][1]
    order = np.argsort(np.concatenate([rows for rows, _ in parts]), kind="stable")
    return {
        name: np.concatenate([fields[name] for _, fields in parts])[order] for name in parts[0][1]
    }


def synthesise(
    trajectory: Trajectory,
    *,
    codebook: Codebook | None = None,
    features: str = "formants",
    jobs: int = 1,
) -> Trajectory:
    """Add the model's answers for a trajectory's shapes, each for its own row's speaker."""
    count, pitch = len(trajectory.need("shapes", "synthesis")), trajectory.fields.get("pitch")
    at_rest = {
        "additions": np.zeros((count, len(ADDITIONS))),
        "velum": np.zeros(count),
        "voicing": np.ones(count) if pitch is None else (pitch > 0).astype(float),
    }
    shapes, parts = trajectory.whole_shapes("synthesis"), []
    for rows, speaker in by_speaker(trajectory):
        own = shapes if len(rows) == count else shapes[rows]
        fields = anatomy(own, speaker, areas=True)
        if codebook:
            fields |= _looked_up(own, speaker, codebook)
        else:
            fields |= acoustics(own, speaker, count=4, jobs=jobs)
            if features == "cepstrum":
                fields["cepstrum"] = shapes_to_cepstra(own, speaker).astype(f32)
        parts.append((rows, fields))
    return trajectory.plus(at_rest | trajectory.fields | merge(parts))


def _looked_up(shapes: np.ndarray, speaker: Speaker, codebook: Codebook) -> Columns:
    """A codebook holds F1-F3 or cepstra, and nothing else; the other columns stay empty."""
    fields = {name: np.full((len(shapes), 4), np.nan, f32) for name in ("formants", "bandwidths")}
    adapted = SpeakerAdaptedModel(codebook, speaker)
    has_additions = shapes[:, DIMENSIONS:].any(axis=1)
    values = adapted.features(shapes[:, :DIMENSIONS])
    if has_additions.any():
        corrected = WithAdditions(adapted, features_of(codebook).exact_model(codebook, speaker))
        values[has_additions] = codebook.scale.backward(corrected.predict(shapes[has_additions]))
    if codebook.features == "formants":
        fields["formants"][:, :3] = values
    else:
        fields["cepstrum"] = values
    return fields


def trajectory_to_sound(
    trajectory: Trajectory, *, seed: int = 0, constants: SoundConstants | None = None
) -> np.ndarray:
    """Speak a trajectory, with its recording's pitch, loudness and duration if it has them."""
    from codebook_core.tract.sound import speak

    time = sound_times(trajectory)
    if "time" not in trajectory.fields:
        trajectory = trajectory.take(np.arange(len(trajectory)).repeat(HELD_FRAMES))
    fields = trajectory.fields
    speaker = next(by_speaker(trajectory))[1]
    return speak(
        time,
        trajectory.whole_shapes("sound"),
        speaker,
        pitch=fields.get("pitch"),
        loudness=fields.get("loudness"),
        voicing=fields.get("voicing"),
        velum=fields.get("velum"),
        duration=trajectory.metadata.recording.duration_s,
        seed=seed,
        constants=constants,
    )


def sound_times(trajectory: Trajectory) -> np.ndarray:
    """The times of the frames to be spoken, in s. A trajectory that cannot be spoken is refused."""
    if not len(trajectory.need("shapes", "sound")):
        raise InputError("it has no rows, so there is nothing to say")
    if trajectory.fields.keys() & {"time", "token_row"} and not trajectory.is_track:
        raise InputError("sound needs one track whose time rises, not tokens or several tracks")
    time, frames = trajectory.fields.get("time"), HELD_FRAMES * len(trajectory)
    refuse_long_sound(FRAME * (frames - 1) if time is None else time[-1])
    return FRAME * np.arange(frames) if time is None else time


def refuse_long_sound(end: float) -> None:
    if not 0 <= end <= LONGEST_SOUND:
        raise InputError(
            f"the sound would end at {end:.13g} s, and it is limited to 0 to {LONGEST_SOUND} s"
        )
