import signal
from contextlib import suppress
from typing import Any

import click

import codebook_core as vt
from codebook_cli import options as flags
from codebook_cli.reporting import on_ending_signals, say
from codebook_core.options import LiveOptions


@flags.command(LiveOptions())
def live(**options: Any) -> None:
    """Speak into a page, see your mouth, and practise words.

    The page's address is printed, and opened in a browser. It works on this computer only, and
    nothing is written to disk until you save from the page. Ctrl-C stops it.

    \b
    Example:
      vtcodebook live
      vtcodebook live --word-list lesson.txt --language fr
    """

    def announce(address: str) -> None:
        on_ending_signals(lambda *_: signal.default_int_handler(signal.SIGINT, None))
        click.echo(address)
        say("listening on this computer only; Ctrl-C stops it")

    with suppress(KeyboardInterrupt):
        vt.live(announce, **options)
