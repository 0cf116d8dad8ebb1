"""The commands that take speech, and the one that makes some to try them on."""

import sys
from contextlib import redirect_stdout
from typing import Any

import click

import codebook_core as vt
from codebook_cli import options as flags
from codebook_cli.reporting import print_rows, report_run, say, with_flags
from codebook_core.options import (
    CalibrateOptions,
    ExampleOptions,
    InvertOptions,
    TeachOptions,
    TrackOptions,
    TuneOptions,
)


@flags.command(ExampleOptions())
@click.option("--textgrid", metavar="OUT", help="Also write its words and phones as a TextGrid.")
def example(output: str | None, **options: Any) -> None:
    """Have Praat's synthesiser speak a sentence to try things on.

    The sentence is "Why were you away a year, Roy?", at 16,000 Hz. No mouth made it, so it shows
    how the commands work, and not how accurate they are.

    \b
    Example:
      vtcodebook example -o roy.wav --textgrid roy.TextGrid
    """
    vt.example(output=output or "-", **options)
    say("Praat's synthesiser spoke this sentence; it is not a real recording")


@flags.command(TrackOptions())
@flags.speech
def track(inputs: tuple[str, ...], output: str | None, **options: Any) -> None:
    """Measure formants or cepstra in recordings.

    Every 10 ms frame gets F1-F3 in Hz from Praat, or a cepstrum, with a weight from 0 to 1, its
    pitch and its loudness. Later stages can then be rerun without the audio. INPUT is a
    recording, in any usual audio or video format, or a folder of them.

    \b
    Example:
      vtcodebook track speech.wav -o speech.track.h5
    """
    report_run(vt.track(inputs, output=output or "-", **options))


@flags.command(InvertOptions())
@flags.speech
def invert(inputs: tuple[str, ...], output: str | None, **options: Any) -> None:
    """Recover articulation from recordings or formants.

    INPUT is a recording, a table of formants in Hz, a Praat Formant file, a trajectory file, or a
    folder. Every frame gets Maeda's seven parameters in standard deviations, their uncertainty,
    and the positions of tongue, lips and jaw in mm.

    \b
    Example:
      vtcodebook invert speech.wav -o speech.h5
      vtcodebook invert key.wav --text "key" -o key.h5
      vtcodebook invert vowels.csv --tokens --group-by speaker -o shapes.csv
      vtcodebook invert corpus/ --pool folder --format csv -o results/
    """
    report_run(vt.invert(inputs, output=output or "-", **options))


@flags.command(TuneOptions())
@flags.speech
@flags.as_json
def tune_k(inputs: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Cross-validate the weight k over any number of inputs.

    Each fold hides every fifth frame, inverts the rest, and scores the hidden frames. Errors are
    in Bark² a frame, with their standard deviation over the folds. INPUT is as for invert.
    The curves are printed as a table, which info and invert -k also read. -o saves them.

    \b
    Example:
      vtcodebook tune-k speech.wav -o k.h5
    """
    found = vt.tune_k(inputs, **options)
    curves, notes = found.columns(), [with_flags(note) for note in found.value.notes()]
    if options.get("output") == "-":
        for note in notes:
            say(note)
    elif as_json:
        found.report(notes).save("-")
    else:
        # A table with comments, which info and -k can read from a pipe.
        cells = ([f"{value:.6g}" for value in column] for column in curves.values())
        print_rows([list(curves), *zip(*cells, strict=True)])
        for note in (f"k = {found.k:g} predicts hidden frames best.", *notes):
            click.echo(f"# {note}")
    sys.exit(1 if any(one["error"] for one in found.inputs) else 0)


@flags.command(TeachOptions())
@flags.speech
def teach(inputs: tuple[str, ...], output: str | None, **options: Any) -> None:
    """Make an ear from recordings and their TextGrids or texts.

    INPUT is a folder of recordings, each with a TextGrid of its phones or, with --transcripts, its
    text. They are inverted with their phones, and the ear is trained to predict the same without
    them. No sensors are used.

    \b
    Example:
      vtcodebook teach corpus/ -o ear.h5
      vtcodebook teach corpus/ --transcripts --language folder -o ear.h5
      vtcodebook invert speech.wav --ear ear.h5 -o speech.h5
    """
    ear = vt.teach(inputs, output=output or "-", **options)
    sys.exit(1 if ear.provenance.settings["taught_on"]["failed"] else 0)


@flags.command(CalibrateOptions())
@click.argument("inputs", nargs=-1, metavar="FOLDER...")
def calibrate(inputs: tuple[str, ...], output: str | None, **options: Any) -> None:
    """Learn one speaker from recordings and their sensors.

    FOLDER holds recordings, each with its sensors beside it under the same name, or MVIEW files.
    Each channel's error on speech that was held out is printed in mm, beside the uncalibrated
    error with its offset removed.

    \b
    Example:
      vtcodebook calibrate session/ -o speaker.h5
      vtcodebook invert interview.wav --speaker speaker.h5 -o interview.h5
    """
    found = vt.calibrate(inputs, output=output or "-", **options)
    about, channels = found["calibrated_on"], found["held_out"]
    say("{utterances} utterances with {speech_s} s of speech; {left_out} left out".format(**about))
    rows = [
        (name, *(None if x is None else round(x, 2) for x in errors.values()))
        for name, errors in channels.items()
    ]
    # The table keeps out of a speaker file that goes to standard output.
    with redirect_stdout(sys.stderr if output in (None, "-") else sys.stdout):
        print_rows([("channel", *next(iter(channels.values()))), *rows])
    sys.exit(1 if about["unreadable"] else 0)
