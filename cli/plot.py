from typing import Any

import click

import codebook_core as vt
from codebook_cli import options as flags
from codebook_cli.reporting import report_voices
from codebook_core.options import PlotOptions


@flags.command("plot", PlotOptions())
@click.argument("file")
@click.argument("second", required=False)
def command(file: str, second: str | None, output: str | None, **options: Any) -> None:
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
    report_voices(output, vt.plot(file, second, output=output or "-", **options))
