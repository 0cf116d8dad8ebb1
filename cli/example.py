from pathlib import Path

import click

from codebook_cli.options import binary_output, common, option
from codebook_cli.reporting import say


@click.command("example")
@option("-o", "--output", metavar="OUT.wav", show_default="standard output", help="The recording.")
@option("--textgrid", metavar="OUT", help="Also write its words and phones as a TextGrid.")
@common()
def command(output: str | None, textgrid: str | None) -> None:
    """Have Praat's synthesiser speak a sentence to try things on.

    The sentence is "Why were you away a year, Roy?", at 16,000 Hz. No mouth made it, so it shows
    how the commands work, and not how accurate they are.

    \b
    Example:
      vtcodebook example -o roy.wav --textgrid roy.TextGrid
    """
    from codebook_core.files.audio import write_wav
    from codebook_core.files.praat import write_textgrid
    from codebook_core.files.writing import output_format, refuse_overwriting
    from codebook_core.speech.example import RATE, SENTENCE, speak_example

    output = binary_output(output)
    output_format(output, ["wav"])
    refuse_overwriting([output, textgrid], [])
    say(f'Praat\'s synthesiser speaks "{SENTENCE}"; it is not a real recording')
    samples, grid = speak_example()
    write_wav(output, samples, RATE)
    if textgrid:
        write_textgrid(Path(textgrid), grid)
