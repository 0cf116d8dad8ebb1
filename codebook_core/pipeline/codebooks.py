"""Build any kind of codebook, and keep the default ones in the user's cache."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

from filelock import FileLock

import codebook_core
from codebook_core.cache import cache_folder
from codebook_core.codebook.building import build_polynomial_codebook
from codebook_core.codebook.kinds import METHODS, Codebook
from codebook_core.codebook.networks import build_network_codebook
from codebook_core.codebook.points import build_point_codebook
from codebook_core.codebook.settings import DEFAULT_POINTS, BuildSettings
from codebook_core.errors import InputError, naming, warn
from codebook_core.files.codebooks import read_codebook, write_codebook
from codebook_core.files.hdf5 import Record
from codebook_core.files.sources import Source, open_source
from codebook_core.workers import Workers

LONGEST_WAIT = 900  # s for another process's build, before starting our own
Progress = Callable[[float], None]


def build_codebook(
    method: str,
    settings: BuildSettings,
    *,
    points: int = DEFAULT_POINTS,
    workers: Workers | None = None,
    progress: Progress = lambda share: None,
) -> Codebook:
    """The kind of codebook that an inversion method searches."""
    workers = workers or Workers()
    if method == "dp":
        return build_point_codebook(settings, points, jobs=workers.jobs)
    if method == "mlp":
        return build_network_codebook(settings, workers=workers)
    return build_polynomial_codebook(settings, workers=workers, progress=progress)


@cache
def code_digest(*packages: str) -> str:
    """Changes whenever the code or the figures in these packages do; by default, in any."""
    root, digest = Path(codebook_core.__file__).parent, hashlib.sha256()
    for path in sorted(root.rglob("*")):
        wanted = not packages or path.stem in ("bark", "kernels") or path.parent.name in packages
        if path.suffix in (".py", ".json") and wanted:
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def default_codebook(
    method: str = "refine",
    features: str = "formants",
    *,
    workers: Workers | None = None,
    progress: Progress = lambda share: None,
) -> Codebook:
    """From the cache, where it is built once even if many processes want it at the same time."""
    path = cache_folder() / f"{method}-{features}-{code_digest('tract', 'codebook')}.h5"
    if codebook := _cached(path):
        return codebook
    with _one_at_a_time(path):
        if codebook := _cached(path):
            return codebook
        settings = BuildSettings(features=features)
        progress(0.0)
        codebook = build_codebook(method, settings, workers=workers, progress=progress)
        try:
            write_codebook(
                path, codebook, Record("the default, built on first use", asdict(settings))
            )
        except InputError as error:
            message = f"{error}; set VTCODEBOOK_CACHE to a folder that can keep the codebook"
            warn(message)
    return codebook


def _cached(path: Path) -> Codebook | None:
    with suppress(InputError), open_source(path) as source:  # missing or damaged: build it again
        return read_codebook(source)
    return None


@contextmanager
def _one_at_a_time(path: Path) -> Iterator[None]:
    with ExitStack() as stack:
        # With no lock to be had, builds may repeat, but each is still renamed into place whole.
        with suppress(OSError):
            stack.enter_context(FileLock(f"{path}.lock", LONGEST_WAIT, fallback_to_soft=False))
        yield


@dataclass(frozen=True)
class CodebookChoice:
    """Names a codebook in a few bytes, so that it can be handed to any worker."""

    method: str = "refine"
    features: str = "formants"
    source: Source | None = None  # None for the default
    digest: str = ""

    @classmethod
    def make(
        cls, source: Source | None, method: str | None, features: str | None
    ) -> "CodebookChoice":
        """A file's kind and features decide; options that contradict them are refused."""
        if source is None:
            return cls(
                method or "refine", features or "formants", None, code_digest("tract", "codebook")
            )
        with naming(source.name):
            codebook = read_codebook(source)
        choice = cls(METHODS[type(codebook)], codebook.features, source, source.sha256)
        if method not in (None, choice.method):
            needs = {
                "refine": "polynomials",
                "dp": "points (build --points)",
                "mlp": "networks (build --mlp)",
            }
            raise InputError(
                f"--method {method} needs a codebook of {needs[method]}, "
                f"and this one has {needs[choice.method]}",
                source.name,
            )
        if features not in (None, choice.features):
            raise InputError(
                f"this codebook's features are '{choice.features}', not '{features}'", source.name
            )
        _LOADED[choice] = codebook
        return choice

    def load(
        self, workers: Workers | None = None, progress: Progress = lambda share: None
    ) -> Codebook:
        if self not in _LOADED:
            _LOADED[self] = (
                read_codebook(self.source)
                if self.source
                else default_codebook(
                    self.method, self.features, workers=workers, progress=progress
                )
            )
        return _LOADED[self]

    def describe(self) -> dict[str, object]:
        name = self.source.name if self.source else "default"
        return {
            "method": self.method,
            "features": self.features,
            "codebook": name,
            "codebook_digest": self.digest,
        }


_LOADED: dict[CodebookChoice, Codebook] = {}  # in this process
