"""A lesson of `live`: find each attempt at a word, judge it, and set it beside its target."""

import io
from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import groupby
from typing import Any, cast

import numpy as np

from codebook_core.arguments import memory_source
from codebook_core.ear.advice import advice
from codebook_core.ear.settings import DOUBTFUL_MATCH, LEFT_OUT
from codebook_core.errors import InputError
from codebook_core.figures.alignment import Warp
from codebook_core.figures.inputs import PlotInput, stretches
from codebook_core.figures.labels import peak_times, row_names, track_tiers
from codebook_core.figures.page import make_page
from codebook_core.files.audio import write_wav
from codebook_core.files.sources import MemorySource
from codebook_core.files.table_cells import write_table
from codebook_core.options import PlotOptions
from codebook_core.pipeline.differences import differences
from codebook_core.pipeline.invert import invert
from codebook_core.pipeline.synth import synth
from codebook_core.results import Movement, Speakers
from codebook_core.sensors.formats import resampled
from codebook_core.speakers import SpeakerProfile
from codebook_core.speech.intervals import TEXT
from codebook_core.speech.recording import Recording
from codebook_core.tract.speaker import Speaker

Message = dict[str, Any]

LONGEST_TEXT, MOST_WORDS, MOST_ATTEMPTS = 200, 1000, 500  # characters, in a list, and in a lesson
# In s: the silence that ends a word and a phrase, the most that an attempt lasts, and its margins.
WORD_END, PHRASE_END, LONGEST_ATTEMPT, MARGIN = 0.35, 0.8, 15.0, 0.3
FEWEST_VOICED, FEWEST_HEARD = 5, 25  # frames: with fewer of both, it was only a noise
SURE_MATCH = 1 - DOUBTFUL_MATCH  # below it, that a phone was right is doubtful too
SIZE_STEP = 0.025  # of a target's tract scales, so that most attempts can share one target
COLUMNS = ("attempt", "text", "language", "heard", "kind", "difference", "match", "advice")


class AttemptFinder:
    """Finds where each stretch of speech in a stream starts and ends."""

    def __init__(self) -> None:
        self.times: list[float] = []  # of the frames of speech in the one that is going on
        self.voiced = 0

    def spans(self, frames: Movement, pause: float) -> list[tuple[float, float]]:
        """The start and end in s, with margins, of each stretch that a `pause` has just ended."""
        found, fields = [], frames.value.fields
        for time, weight, heard in zip(
            fields["time"], fields["weight"], frames["heard"], strict=True
        ):
            if heard:
                self.times.append(time)
                self.voiced += weight > 0
            if self.times and (
                time > self.times[-1] + pause or time > self.times[0] + LONGEST_ATTEMPT
            ):
                found += self.end(time)
        return found

    def end(self, now: float) -> list[tuple[float, float]]:
        """End the stretch that is going on. The list is empty if there is none, or only a noise."""
        times, is_speech = self.times, self.voiced >= FEWEST_VOICED
        self.times, self.voiced = [], 0
        if is_speech or len(times) >= FEWEST_HEARD:
            return [(times[0] - MARGIN, min(times[-1] + MARGIN, now))]
        return []


@dataclass(frozen=True)
class Utterance:
    """An attempt, or a target. One that was made by rule has no `sound`."""

    name: str
    text: str
    language: str
    movement: Movement
    sound: Recording | None = None
    verdicts: tuple[Message, ...] = ()
    is_target: bool = False  # whether the teacher said it

    def to_plot(self) -> PlotInput:
        audio = memory_source(self.sound, "speech") if self.sound else None
        source = MemorySource(self.name, value=None, content="hdf5", to_bytes=bytes)
        return PlotInput(self.name, source, self.movement.value, audio, "audio", "")

    def summary(self) -> Message:
        """What the page lists: the phones that were heard, the doubtful ones, and the verdicts."""
        phones, heard, last_word = self.movement["heard"], "", ""
        words = self.movement.value.text.get("word", [""] * len(phones))
        for (word, phone), _ in groupby(zip(words, phones, strict=True)):
            heard += " " * (word not in ("", last_word)) + phone.replace(LEFT_OUT, "")
            last_word = word or last_word
        about = {"name": self.name, "text": self.text, "language": self.language}
        about["heard"] = " ".join(heard.split())
        is_unsure = self.movement.value.fields.get("match", np.ones(len(phones))) < SURE_MATCH
        about["unsure"] = ", ".join(dict.fromkeys(phones[is_unsure]))
        return about | {"verdicts": self.verdicts, "isTarget": self.is_target}

    def table_rows(self) -> list[list[str]]:
        """The COLUMNS for each difference, or one row if there was none."""
        about = [self.name, self.text, self.language, self.summary()["heard"]]
        keys = ("kind", "text", "match", "advice")
        return [[*about, *(str(x.get(key, "")) for key in keys)] for x in self.verdicts or [{}]]


