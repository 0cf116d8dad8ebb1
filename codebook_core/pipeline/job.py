"""A job: the options of track, invert or tune_k, with the files that they name already read.

It is made once for a command, and shared by all its inputs.
"""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from codebook_core.arguments import as_source, memory_source, named_columns, opened
from codebook_core.ear.settings import encoder_of
from codebook_core.ear.weights import NotFetched, Weights, get_weights
from codebook_core.errors import InputError, OptionError, errors_naming
from codebook_core.files.fitted import read_best_k, to_ear, upgraded_readout
from codebook_core.files.hdf5 import read_hdf5
from codebook_core.files.sources import Given, Input, Source, is_path
from codebook_core.files.transcripts import AUDIO_FOLDERS, with_transcripts
from codebook_core.inversion.settings import InversionSettings, named_numbers
from codebook_core.options import InputOptions, InvertOptions, TrackOptions, TuneOptions
from codebook_core.pipeline.codebooks import CodebookChoice, choose_codebook
from codebook_core.pipeline.command import as_paths
from codebook_core.provenance import absolute, fingerprint
from codebook_core.results import Result
from codebook_core.speakers import Profiles, SpeakerProfile, pick_profile, to_profiles
from codebook_core.speech.espeak import find_language, languages
from codebook_core.speech.recording import Recording
from codebook_core.tract.parameters import LIMIT
from codebook_core.tract.speaker import REFERENCE

MAEDAS_OWN = {"reference": SpeakerProfile(REFERENCE)}

SHIPPED_EARS = {"default": "default.h5", "large": "large.h5"}

BY_FOLDER = "folder"  # as a `language`
# A code with any script and region. So my_data is not Burmese, nor id_001 Indonesian.
LOCALE = re.compile(r"[a-z]{2,3}(-(han[st]|latn|cyrl|arab))?(-([a-z]{2}|419))?")


@dataclass(frozen=True)
class EarChoice:
    """An ear's file, and the folder of its pretrained encoder, if that is not in the cache."""

    source: Source
    folder: str | None

    def weights(self) -> Weights:
        """Return the pretrained encoder's weights, downloading them if need be."""
        try:
            return get_weights(self.folder, encoder_of(self.layers()))
        except NotFetched as error:
            raise InputError(f"{error.cause}, or do without: `ear` none") from None

    def layers(self) -> list[np.ndarray]:
        """Return the arrays of the ear's readout."""
        return _layers(self.source, self.source.sha256)


def shipped_ear(name: str, folder: str | None) -> EarChoice:
    return EarChoice(Source(name, Path(__file__).parents[1] / "ear" / SHIPPED_EARS[name]), folder)


@lru_cache(4)
def _layers(source: Source, _digest: str) -> list[np.ndarray]:
    """Read an ear's file. The digest only keys the cache, since a file may be taught again."""
    with errors_naming(source.name):
        return upgraded_readout(to_ear(read_hdf5(source, "ear")))


@dataclass(frozen=True)
class Job:
    """All that is needed to process one input. It is small, so that any worker can be sent it."""

    command: str
    reading: InputOptions
    settings: dict[str, Any]  # all that decides a result, apart from the inputs and the code
    ear: EarChoice | None = None
    speakers: Profiles = field(default_factory=lambda: MAEDAS_OWN)  # empty if they are to be fitted
    codebook: CodebookChoice = CodebookChoice()
    inversion: InversionSettings = InversionSettings()
    terms: tuple[Any, ...] = ()
    folds: int = 0  # above 0 if k is to be cross-validated
    k_grid: tuple[float, ...] = ()

    @property
    def features(self) -> str:
        return self.reading.track.features

    @property
    def groups_are_speakers(self) -> bool:
        return bool(self.reading.tokens and self.reading.group_by)

    def with_textgrid(self, given: Given) -> Given:
        return self.with_labels([given])[0]

    def with_labels(self, inputs: list[Given]) -> list[Given]:
        """Return the inputs, each with its label file or transcript and any folder language."""
        labels = self.reading
        if labels.transcripts:
            inputs = with_transcripts(inputs)
        if labels.language == BY_FOLDER:
            inputs = list(map(_with_folder_language, inputs))
        if labels.transcripts or labels.text is not None:
            return inputs
        beside = bool(labels.tier or labels.labels or labels.phones)
        return [given.with_textgrid(labels.textgrid, beside=beside) for given in inputs]

    def known_speaker(self, given: Input, pooled: SpeakerProfile | None) -> SpeakerProfile | None:
        """Return an input's speaker if they need no fitting, and otherwise None.

        They come from the user's speaker file, or else are `pooled` from all that speaker's inputs.
        `pooled` also supplies a formant ceiling that the file lacks.
        """
        if not self.speakers or self.groups_are_speakers:
            return pooled
        names = (given.speaker,) if given.speaker else (given.name, given.folder)
        known = pick_profile(self.speakers, *names, Path(given.path).absolute().parent.name)
        return replace(known, ceiling=known.ceiling or (pooled.ceiling if pooled else None))


