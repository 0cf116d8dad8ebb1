"""The commands that prepare the model, run it forward, or fit it to sensors."""

import sys
from typing import Any

import click

import codebook_core as vt
from codebook_cli import options as flags
from codebook_cli.reporting import report_run, say
from codebook_core.options import BuildOptions, FitOptions, PrepareOptions, SynthOptions


@flags.command(PrepareOptions(), without=("output",))
def prepare(**options: Any) -> None:
    """Download, build and compile all that later commands need.

    Afterwards no command needs the network, and none waits for a first build. Run it before a batch
    job, on a machine that shares its cache.

    \b
    Example:
      vtcodebook prepare
      vtcodebook prepare --ear-model models/whisper-tiny
    """
    vt.prepare(**options)
    say("ready")


@flags.command(BuildOptions())
def build(output: str | None, **options: Any) -> None:
    """Build a codebook: a fast stand-in for the simulation.

    With no option, this builds the default codebook, of which a copy comes with the package.

    \b
    Example:
      vtcodebook build -o codebook.h5
      vtcodebook build --range 0 3 --degree 2 --max-cells 40 -o small.h5
    """
    vt.build(output=output or "-", **options)


@flags.command(SynthOptions())
@click.argument("shapes", required=False)
def synth(output: str | None, **options: Any) -> None:
    """Turn shapes, or a text, into areas, formants, flesh points and sound.

    SHAPES is a trajectory file, or a table with the columns jaw, dorsum_position, dorsum_shape,
    apex, lip_height, lip_protrusion and larynx_height, in standard deviations from -3 to 3.
    Formants and bandwidths are in Hz, and are missing for a closed shape.

    \b
    Example:
      vtcodebook synth --random 100 -o shapes.csv
      vtcodebook synth --text "key" --audio key.wav -o key.h5
      vtcodebook synth speech.h5 --audio again.wav -o again.h5
    """
    # Someone who asks only for sound, at a terminal or in a pipe of its own, wants nothing else.
    only_sound = options.get("audio") == "-" or ("audio" in options and sys.stdout.isatty())
    vt.synth(output=output or (None if only_sound else "-"), **options)


@flags.command(FitOptions())
@click.argument("inputs", nargs=-1, metavar="SENSORS...")
def fit(inputs: tuple[str, ...], output: str | None, **options: Any) -> None:
    """Turn measured sensors into the model's shapes.

    SENSORS is a Carstens .pos or text, MVIEW .mat, NDI Wave .tsv, EMU SSFF, EST Track or microbeam
    .txy file, a table, or a folder of them. Every 10 ms frame gets a whole tract, with its gaps and
    formants. Its flesh points are in the sensors' own coordinates.

    \b
    Example:
      vtcodebook fit sentence.mat -o sentence.h5
      vtcodebook fit pos/ --sensor tongue_tip=7 --sensor tongue_dorsum=5 --pool all -o shapes/
    """
    report_run(vt.fit(inputs, output=output or "-", **options))
