"""The synth command: from shapes to areas, formants, flesh points and sound."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from codebook_core.arguments import opened
from codebook_core.errors import InputError, OptionError
from codebook_core.files.codebooks import read_codebook
from codebook_core.files.origins import described_input, protect_origins
from codebook_core.files.sources import Source, is_path
from codebook_core.files.table_contents import read_area_functions, read_trajectory
from codebook_core.files.trajectories import write_in_parts
from codebook_core.files.writing import guard_outputs, signature
from codebook_core.options import SynthOptions
from codebook_core.pipeline.command import command
from codebook_core.pipeline.job import read_speakers
from codebook_core.provenance import Provenance
from codebook_core.results import DeferredMovement, Movement, whole_paths
from codebook_core.speakers import pick_profile
from codebook_core.speech.observations import FRAME
from codebook_core.synthesis import (
    HELD_FRAMES,
    refuse_long_sound,
    sound_times,
    synthesise,
    trajectory_to_sound,
)
from codebook_core.tract.geometry import Tubes, checked_shapes
from codebook_core.tract.parameters import ADDITION_LIMITS, ADDITIONS, DIMENSIONS, SOUND_RATE
from codebook_core.tract.scales import bark_to_hz, hz_to_bark
from codebook_core.tract.simulation import Simulation, tubes_to_resonances
from codebook_core.tract.speaker import REFERENCE, Speaker
from codebook_core.tract.vowels import random_shapes, random_walk
from codebook_core.trajectory import BOUNDS, MEASURED, Trajectory, out_of_bounds

f32 = np.float32
PART = 2**16  # random shapes that are simulated and written at a time, which bounds memory
READ = ("shapes", "additions", "velum", "speaker", "token_row", "solution", *MEASURED)
UNRECORDED = ("output", "audio", "jobs", "encoding", "column")  # options that provenance omits


@command(SynthOptions)
def synth(shapes: Any = None, *, options: SynthOptions) -> Movement:
    """Run Maeda's model forward: from shapes to areas, formants, flesh points and sound.

    Parameters
    ----------
    shapes : File | Movement | Table | ArrayLike, optional
        A trajectory, a table, or an array (n, 7) in standard deviations from -3 to 3. An array
        (n, 12) has the additions too. Leave it out to use `random`, `walk` or `text`.
    {options}

    Returns
    -------
    Movement
        For each shape: `formants` and `bandwidths` (n, 4) in Hz, which are NaN if it is closed,
        `areas` (n, 29) in cm², and `flesh_points` (n, 12) and `gaps` (n, 3) in mm.

    Examples
    --------
    >>> vt.synth(np.zeros((1, 7))).formants.shape
    (1, 4)
    """
    rivals = options.given("random", "walk", "text") + ["shapes"] * (shapes is not None)
    options.refuse(len(rivals) != 1, "give one of shapes, `random`, `walk` and `text`", *rivals[:2])
    outputs = [(options.output, Movement.formats, None), (options.audio, ["wav"], None)]
    read = [shapes, *options.inputs()]
    if options.audio:  # before millions of shapes are made
        refuse_long_sound(FRAME * ((options.walk or HELD_FRAMES * (options.random or 1)) - 1))
    is_made = shapes is None or isinstance(shapes, np.ndarray | list | tuple)
    with (
        guard_outputs(outputs, read),
        nullcontext() if is_made else opened(shapes, "shapes") as source,
    ):
        source = source and source.with_columns(options.table.column)
        if source and options.areas:
            result = _passed_on(_from_areas(source), source, options)
        else:
            asked, answer = _prepared(source or shapes, options)
            asked = _passed_on(asked, source, options)
            if options.output and not options.audio and (options.random or 0) > PART:
                parts = (answer(asked.take(slice(n, n + PART))) for n in range(0, len(asked), PART))
                write_in_parts(options.output, parts, len(asked))
                whole, files = partial(answer, asked), whole_paths(read)
                return DeferredMovement(whole, provenance=asked.provenance, files_read=files)
            if options.audio:
                sound_times(asked)  # refuses what cannot be spoken, before any work
            result = answer(asked)
        if options.audio:
            from codebook_core.files.audio import write_wav

            sound = trajectory_to_sound(result, seed=options.seed, constants=options.sound)
            write_wav(options.audio, sound, SOUND_RATE, comment=signature("synth"))
        movement = replace(Movement.of(result), files_read=whole_paths(read))
        if options.output:
            movement.save(options.output)
    return movement


def _passed_on(given: Trajectory, source: Source | None, options: SynthOptions) -> Trajectory:
    """Attach this run's provenance. Refuse an output that would replace the input's own sources."""
    if source:
        protect_origins([options.output, options.audio], given, source)
    used = {name: getattr(options, name) for name in options.flags() if name not in UNRECORDED}
    for name in ("codebook", "speaker"):
        if used[name] is not None:
            used[name] = str(used[name]) if is_path(used[name]) else "given in memory"
    inputs = [described_input(source, given)] if source else []
    return given.passed_on(Provenance(options.command, used, inputs))


def _prepared(
    given: Any, options: SynthOptions
) -> tuple[Trajectory, Callable[[Trajectory], Trajectory]]:
    """The shapes that were asked for, and a function that runs the model on any part of them."""
    codebook, profiles = None, read_speakers(options.speaker)
    if options.codebook is not None:
        with opened(options.codebook, "codebook") as source:
            if not (codebook := read_codebook(source)).is_maeda:
                raise InputError("it is not of Maeda's model: use its own `predict`")
    name = given.path.stem if isinstance(given, Source) else ""
    speaker = pick_profile(profiles, name).speaker if profiles else REFERENCE
    if isinstance(given, Source):
        shapes = read_trajectory(given, READ)
    elif options.text is not None:
        from codebook_core.pipeline.text import say

        shapes = say(options.text, options.language, options.speech_rate, speaker)
    elif options.walk:
        walk = (options.walk, options.step, options.noise, options.seed)
        shapes = noisy_walk(*walk, features=options.features, speaker=speaker)
    elif options.random:
        rng = np.random.default_rng(options.seed)
        shapes = Trajectory({"shapes": random_shapes(options.random, rng)[0]})
    else:
        shapes = _from_array(checked_shapes(given).astype(float))
    if profiles:
        scales = np.tile([speaker.pharynx, speaker.mouth], (len(shapes), 1))
        shapes = shapes.plus({"speaker": scales})
    model = partial(synthesise, codebook=codebook, features=options.features, jobs=options.jobs)
    return shapes, model


def _from_array(whole: np.ndarray) -> Trajectory:
    """Split an array into Maeda's parameters and any additions, and check their ranges."""
    fields = {"shapes": whole[:, :DIMENSIONS]}
    if out_of_bounds("shapes", fields["shapes"]).any():
        raise OptionError("`shapes` must lie from {:g} to {:g}".format(*BOUNDS["shapes"]))
    if whole.shape[1] > DIMENSIONS:
        fields["additions"] = whole[:, DIMENSIONS:]
        if (wrong := out_of_bounds("additions", fields["additions"]).any(axis=0)).any():
            name = ADDITIONS[wrong.argmax()]
            low, high = ADDITION_LIMITS[name]
            raise OptionError(f"in `shapes`, {name} must lie from {low:g} to {high:g}")
    return Trajectory(fields)


def _from_areas(source: Source) -> Trajectory:
    """The formants, bandwidths and constriction of each area function in a table."""
    areas, lengths, text = read_area_functions(source)
    tubes = Tubes(areas, lengths)
    found = tubes_to_resonances(tubes)
    fields = {"formants": found.formants, "bandwidths": found.bandwidths, **tubes.measures()}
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