def _with_folder_language(given: Given) -> Given:
    """Give an input the language of the nearest folder that is named by a code.

    Only folders within the folder or path that the user named are considered.
    """
    if not given.places:
        raise OptionError("an input that is no file has no folder: give `language` a code")
    written = Path(given.path)
    first = next((x for x in reversed(written.parents) if x.name not in ("", "..")), written.parent)
    top = absolute(getattr(given, "found_in", None) or first)
    top = top.parent if top.name in AUDIO_FOLDERS else top  # fr/clips is part of fr
    for folder in (x for x in given.places[0].parents if x.is_relative_to(top)):
        code = folder.name.lower().replace("_", "-")
        if LOCALE.fullmatch(code) or code in languages():
            with suppress(OptionError):
                return replace(given, language=find_language(code).code)
    name = given.places[0].parent.name
    return replace(given, fault=f"its folder '{name}' is no language's code, such as fr or sv-SE")


@contextmanager
def open_job(options: TrackOptions) -> Iterator[Job]:
    """Yield the options' job. Any file that was piped in lasts as long as the `with` block."""
    with ExitStack() as stack:
        if isinstance(options, TuneOptions):
            yield _inversion_job(options, stack)
            return
        job = _tracking_job(options, options.features or "formants", options.ear, stack)
        if speakers := read_speakers(options.speaker):
            settings = job.settings | {"speaker": fingerprint(speakers)}
            job = replace(job, speakers=speakers, settings=settings)
        yield job


def _tracking_job(options: TrackOptions, features: str, ear: Any, stack: ExitStack) -> Job:
    """Make the part of a job that reads speech: its analysis, labels, text and ear."""
    reading, chosen = options.reading.changed(features=features), None
    if isinstance(ear, str) and ear in SHIPPED_EARS:
        chosen = shipped_ear(ear, options.ear_model)
    elif ear is not None and not (isinstance(ear, str) and ear == "none"):
        chosen = EarChoice(stack.enter_context(as_source(ear, "ear")), options.ear_model)
        chosen.layers()  # a bad file is refused before any work
    for name in reading.given("text", "transcripts"):
        if reading.language != BY_FOLDER:
            find_language(reading.language)  # an unknown one is refused before any work
        cause = f"`{name}` is aligned by the ear, which `ear` none and `priors` 0 leave out"
        options.refuse(not chosen, cause, name)
    # Provenance has the TextGrid among the inputs, and a track names its own ear.
    more = {"textgrid": None, "ear": None, "ear_sha256": chosen and chosen.source.sha256}
    return Job(options.command, reading, asdict(reading) | more | {"pool": options.pool}, chosen)


