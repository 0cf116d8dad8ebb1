"""Getting a codebook: by building one, from the user's cache of defaults, or from a file."""

import multiprocessing
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path

import codebook_core.codebook
from codebook_core.arguments import as_source
from codebook_core.codebook.building import build_polynomial_codebook
from codebook_core.codebook.kinds import Codebook, build_network_codebook, build_point_codebook
from codebook_core.codebook.model import ForwardModel
from codebook_core.codebook.settings import DEFAULT_POINTS
from codebook_core.errors import InputError, OptionError, errors_naming, report_progress, warn
from codebook_core.files.codebooks import read_codebook
from codebook_core.files.sources import Source, open_source
from codebook_core.options import CELL_OPTIONS, BuildOptions, TuneOptions
from codebook_core.pipeline.command import command, guarded_output
from codebook_core.provenance import Provenance
from codebook_core.results import CodebookResult
from codebook_core.storage import cache_folder, code_digest, one_at_a_time
from codebook_core.tract.parameters import PARAMETERS
from codebook_core.trajectory import FIELDS
from codebook_core.workers import Workers

SHIPPED = Path(codebook_core.codebook.__file__).with_name("default.h5")  # made by `make codebook`
NEEDS = {"refine": "polynomials", "dp": "points (build `points`)", "mlp": "networks (build `mlp`)"}
BUILT_BY = ("tract", "codebook", "kernels.py")  # the code that decides a codebook
_LOADED: dict[tuple[str, str, str], Codebook] = {}  # in this process


@command(BuildOptions)
def build(model: ForwardModel | None = None, *, options: BuildOptions) -> CodebookResult:
    """Build a codebook: a fast, piecewise polynomial stand-in for a forward model.

    With no option, this is the default codebook of Maeda's model.

    Parameters
    ----------
    model : ForwardModel, optional
        Your own model, in place of Maeda's. It brings its own range and features.
    {options}

    Returns
    -------
    CodebookResult
        Its `predict` maps shapes (n, 7), in standard deviations, to F1-F3 (n, 3) in Hz.

    Examples
    --------
    >>> book = vt.build(degree=2, max_cells=30)
    >>> book.predict(np.zeros((1, 7))).shape
    (1, 3)
    """
    for name in options.given("range") + options.cells.given("features", "min_area"):
        options.refuse(model is not None, f"`{name}` is for Maeda's model: `model` brings its own")
    settings = options.cells.changed(low=options.range[0], high=options.range[1])
    method = "dp" if options.points else "mlp" if options.mlp else "refine"
    unused: tuple[str, ...] = () if method == "refine" else CELL_OPTIONS
    unused += () if model is None else ("low", "high", "features", "min_area")
    used = {name: x for name, x in asdict(settings).items() if name not in unused}
    provenance = Provenance(options.command, used | {"points": options.points, "mlp": options.mlp})
    with (
        guarded_output(options, CodebookResult.formats, []) as save,
        Workers(options.jobs, options.scheduler) as workers,
    ):
        if options.points:
            book: Codebook = build_point_codebook(settings, options.points, model, options.jobs)
        elif options.mlp:
            book = build_network_codebook(settings, model, workers)
        else:
            progress = partial(report_progress, "building")
            book = build_polynomial_codebook(settings, model, workers=workers, progress=progress)
        return save(CodebookResult(book, provenance))


def default_codebook(
    method: str = "refine", features: str = "formants", *, jobs: int = 1
) -> Codebook:
    """Get the codebook that `invert` uses when it is given none.

    The polynomial one of formants comes with the package. Any other is built on first use and
    cached, and processes that want it at the same time wait for the first.

    Parameters
    ----------
    method : {'refine', 'dp', 'mlp'}
        The search that it is for, which needs polynomials, points or networks.
    features : {'formants', 'cepstrum'}
        What it predicts.
    jobs : int
        Cores to use, if it has to be built.

    Returns
    -------
    Codebook
    """
    if method not in NEEDS:
        raise OptionError(f"`method` must be one of {', '.join(NEEDS)}, not {method!r}")
    if (method, features) == ("refine", "formants"):
        return read_codebook(Source(SHIPPED.name, SHIPPED))
    path = cache_folder() / f"{method}-{features}-{code_digest(*BUILT_BY)}.h5"
    with one_at_a_time("build", path):
        with suppress(InputError), open_source(path) as source:
            return read_codebook(source)
        with suppress(OSError):
            path.unlink()  # it is damaged, if it is there at all
        # This only explains the wait: `build` reports its own progress.
        report_progress("building the default codebook, which is then cached", 1.0)
        points = DEFAULT_POINTS if method == "dp" else None
        built = build(features=features, points=points, mlp=method == "mlp", jobs=jobs)
        try:
            built.save(path)
        except InputError as error:
            warn(f"{error}; set VTCODEBOOK_CACHE to a folder that can keep the codebook")
    return built.value


@dataclass(frozen=True)
class CodebookChoice:
    """A small reference to a codebook, which workers can load, with the names of its columns."""

    method: str = "refine"
    features: str = "formants"
    digest: str = ""
    jobs: int = 1  # for building the default
    source: Source | None = None  # None for the default
    parameters: tuple[str, ...] = PARAMETERS
    feature_names: tuple[str, ...] = FIELDS["formants"].columns[:3]
    own_columns: dict[str, tuple[str, ...]] = field(default_factory=dict)  # of a user's model

    def load(self) -> Codebook:
        """The codebook itself, which each process reads or builds only once."""
        key = self.method, self.features, self.digest
        if key not in _LOADED and self.source:
            _LOADED[key] = read_codebook(self.source)
        elif key not in _LOADED:
            jobs = 1 if multiprocessing.parent_process() else self.jobs  # a worker starts no more
            _LOADED[key] = default_codebook(self.method, self.features, jobs=jobs)
        return _LOADED[key]

    def describe(self) -> dict[str, object]:
        """The settings that a result's provenance records of it."""
        name = self.source.name if self.source else "default"
        about = {"method": self.method, "features": self.features, "columns": self.own_columns}
        return about | {"codebook": name, "codebook_digest": self.digest}


def choose_codebook(options: TuneOptions, stack: ExitStack) -> CodebookChoice:
    """The codebook that the options name. `method` and `features` must agree with a file's own."""
    method, features = options.method, options.features
    if options.codebook is None:
        digest = code_digest(*BUILT_BY)
        return CodebookChoice(method or "refine", features or "formants", digest, options.jobs)
    source = stack.enter_context(as_source(options.codebook, "codebook"))
    with errors_naming(source.name):
        book = read_codebook(source)
        if method not in (None, book.method):
            raise InputError(
                f"`method` {method} needs a codebook of {NEEDS[method]}, "
                f"and this one has {NEEDS[book.method]}"
            )
        if features not in (None, book.features):
            raise InputError(f"this codebook's features are '{book.features}', not '{features}'")
    _LOADED[book.method, book.features, source.sha256] = book
    choice = CodebookChoice(book.method, book.features, source.sha256, source=source)
    if book.is_maeda:
        return choice
    names, predicted = tuple(book.parameters), tuple(book.feature_names)
    own = {"parameters": names, "parameter_sd": tuple(f"{x}_sd" for x in names)}
    if book.features == "formants":
        return replace(choice, parameters=names, own_columns=own)
    own |= {"predicted": predicted, "features_observed": tuple(f"{x}_observed" for x in predicted)}
    return replace(choice, parameters=names, feature_names=predicted, own_columns=own)