class Lesson:
    """The attempts so far. They are held in memory only, and are numbered from 0."""

    def __init__(self, ear_model: str | None) -> None:
        self.ear_model, self.attempts = ear_model, list[Utterance]()
        self.voices: dict[tuple[str, str], int] = {}  # the attempt that is the target of a text
        self.awaited: tuple[str, str] | None = None  # the text that the teacher is about to say
        self.rows: list[list[str]] = []  # of the lesson's table

    def choose_target(self, text: str, language: str, choice: str | None) -> None:
        """`choice` is "by rule", the teacher's "next attempt", or None to leave it as it is."""
        if choice:
            self.voices.pop((text, language), None)
        self.awaited = (text, language) if choice == "next attempt" else None

    def target(self, text: str, language: str, tract: Speaker) -> Utterance:
        """The teacher's own voice if there is one, or else by rule, in a mouth of this size."""
        if len(text) > LONGEST_TEXT:
            raise InputError(f"a text may have up to {LONGEST_TEXT} characters")
        if (text, language) in self.voices:
            return replace(self.attempts[self.voices[text, language]], name="Target")
        size = np.round(np.array([tract.pharynx, tract.mouth]) / SIZE_STEP) * SIZE_STEP
        return Utterance("Target", text, language, _by_rule(text, language, *size.tolist()))

    def judge(self, sound: Recording, text: str, language: str) -> int:
        """Invert an attempt as a whole, and give its number."""
        if (number := len(self.attempts)) >= MOST_ATTEMPTS:
            raise InputError(f"a lesson holds {MOST_ATTEMPTS} attempts: save it, and start another")
        inverted = cast(Callable[..., Movement], partial(invert, sound, ear_model=self.ear_model))
        try:
            movement = inverted(text=text, language=language)
            verdicts = tuple(map(_verdict, differences(movement.value)))
        except InputError:
            try:
                movement = inverted()
            except InputError:  # so it was not the text's fault
                raise InputError(
                    "That was only a noise or a whisper, and does not count."
                ) from None
            unlike = {"kind": "other word", "text": f"something other than '{text}'", "match": 0}
            verdicts = (_verdict(unlike),)
        is_target = self.awaited == (text, language)
        name = f"{'Teacher' if is_target else 'Attempt'} {number + 1}"
        self.attempts.append(Utterance(name, text, language, movement, sound, verdicts, is_target))
        self.rows += self.attempts[-1].table_rows()
        if is_target:
            self.voices[text, language], self.awaited = number, None
        return number

    def beside_target(self, number: int, *, has_voice: bool = True) -> str:
        one = self.attempts[number]
        if one.is_target:
            return page(one, has_voice=has_voice)
        target = self.target(one.text, one.language, one.movement.speakers[""].speaker)
        return page(target, one, has_voice=has_voice)

    def files(self, number: int) -> Message:
        """An attempt's files and the lesson's table, which the page keeps if the server stops."""
        one, wav, hdf5, table = self.attempts[number], io.BytesIO(), io.BytesIO(), io.BytesIO()
        assert one.sound
        write_wav(wav, one.sound.read(0, one.sound.samples).clip(-1, 1), round(one.sound.rate))
        one.movement.save(hdf5)
        write_table(table, [dict(zip(COLUMNS, np.array(self.rows, TEXT).T, strict=True))])
        saved = {"wav": wav, "h5": hdf5, "table": table}
        encoded = {name: b64encode(x.getvalue()).decode() for name, x in saved.items()}
        return encoded | {"silentPage": self.beside_target(number, has_voice=False)}


@lru_cache(16)
def _by_rule(text: str, language: str, pharynx: float, mouth: float) -> Movement:
    speaker = Speakers({"learner": SpeakerProfile(Speaker(pharynx, mouth))})
    return synth(text=text, language=language, speaker=speaker)


def _verdict(difference: Message) -> Message:
    """A difference in plain words, with what to do about it."""
    kind, is_doubtful = difference["kind"], difference["match"] > DOUBTFUL_MATCH
    said, moves = difference["text"].removesuffix(" (doubtful)"), ["listen to the target again"]
    if kind == "added":
        moves = [f"leave out the {difference['heard']}"]
    elif kind in ("replaced", "left out"):
        moves = advice(difference["written"], difference["heard"].replace(LEFT_OUT, "")) or moves
    wording = f"Not sure, but perhaps {said}" if is_doubtful else f"Heard: {said}"
    about = {"kind": kind, "match": difference["match"], "isDoubtful": is_doubtful}
    return about | {"text": wording, "advice": "; ".join(moves)}


def page(*shown: Utterance, has_voice: bool = True) -> str:
    """The viewer's page for one utterance, or for two at the moment when they differ most."""
    options = PlotOptions(title=" and ".join(dict.fromkeys(x.text for x in shown)))
    inputs, warps = stretches([x.to_plot() for x in shown], options)
    opens_at = most_different(shown[0], shown[1], next(iter(warps.values()))) if warps else None
    return make_page(inputs, warps, replace(options, no_recording=not has_voice), opens_at).html


def most_different(first: Utterance, second: Utterance, warp: Warp) -> float:
    """When the two mouths differ most, in s on the first's clock.

    Only the `peak_times` of the second's phones are compared, and only the wrong ones if any are.
    """

    def in_common_head(one: Utterance, time: np.ndarray) -> np.ndarray:
        fields = one.movement.value.fields
        flesh = fields["flesh_points"] / fields["speaker"][:, 1:]
        return resampled(fields["time"], flesh, time)

    track = second.movement.value
    phones, _ = track_tiers(track, row_names(track, None), None)
    shown = [x for x in phones if x.is_low] or phones
    theirs = np.array(peak_times(shown, track.fields) or track.fields["time"])
    time = warp.to_first(theirs)
    distance = np.linalg.norm(in_common_head(first, time) - in_common_head(second, theirs), axis=1)
    return float(time[np.nan_to_num(distance).argmax()])
