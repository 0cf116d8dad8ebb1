from typing import Any

import click

from codebook_cli.stage_options import corpus_options, input_options, output_options


@click.command("track")
@output_options
@input_options
@corpus_options
def command(**options: Any) -> None:
    """Measure formants or cepstra in recordings.

    Every 10 ms frame gets F1-F3 in Hz from Praat, or a cepstrum, with a weight from 0 to 1, its
    pitch and its loudness. Later stages can then be rerun without the audio. INPUT is a
    recording, in any usual audio or video format, or a folder of them.

    \b
    Example:
      vtcodebook track speech.wav -o speech.track.h5
    """
    from codebook_cli.running import write_trajectories

    write_trajectories("track", options)
