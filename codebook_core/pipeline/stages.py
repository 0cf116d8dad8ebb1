"""What track, invert and tune-k do with one input, and with a pooled speaker's several."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from warnings import catch_warnings

import numpy as np

from codebook_core.errors import InputError, warn
from codebook_core.files.hdf5 import Record
from codebook_core.files.sources import RECORDING_FORMATS, Source, open_source
from codebook_core.files.speakers import Voice, pick_voice
from codebook_core.files.trajectories import Trajectory
from codebook_core.inversion.cross_validation import cross_validate, fold_speakers
from codebook_core.inversion.inverting import invert
from codebook_core.inversion.posing import check_observations
from codebook_core.inversion.settings import DEFAULT_K_GRID, InversionSettings
from codebook_core.inversion.speaker_fit import fit_speaker
from codebook_core.inversion.tuning import Tuning
from codebook_core.pipeline.codebooks import CodebookChoice
from codebook_core.pipeline.listening import (
    Listening,
    listen,
    shared_ceiling,
    speaker_of_tier,
    split_groups,
    to_observations,
)
from codebook_core.pipeline.plan import Item
from codebook_core.pipeline.records import fingerprint
from codebook_core.pipeline.synthesis import acoustics, anatomy, merge
from codebook_core.speech.observations import Observations
from codebook_core.speech.settings import TrackSettings
from codebook_core.tract.speaker import REFERENCE, Speaker

POOL_SAMPLE = 24  # inputs, evenly chosen, that a pooled speaker is fitted to


@dataclass(frozen=True)
class Stage:
    name: str  # "track", "invert" or "tune-k"
    listening: Listening = Listening()
    codebook: CodebookChoice = CodebookChoice()
    inversion: InversionSettings = InversionSettings()
    voices: dict[str, Voice] = field(default_factory=dict)  # none: fit them
    auto_k: bool = False
    folds: int = 5
    k_grid: tuple[float, ...] = DEFAULT_K_GRID

    @property
    def tunes_k(self) -> bool:
        return self.name == "tune-k" or self.auto_k

    @property
    def learns_speaker(self) -> bool:
        """Whether anything is left to learn from a speaker's inputs: a tract, or a ceiling."""
        return not self.voices or any(voice.ceiling is None for voice in self.voices.values())

    def settings(self) -> dict[str, object]:
        """All that decides a result, apart from the inputs and the code."""
        settings: dict[str, object] = asdict(self.listening)
        if self.name != "track":
            settings |= self.codebook.describe() | asdict(self.inversion)
            # Not the speakers' names, which are not this output's to give away.
            given = {name: asdict(voice) for name, voice in self.voices.items()}
            settings["speaker"] = fingerprint(given) if given else "auto"
            if list(self.voices) == ["reference"]:
                settings["speaker"] = given
        if self.tunes_k:
            settings |= {"k": "auto", "folds": self.folds, "k_grid": self.k_grid}
        return settings


@dataclass(frozen=True)
class Pooled:
    """What a speaker's inputs share."""

    voice: Voice
    fold_speakers: list[Speaker] | None = None


@dataclass(frozen=True)
class Result:
    trajectory: Trajectory
    voices: dict[str, Voice] = field(default_factory=dict)
    tuning: Tuning | None = None


def run_stage(
    stage: Stage,
    source: Source,
    item: Item,
    pooled: Pooled | None = None,
    *,
    before_inverting: Callable[[], None] = lambda: None,
) -> Result:
    listening, by_group = stage.listening, stage.listening.tokens and stage.listening.group_by
    voice = pooled.voice if pooled else None
    if stage.voices and not by_group:
        names = (item.speaker,) if item.speaker else (item.name, item.folder)
        voice = pick_voice(stage.voices, *names, Path(item.path).absolute().parent.name)
        voice = replace(voice, ceiling=voice.ceiling or (pooled.voice.ceiling if pooled else None))
    if stage.name == "track" and source.kind != "audio":
        raise InputError(f"a recording is needed: {RECORDING_FORMATS}")
    if source.kind != "audio" and listening.track != TrackSettings(listening.track.features):
        warn(
            f"{source.name}: it is not a recording, so --ceiling, --channel and the pitch range "
            "do nothing"
        )
    speech = listen(
        source, _with_ceiling(listening, voice.ceiling if voice else None), item.textgrid
    )
    record = speech.heard.record
    record = replace(record, settings=stage.settings() | record.settings)
    heard = replace(speech.heard, record=item.as_typed(record))
    if stage.name == "track":
        if not heard.fields["weight"].any():
            warn(f"{source.name}: no frame is voiced, so every weight is 0")
        rest = heard.take(np.flatnonzero(~speech.chosen))
        return Result(replace(speech.choose(heard), context=rest.fields if len(rest) else {}))
    if stage.name == "tune-k" and not speech.is_speakers:
        raise InputError("no label matches, so there is nothing to tune")

    groups, parts = _split(heard, stage)
    before_inverting()
    codebook, settings, tuning = stage.codebook.load(), stage.inversion, None
    if stage.tunes_k:
        given = [voice.speaker] * stage.folds if voice else None
        given = pooled.fold_speakers if pooled and not stage.voices else given
        tuning = cross_validate(
            list(parts.values()),
            codebook,
            settings,
            speakers=given,
            folds=stage.folds,
            k_grid=stage.k_grid,
        )
        if stage.name == "tune-k":
            return Result(heard, tuning=tuning)
        settings = replace(settings, k=tuning.k)

    if by_group:
        voices = {
            name: pick_voice(stage.voices, name) if stage.voices else Voice(fit_speaker([part]))
            for name, part in parts.items()
        }
        speakers = {name: one.speaker for name, one in voices.items()}
    else:
        ceiling = heard.record.settings.get("analysis", {}).get("speaker_ceiling_hz")
        voice = voice or Voice(speaker_of_tier(heard) or fit_speaker(list(parts.values())))
        voice = replace(voice, ceiling=ceiling or voice.ceiling)
        voices, speakers = {item.speaker or item.name: voice}, dict.fromkeys(parts, voice.speaker)
    result = _invert_groups(heard, groups, parts, speakers, stage, settings)
    _warn_of_unheard(source, result, groups, listening.tokens)
    return Result(speech.choose(result), voices if speech.is_speakers else {}, tuning)


