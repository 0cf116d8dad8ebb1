"""Each kind of codebook by the inversion method that searches it, and how to build any."""

from collections.abc import Callable

from codebook_core.codebook.building import build_polynomial_codebook
from codebook_core.codebook.kinds.base import Codebook
from codebook_core.codebook.kinds.hypercuboids import PolynomialCodebook
from codebook_core.codebook.kinds.networks import NetworkCodebook, build_network_codebook
from codebook_core.codebook.kinds.points import PointCodebook, build_point_codebook
from codebook_core.codebook.model import ForwardModel
from codebook_core.codebook.settings import DEFAULT_POINTS, BuildSettings
from codebook_core.errors import OptionError
from codebook_core.workers import Workers

KINDS: dict[str, type[Codebook]] = {
    kind.method: kind for kind in (PolynomialCodebook, PointCodebook, NetworkCodebook)
}


def build_codebook(
    method: str,
    settings: BuildSettings,
    *,
    model: ForwardModel | None = None,
    points: int = DEFAULT_POINTS,
    workers: Workers | None = None,
    progress: Callable[[float], None] = lambda share: None,
) -> Codebook:
    """A `model` brings its own range, features and allowed region, in place of the settings'."""
    if method not in KINDS:
        raise OptionError(f"`method` must be one of {', '.join(KINDS)}, not {method!r}")
    if method == "dp":
        return build_point_codebook(settings, points, model, jobs=workers.jobs if workers else 1)
    if method == "mlp":
        return build_network_codebook(settings, model, workers=workers)
    return build_polynomial_codebook(settings, model, workers=workers, progress=progress)