def _inversion_job(options: TuneOptions, stack: ExitStack) -> Job:
    """Make a job that also has a codebook, the cost's settings and any known speakers."""
    choice = choose_codebook(options, stack)
    # The paper's cost has no ear. Nor has tune_k: its predictions would leak the held-out frames.
    is_papers = options.inversion.priors == 0 or bool(choice.own_columns)
    has_ear = isinstance(options, InvertOptions) and not is_papers and not options.reading.tokens
    job = _tracking_job(options, choice.features, options.ear if has_ear else None, stack)
    inversion = options.inversion.changed(**_k_of(options, choice), fixed=_fixed(options, choice))
    speakers = MAEDAS_OWN if choice.own_columns else read_speakers(options.speaker)
    settings = job.settings | choice.describe() | asdict(inversion)
    # Not the speakers' names, which are not an output's to give away.
    settings["speaker"] = (
        "reference" if speakers is MAEDAS_OWN else fingerprint(speakers) if speakers else "auto"
    )
    settings["terms"] = [getattr(x, "__qualname__", type(x).__qualname__) for x in options.terms]
    job = replace(job, codebook=choice, inversion=inversion, speakers=speakers, terms=options.terms)
    if not options.tunes_k:
        return replace(job, settings=settings)
    tuning: dict[str, Any] = {"folds": options.folds, "k_grid": tuple(sorted(set(options.k_grid)))}
    return replace(job, settings=settings | tuning | {"k": "auto"}, **tuning)


def speech_inputs(job: Job, speech: Any, rate: float | None, time: Any = None) -> list[Any]:
    """Return the argument `speech` as a list of paths, or of one source in memory."""
    is_array = rate is None and isinstance(speech, np.ndarray | list | tuple)
    if time is not None and not is_array:
        raise OptionError("`time` is only for an array of features")
    if rate is None and (paths := as_paths(speech)) is not None:
        return paths
    if rate is not None:
        if is_path(speech) or isinstance(speech, Result):
            raise OptionError("`rate` is only for an array of samples")
        speech = Recording.from_array(speech, rate)
    match speech:
        case [np.ndarray() as samples, int() | float() | np.number() as own_rate]:
            speech = Recording.from_array(samples, float(own_rate))
        case _ if is_array:
            speech = _features_table(job, speech, time)
    return [memory_source(speech, "speech")]


def _features_table(job: Job, values: Any, time: Any) -> dict[str, Any]:
    """Name the columns of an array of formants or other features."""
    if time is None and not job.reading.tokens:
        or_else = ", or if it is features, its rows' `time` or `tokens`" * bool(job.codebook.digest)
        raise OptionError(f"`speech` needs its samples' `rate`{or_else}")
    least = 2 if job.features == "formants" else 0
    table = named_columns(values, job.codebook.feature_names, "speech", least=least)
    return table if time is None else {"time": time} | table


def read_speakers(speaker: Any) -> Profiles:
    """Return the speakers in a file, Maeda's own for 'reference', or none for 'auto'."""
    if isinstance(speaker, str) and speaker in ("auto", "reference"):
        return {} if speaker == "auto" else MAEDAS_OWN
    with opened(speaker, "speaker") as source:
        return to_profiles(read_hdf5(source, "speaker"))


def _k_of(options: TuneOptions, choice: CodebookChoice) -> dict[str, Any]:
    """Turn the option `k`, which is a number, auto or a file from tune_k, into settings."""
    if options.tunes_k:
        return {"k": None, "k_is_tuned": True}
    k: Any = getattr(options, "k", None)
    with suppress(TypeError, ValueError):
        return {} if k is None else {"k": float(k)}
    with opened(k, "k") as source:
        best = read_best_k(source, features=choice.features, order=options.inversion.order)
    return {"k": best, "k_is_tuned": True}


def _fixed(options: TuneOptions, choice: CodebookChoice) -> tuple[tuple[str, float], ...]:
    """Return the parameters that `fix` holds, with their values. A wrong one is refused."""
    fixed = dict(named_numbers("fix", options.fix or options.inversion.fixed))
    if fixed.keys() - set(choice.parameters):
        raise OptionError(f"`fix` needs names among {', '.join(choice.parameters)}")
    if not choice.source and not all(abs(value) <= LIMIT for value in fixed.values()):
        raise OptionError(f"`fix` needs values from {-LIMIT:g} to {LIMIT:g}")
    return tuple(sorted(fixed.items()))
