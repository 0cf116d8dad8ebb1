"""The commands. Each calls the library function of its name, and prints what that returns.

A docstring here is the command's --help. `stream` and `live`, which run until they are stopped,
have modules of their own.
"""

import sys
from contextlib import redirect_stdout
from typing import Any

import click

import codebook_core as vt
from codebook_cli.options import command
from codebook_cli.reporting import print_report, print_rows, report_run, say, with_flags
from codebook_core import options as declared
from codebook_core.settings import Settings

speech_argument = click.argument("inputs", nargs=-1, metavar="INPUT...")
json_flag = click.option("--json", "as_json", is_flag=True, help="Print JSON, not a table.")


@command(declared.InvertOptions())
@speech_argument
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


@command(declared.TrackOptions())
@speech_argument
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


@command(declared.TuneOptions())
@speech_argument
@json_flag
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
        choice = f"k = {found.k:g} is chosen. The error is least at k = {found.k_minimum:g}."
        for note in (choice, *notes):
            click.echo(f"# {note}")
    sys.exit(1 if any(one["error"] for one in found.inputs) else 0)


@command(declared.SynthOptions())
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


@command(declared.BuildOptions())
def build(output: str | None, **options: Any) -> None:
    """Build a codebook: a fast stand-in for the simulation.

    With no option, this builds the default codebook, of which a copy comes with the package.

    \b
    Example:
      vtcodebook build -o codebook.h5
      vtcodebook build --range 0 3 --degree 2 --max-cells 40 -o small.h5
    """
    vt.build(output=output or "-", **options)


@command(declared.EvaluateOptions(), without=("output",))
@click.argument("file")
@json_flag
def evaluate(file: str, as_json: bool, **options: Any) -> None:
    """Score a codebook or a trajectory.

    A codebook is tested against the simulation, with errors in Hz for F1 / F2 / F3. A trajectory
    is held against its own observations, over the frames with a weight above 0. With --reference,
    each channel also gets its correlation, and its RMS error in mm after removing the offset.
    A track is also scored over the whole sentence, consonants included. If it was given a text,
    each difference between that and what was heard is listed.

    \b
    Example:
      vtcodebook evaluate codebook.h5
      vtcodebook evaluate speech.h5 --reference sensors.csv --json
    """
    report = vt.evaluate(file, **options)
    if as_json:
        return report.save("-")
    channels = report.value.pop("channels", {})
    differences = report.value.pop("differences", None)
    print_report(report.value)
    if differences is not None:
        click.echo("\ndifferences from the text:" + " none" * (not differences))
        print_rows([(f"{x['start']:.2f} s", x["text"]) for x in differences])
    if channels:
        click.echo()
        header = ("channel", *next(iter(channels.values())))
        print_rows([header, *((name, *scores.values()) for name, scores in channels.items())])


@command(declared.ExportOptions())
@click.argument("files", nargs=-1, required=True, metavar="FILE_OR_FOLDER...")
def export(files: tuple[str, ...], output: str | None, **options: Any) -> None:
    """Write trajectories as one table, or one of them for Praat or MVIEW.

    By default there is one row for each frame. Times are in s, parameters in standard deviations,
    formants in Hz and flesh points in mm. Missing values are empty cells.
    The output is .csv, .tsv, .npz or .parquet, .TextGrid or .Collection for Praat, or .mat for
    MVIEW. A folder as the output gets one table for each trajectory.

    \b
    Example:
      vtcodebook export speech.h5 -o frames.csv
      vtcodebook export results/ --intervals --points 5 -o all.csv
      vtcodebook export speech.h5 --intervals --outlines -o vowels.csv
      vtcodebook export results/ --frame-rate 50 --frame-offset 0.0125 --format npz -o features/
      vtcodebook export speech.h5 -o speech.Collection
    """
    _report_voices(output, vt.export(files, output=output or "-", **options))


@command(declared.PlotOptions())
@click.argument("file")
@click.argument("second", required=False)
def plot(file: str, second: str | None, output: str | None, **options: Any) -> None:
    """Draw the natural picture of a file, or compare two trajectories.

    A trajectory gives the spectrogram, the observed and fitted formants, and the parameters with
    their uncertainty. Tokens give outlines. A tuning file gives its curves, a codebook a slice of
    its cells and its error, and a speaker file /i a u/ in each speaker's tract. OUT is a .png,
    .svg or .pdf picture, a .gif or .mp4 of the moving tract, or a .html page to play and scrub.

    \b
    Example:
      vtcodebook plot speech.h5 -o speech.png
      vtcodebook plot speech.h5 --at 0.42 -o vowel.pdf
      vtcodebook plot speech.h5 -o speech.gif
      vtcodebook plot teacher.h5 pupil.h5 --name Teacher --name Pupil -o lesson.html
    """
    _report_voices(output, vt.plot(file, second, output=output or "-", **options))


@command(Settings())
@click.argument("file")
@json_flag
def info(file: str, as_json: bool, **_: Any) -> None:
    """Show what a file holds, and what made it.

    FILE is a codebook, trajectory, tuning, speaker or ear file, or a table from a corpus run. Each
    dataset is listed with its shape and units.

    \b
    Example:
      vtcodebook info speech.h5
    """
    report = vt.info(file)
    if as_json:
        return report.save("-")
    datasets = {
        name: f"{' x '.join(map(str, about['shape']))} ({about['units']})"
        for name, about in report.value.get("datasets", {}).items()
    }
    print_report(report.value | {"datasets": datasets})


@command(declared.FitOptions())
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


@command(declared.CalibrateOptions())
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


@command(declared.TeachOptions())
@speech_argument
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


@command(declared.PrepareOptions(), without=("output",))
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


@command(declared.ExampleOptions())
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


def _report_voices(output: str | None, written: Any) -> None:
    """Tell the user if the output contains anyone's recorded voice."""
    if voices := getattr(written, "voices", ()):
        say(
            f"{output or 'the output'} holds the recorded voice of {' and '.join(voices)}, which "
            "anyone who gets it can hear: `no_recording` leaves it out"
        )
