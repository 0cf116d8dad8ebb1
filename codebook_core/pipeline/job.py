"""The options of track, invert or tune_k, with the files they name read once for all inputs."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

import codebook_core.ear
from codebook_core.arguments import as_source, memory_source, named_columns, opened
from codebook_core.ear.settings import encoder_of
from codebook_core.ear.weights import Weights, get_weights
from codebook_core.errors import OptionError, errors_naming
from codebook_core.files.fitted import read_best_k, to_ear
from codebook_core.files.hdf5 import read_hdf5
from codebook_core.files.sources import Given, Input, Source, is_path
from codebook_core.files.transcript_lists import AUDIO_FOLDERS, with_transcripts
from codebook_core.files.upgrades import upgraded_readout
from codebook_core.inversion.settings import InversionSettings
from codebook_core.options import InputOptions, InvertOptions, TrackOptions, TuneOptions
from codebook_core.pipeline.codebooks import CodebookChoice, choose_codebook
from codebook_core.pipeline.command import as_paths
from codebook_core.provenance import absolute, fingerprint
from codebook_core.results import Result
from codebook_core.speakers import Profiles, SpeakerProfile, pick_profile, to_profiles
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
    """An ear, and where its pretrained model is."""

    source: Source
    folder: str | None

    def weights(self) -> Weights:
        return get_weights(self.folder, encoder_of(self.layers()))

    def layers(self) -> list[np.ndarray]:
        return _layers(self.source, self.source.sha256)


def shipped_ear(name: str, folder: str | None) -> EarChoice:
    path = Path(codebook_core.ear.__file__).with_name(SHIPPED_EARS[name])
    return EarChoice(Source(name, path), folder)


@lru_cache(4)
def _layers(source: Source, _digest: str) -> list[np.ndarray]:
    """The digest is only for the cache, since a file may be taught again under its old name."""
    with errors_naming(source.name):
        return upgraded_readout(to_ear(read_hdf5(source, "ear")))


@dataclass(frozen=True)
class Job:
    """Small, so that it can be handed to any worker."""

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
        """Each with its label file or its transcript, and with its folder's language if asked."""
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
        """From the user's file, or the input's pool, which also supplies a missing ceiling."""
        if not self.speakers or self.groups_are_speakers:
            return pooled
        names = (given.speaker,) if given.speaker else (given.name, given.folder)
        known = pick_profile(self.speakers, *names, Path(given.path).absolute().parent.name)
        return replace(known, ceiling=known.ceiling or (pooled.ceiling if pooled else None))


def _with_folder_language(given: Given) -> Given:
    """From the nearest folder that is a language, within the folder or the path that was named."""
    from codebook_core.speech.espeak import find_language, languages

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
    """Files that are piped in last as long as the block."""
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
    reading, chosen = options.reading.changed(features=features), None
    if isinstance(ear, str) and ear in SHIPPED_EARS:
        chosen = shipped_ear(ear, options.ear_model)
    elif ear is not None and not (isinstance(ear, str) and ear == "none"):
        chosen = EarChoice(stack.enter_context(as_source(ear, "ear")), options.ear_model)
        chosen.layers()  # a bad file is refused before any work
    for name in reading.given("text", "transcripts"):
        from codebook_core.speech.espeak import find_language

        if reading.language != BY_FOLDER:
            find_language(reading.language)  # an unknown one is refused before any work
        cause = f"`{name}` is aligned by the ear, which `ear` none and `priors` 0 leave out"
        options.refuse(not chosen, cause, name)
    # Provenance has the TextGrid among the inputs, and a track names its own ear.
    more = {"textgrid": None, "ear": None, "ear_sha256": chosen and chosen.source.sha256}
    return Job(options.command, reading, asdict(reading) | more | {"pool": options.pool}, chosen)


def _inversion_job(options: TuneOptions, stack: ExitStack) -> Job:
    choice, k = choose_codebook(options, stack), getattr(options, "k", "auto")
    is_tuned = isinstance(k, str) and k == "auto"
    # The paper's cost has no ear. Nor has tune_k: its predictions would leak the held-out frames.
    is_papers = options.inversion.priors == 0 or bool(choice.own_columns)
    has_ear = isinstance(options, InvertOptions) and not is_papers and not options.reading.tokens
    job = _tracking_job(options, choice.features, options.ear if has_ear else None, stack)
    inversion = options.inversion.changed(
        **_k_of(k, choice.features, options), fixed=_fixed(options, choice)
    )
    speakers = MAEDAS_OWN if choice.own_columns else read_speakers(options.speaker)
    settings = job.settings | choice.describe() | asdict(inversion)
    # Not the speakers' names, which are not an output's to give away.
    settings["speaker"] = (
        "reference" if speakers is MAEDAS_OWN else fingerprint(speakers) if speakers else "auto"
    )
    settings["terms"] = [getattr(x, "__qualname__", type(x).__qualname__) for x in options.terms]
    job = replace(job, codebook=choice, inversion=inversion, speakers=speakers, terms=options.terms)
    if not is_tuned:
        return replace(job, settings=settings)
    tuning: dict[str, Any] = {"folds": options.folds, "k_grid": tuple(sorted(set(options.k_grid)))}
    return replace(job, settings=settings | tuning | {"k": "auto"}, **tuning)


def speech_inputs(job: Job, speech: Any, rate: float | None, time: Any = None) -> list[Any]:
    """The argument `speech` as a list of paths, or of one source in memory."""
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
    if time is None and not job.reading.tokens:
        or_else = ", or if it is features, its rows' `time` or `tokens`" * bool(job.codebook.digest)
        raise OptionError(f"`speech` needs its samples' `rate`{or_else}")
    least = 2 if job.features == "formants" else 0
    table = named_columns(values, job.codebook.feature_names, "speech", least=least)
    return table if time is None else {"time": time} | table


def read_speakers(speaker: Any) -> Profiles:
    """Empty for 'auto', Maeda's own for 'reference', or those in a file."""
    if isinstance(speaker, str) and speaker in ("auto", "reference"):
        return {} if speaker == "auto" else MAEDAS_OWN
    with opened(speaker, "speaker") as source:
        return to_profiles(read_hdf5(source, "speaker"))


def _k_of(k: Any, features: str, options: TuneOptions) -> dict[str, Any]:
    if k is None or (isinstance(k, str) and k == "auto"):
        return {"k": None, "k_is_tuned": True} if k else {}
    with suppress(TypeError, ValueError):
        return {"k": float(k)}
    with opened(k, "k") as source:
        best = read_best_k(source, features=features, order=options.inversion.order)
    return {"k": best, "k_is_tuned": True}


def _fixed(options: TuneOptions, choice: CodebookChoice) -> tuple[tuple[str, float], ...]:
    try:
        fixed = {
            name: float(value)
            for name, value in dict(options.fix or options.inversion.fixed).items()
        }
    except (TypeError, ValueError):
        fixed = {"": 0}
    if fixed.keys() - set(choice.parameters):
        raise OptionError(
            f"`fix` needs a number for each name, among {', '.join(choice.parameters)}"
        )
    if not choice.source and not all(abs(value) <= LIMIT for value in fixed.values()):
        raise OptionError(f"`fix` needs values from {-LIMIT:g} to {LIMIT:g}")
    return tuple(sorted(fixed.items()))