def _warn_of_unheard(
    source: Source, result: Trajectory, groups: dict[str, np.ndarray], tokens: bool
) -> None:
    weight = result.fields["weight"]
    if tokens:
        unheard, of = len(set(result.fields["token_row"][weight == 0].tolist())), "tokens"
    else:
        unheard, of = sum(not weight[rows].any() for rows in groups.values()), "tracks"
    if unheard:
        warn(
            f"{source.name}: {unheard} of its {of} have no formants that this speaker could make; "
            "their weight is 0, and their shapes mean little"
        )


def _invert_groups(
    heard: Trajectory,
    groups: dict[str, np.ndarray],
    parts: dict[str, Observations],
    speakers: dict[str, Speaker],
    stage: Stage,
    settings: InversionSettings,
) -> Trajectory:
    results = []
    for name, rows in groups.items():
        found = invert(parts[name], stage.codebook.load(), settings, speaker=speakers[name])
        fields = {
            "token_row": rows[found.rows] + 1,
            "solution": np.arange(len(found.rows)) - np.searchsorted(found.rows, found.rows) + 1,
            "shapes": found.shapes,
            "shape_sd": found.shape_sd.astype(np.float32),
            "weight": found.weight,
            "misfit": found.misfit.astype(np.float32),
        }
        fields |= acoustics(found.shapes, found.speaker) | anatomy(found.shapes, found.speaker)
        results.append((fields["token_row"], fields))
    fields = merge(results)
    if not fields["weight"].any():
        raise InputError("no frame has formants that a mouth could make: are they F1-F3, in Hz?")
    if settings.solutions > 1:
        heard = heard.take(fields["token_row"] - 1)
    else:
        del fields["solution"]
    if not stage.listening.tokens:
        del fields["token_row"]
    return replace(
        heard.plus(fields),
        record=Record("", heard.record.settings | {"k": found.k}, heard.record.inputs),
    )


def pool_speaker(stage: Stage, items: Sequence[Item]) -> Pooled:
    """One ceiling and one anatomy for a speaker's inputs. Bad ones will fail in their turn."""
    sample = [
        items[i] for i in np.unique(np.linspace(0, len(items) - 1, POOL_SAMPLE).round().astype(int))
    ]
    ceiling = stage.listening.track.ceiling
    if ceiling is None and stage.listening.track.features == "formants":
        ceiling = shared_ceiling(
            [(Path(item.path), item.textgrid) for item in sample], stage.listening
        )
    if stage.name == "track" or stage.voices:
        return Pooled(Voice(REFERENCE, ceiling))
    listening = _with_ceiling(stage.listening, ceiling)
    tracks: list[Observations] = []
    for item in sample:
        # Each input's errors and warnings are reported in its own turn.
        with (
            suppress(InputError),
            catch_warnings(action="ignore"),
            open_source(item.path) as source,
        ):
            if (speech := listen(source, listening, item.textgrid)).is_speakers:
                tracks += _split(speech.heard, stage)[1].values()
    if tracks:
        return Pooled(
            Voice(fit_speaker(tracks), ceiling),
            fold_speakers(tracks, stage.folds) if stage.tunes_k else None,
        )
    rest = [item for item in items if item not in sample]
    return pool_speaker(stage, rest) if rest else Pooled(Voice(REFERENCE))


def _split(
    heard: Trajectory, stage: Stage
) -> tuple[dict[str, np.ndarray], dict[str, Observations]]:
    """Check an input, and give each of its groups' rows and observations."""
    whole = to_observations(heard, tokens=stage.listening.tokens)
    check_observations(whole, stage.codebook.features)
    groups = split_groups(heard, stage.listening)
    return groups, {name: whole.take(rows) for name, rows in groups.items()}


def _with_ceiling(listening: Listening, ceiling: float | None) -> Listening:
    """A ceiling that the user gave wins over the speaker's."""
    return replace(
        listening, track=replace(listening.track, ceiling=listening.track.ceiling or ceiling)
    )
