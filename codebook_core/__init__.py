"""Acoustic-to-articulatory inversion in Maeda's model. docs/python.md has a tour.

    import codebook_core as vt
    vt.invert("speech.wav").to_dataframe()

Each name is loaded on first use, so that importing is instant. __init__.pyi has their types.
"""

from importlib import import_module
from typing import Any

__version__ = "0.4.0"

_HOMES = {
    **{
        f"pipeline.{name}": (name,)
        for name in "track invert tune_k fit calibrate teach synth evaluate export plot".split()  # noqa: SIM905
    },
    "pipeline.live": ("live",),
    "pipeline.stream": ("stream", "Stream"),
    "pipeline.codebooks": ("build",),
    "pipeline.info": ("info", "read", "constants"),
    "pipeline.prepare": ("prepare", "example"),
    "results": (
        "Result",
        "Movement",
        "CodebookResult",
        "CrossValidationResult",
        "Ear",
        "Speakers",
        "Report",
    ),
    "corpus.plan": ("Corpus",),
    "codebook.model": ("ForwardModel",),
    "errors": ("InputError", "InputWarning", "watching"),
}
__all__ = [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
