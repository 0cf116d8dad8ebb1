import sys
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import click

from codebook_cli.options import Number, binary_output, common, let_flags_win, option, was_given
from codebook_cli.reporting import command_line
from codebook_core.codebook.settings import FEATURE_COUNTS

if TYPE_CHECKING:
    from codebook_core.files.sources import Source
    from codebook_core.files.trajectories import Trajectory

ROWS = click.IntRange(1, 5_000_000)


@click.command("synth")
@click.argument("shapes", required=False)
@option(
    "-o",
    "--output",
    metavar="OUT",
    show_default="HDF5 on standard output",
    help="A .h5, .csv or .tsv file.",
)
@option("--random", type=ROWS, metavar="N", help="Use N random allowed shapes.")
@option(
    "--walk",
    type=ROWS,
    metavar="FRAMES",
    help="Use a random walk of 10 ms frames, observed through noise.",
)
@option(
    "--step",
    type=Number(0, 1.5),
    default=0.1,
    metavar="SD",
    help="The walk's step on each parameter, 0 to 1.5 standard deviations.",
)
@option(
    "--noise",
    type=Number(0, 5),
    default=0.0,
    metavar="BARK",
    help="The SD of the noise on each of the walk's observed formants.",
)
@option(
    "--areas",
    is_flag=True,
    help="SHAPES holds area functions: a row for each section, with length_cm and area_cm2.",
)
@option("--codebook", metavar="FILE", help="Answer from a codebook, not from the simulation.")
@option(
    "--features",
    type=click.Choice(list(FEATURE_COUNTS)),
    default="formants",
    help="cepstrum adds the model's cepstra.",
)
@option(
    "--speaker",
    metavar="reference|FILE",
    default="auto",
    show_default="the input's own, or the reference",
    help="Whose tract to use.",
)
@option(
    "--audio",
    metavar="OUT.wav",
    help="Also speak the shapes, at 16 kHz, with the input's pitch and loudness.",
)
@common(jobs=True, seed=True)
def command(**options: Any) -> None:
    """Turn shapes into areas, formants, flesh points and sound.

    SHAPES is a trajectory file, or a table with the columns jaw, dorsum_position, dorsum_shape,
    apex, lip_height, lip_protrusion and larynx_height, in standard deviations from -3 to 3.
    Formants and bandwidths are in Hz, and are missing for a closed shape.

    \b
    Example:
      vtcodebook synth --random 100 -o shapes.csv
      vtcodebook synth speech.h5 --audio again.wav -o again.h5
    """
    from dataclasses import replace

    from codebook_core.files import writing
    from codebook_core.files.hdf5 import Record
    from codebook_core.files.sources import open_source
    from codebook_core.files.trajectories import write_trajectory
    from codebook_core.pipeline.listening import kept_settings

    _check_usage(options)
    audio, output = options["audio"], options["output"]
    # Someone who asks only for sound at a terminal wants nothing else.
    if output or not audio or not (audio == "-" or sys.stdout.isatty()):
        output = output or "-"
        if writing.output_format(output, writing.TRAJECTORY_FORMATS) == "h5":
            binary_output(output)
    if audio:
        writing.output_format(binary_output(audio), ["wav"])
    read = [options[name] for name in ("shapes", "codebook", "speaker")]
    writing.refuse_overwriting([output, audio], read)

    with ExitStack() as stack:
        source = stack.enter_context(open_source(options["shapes"])) if options["shapes"] else None
        result = _synthesise(source, options)
        inputs = [source.describe()] if source else []
        if audio:
            from codebook_core.files.audio import write_wav
            from codebook_core.pipeline.synthesis import trajectory_to_sound
            from codebook_core.tract.sound import RATE

            write_wav(audio, trajectory_to_sound(result, seed=options["seed"]), RATE)
    if output:
        kept = kept_settings(result.record)
        kept |= {key: x for key, x in result.record.settings.items() if key == "group_by"}
        used = {
            key: x for key, x in options.items() if key not in ("shapes", "output", "audio", "jobs")
        }
        write_trajectory(
            output, replace(result, record=Record(command_line(), kept | used, inputs))
        )
    for written in filter(None, (output, audio)):
        writing.keep_newer(written, read)


def _check_usage(options: dict[str, Any]) -> None:
    let_flags_win(options, "shapes", "random", "walk")
    if sum(bool(options[name]) for name in ("shapes", "random", "walk")) != 1:
        raise click.UsageError("give one of SHAPES, --random N and --walk FRAMES")
    if not options["walk"] and (was_given("step") or was_given("noise")):
        raise click.UsageError("--step and --noise need --walk")
    if options["areas"] and any(
        map(was_given, ("random", "walk", "codebook", "audio", "speaker", "features"))
    ):
        raise click.UsageError(
            "--areas takes a table of area functions, and no option that needs shapes"
        )


def _synthesise(source: "Source | None", options: dict[str, Any]) -> "Trajectory":
    import numpy as np

    from codebook_core.files.area_functions import read_area_functions
    from codebook_core.files.codebooks import read_codebook
    from codebook_core.files.sources import open_source
    from codebook_core.files.speakers import pick_voice, read_voices
    from codebook_core.files.table_contents import read_trajectory
    from codebook_core.files.trajectories import MEASURED, Trajectory
    from codebook_core.pipeline import synthesis
    from codebook_core.tract.random_shapes import random_shapes
    from codebook_core.tract.speaker import REFERENCE

    if source and options["areas"]:
        return synthesis.synthesise_areas(*read_area_functions(source))
    codebook = None
    if options["codebook"]:
        with open_source(options["codebook"]) as file:
            codebook = read_codebook(file)
    voices = read_voices(options["speaker"])
    speaker = (
        pick_voice(voices, source.path.stem if source else "").speaker if voices else REFERENCE
    )
    if source:
        shapes = read_trajectory(source, ("shapes", "speaker", "token_row", "solution", *MEASURED))
    elif options["walk"]:
        walk = (options[name] for name in ("walk", "step", "noise", "seed"))
        shapes = synthesis.noisy_walk(*walk, features=options["features"], speaker=speaker)
    else:
        shapes = Trajectory(
            {"shapes": random_shapes(options["random"], np.random.default_rng(options["seed"]))[0]}
        )
    if voices:
        shapes = shapes.plus(
            {"speaker": np.tile([speaker.pharynx, speaker.mouth], (len(shapes), 1))}
        )
    return synthesis.synthesise(
        shapes, codebook=codebook, features=options["features"], jobs=options["jobs"]
    )
