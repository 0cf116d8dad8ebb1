from typing import Any

import codebook_core as vt
from codebook_cli import options as flags
from codebook_core.options import BuildOptions


@flags.command("build", BuildOptions())
def command(output: str | None, **options: Any) -> None:
    """Build a codebook: a fast stand-in for the simulation.

    With no option, this builds the default codebook, of which a copy comes with the package.

    \b
    Example:
      vtcodebook build -o codebook.h5
      vtcodebook build --range 0 3 --degree 2 --max-cells 40 -o small.h5
    """
    vt.build(output=output or "-", **options)
