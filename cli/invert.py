from typing import Any

import codebook_core as vt
from codebook_cli import options as flags
from codebook_cli.reporting import report_run
from codebook_core.options import InvertOptions


@flags.command("invert", InvertOptions())
@flags.speech
def command(inputs: tuple[str, ...], output: str | None, **options: Any) -> None:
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
