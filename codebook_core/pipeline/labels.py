"""Read an input's TextGrid or text: which frames are wanted, who says them, and their phones."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from hashlib import sha256
from typing import Any
from warnings import catch_warnings

import numpy as np

from codebook_core.ear.placing import Sound
from codebook_core.ear.settings import EAR_GESTURES, PHONE_CLASSES
from codebook_core.errors import InputError, errors_naming, warn
from codebook_core.files.audio import clock_mismatch, open_recording
from codebook_core.files.label_files import TIMIT_SUFFIXES, LabelledRecording, central_phones
from codebook_core.files.origins import with_table_provenance
from codebook_core.files.sources import Input, Source, open_source
from codebook_core.files.table_contents import read_observations
from codebook_core.files.textgrids import Tier, choose_tier, labelled_tier, read_tiers, to_intervals
from codebook_core.files.transcripts import read_transcript, without_speakers
from codebook_core.options import InputOptions
from codebook_core.speech.decoding import confidence_in
from codebook_core.speech.gesture_timing import time_gestures, time_vowels
from codebook_core.speech.intervals import TEXT, Annotation, Intervals, text_at
from codebook_core.speech.observations import LONGEST_ROW_STEP, usual_step
from codebook_core.speech.phones import Transcription, list_labels, read_phones, shared_alphabet
from codebook_core.speech.text import Pronunciation, pronounce
from codebook_core.trajectory import Trajectory

OVERRUN = 0.25  # s by which labels may outlast their recording without a warning

SHORTEST_STEP = 1e-5  # s


@dataclass(frozen=True)
class PhoneTier:
    """A tier whose labels guide the movement, with each label read as a phone."""

    name: str
    intervals: Intervals
    transcription: Transcription
    words: Intervals | None = None  # only if the phones come from a text
    file: str = ""  # that it was read from


@dataclass(frozen=True)
class Labels:
    """What an input's TextGrid or text says. With neither, every field has its default."""

    described: list[dict[str, Any]] = field(default_factory=list)  # the TextGrid, for provenance
    tier: Intervals | None = None  # which labels the frames
    annotation: Annotation | None = None  # its chosen intervals, with their words and neighbours
    chooses_frames: bool = False  # False for a tier that was given only for `phones`
    spoken: Intervals | None = None  # the speaker's own intervals, if the tier chooses and has any
    phones: PhoneTier | None = None
    pronunciation: Pronunciation | None = None  # a text, which gives the tiers once it is aligned
    language: str | None = None  # the text's, if its folder named it

    @property
    def has_speaker(self) -> bool:
        """False if a tier chooses the frames, and none of its intervals is this speaker's."""
        return not self.chooses_frames or bool(self.spoken)

    def check_duration(self, source: Source, duration: float) -> None:
        """Warn if the TextGrid does not fit a recording that lasts so many seconds."""
        if not self.tier:
            return
        labelled = self.spoken if self.chooses_frames else self.tier.matching(None)
        if cause := clock_mismatch(source, duration, float(self.tier.ends[-1])):
            warn(cause)
        elif labelled and labelled.ends[-1] > duration + OVERRUN:
            warn(
                f"{source.name}: it lasts {duration:.2f} s, and the TextGrid's labels go on to "
                f"{labelled.ends[-1]:.2f} s: do they belong together?"
            )


def read_labels(given: Input, source: Source, options: InputOptions) -> Labels:
    """Read the label file or the text of an input, which is open as `source`."""
    if options.text is not None or options.transcripts:
        return _read_text(given, options)
    if not given.textgrid:
        return Labels()
    recording = _labelled_recording(given, source, options)
    with open_source(given.textgrid) as grid:
        tiers, named = read_tiers(grid, recording), _phone_tier_name(options)
        phones = _read_phone_tier(tiers, named, grid.name, options) if options.phones else None
        tier, annotation = labelled_tier(
            tiers, options.tier or named, options.labels, options.words, grid.name
        )
        is_spoken = np.isin(tier.numbers, tier.matching(options.labels).numbers)
        if not options.labels_are_speakers:
            is_spoken |= np.strings.strip(tier.labels) != ""
        chooses = bool(options.tier or options.labels or not options.phones)
        spoken = tier.take(is_spoken) if chooses and is_spoken.any() else None
        return Labels([grid.describe()], tier, annotation, chooses, spoken, phones)


def _read_text(given: Input, options: InputOptions) -> Labels:
    """Pronounce the text: that of the option `text`, a transcript, or a corpus's list."""
    if given.fault:
        raise InputError(given.fault, given.path)
    if not given.textgrid:
        text, name, described = without_speakers(options.text or ""), "`text`", []
    elif given.line is None:
        with open_source(given.textgrid) as file:
            text, name, described = read_transcript(file), file.name, [file.describe()]
    else:  # a result tells nothing of the list's other lines
        text, name, own = given.line, f"{given.path}: in {given.textgrid}", given.line.encode()
        about = {"name": str(given.textgrid), "bytes": len(own), "sha256": sha256(own).hexdigest()}
        described = [about]
    with errors_naming(name):
        said = pronounce(text, given.language or options.language)
    return Labels(described, pronunciation=said, language=given.language)


def _labelled_recording(given: Input, source: Source, options: InputOptions) -> LabelledRecording:
    """Describe the recording to a label file's reader, which may need its length or rate.

    The input is read an extra time only for the kinds of label file that do.
    """
    suffix = given.textgrid.suffix.lower() if given.textgrid else ""
    # Any fault of the input's is reported when it is analysed.
    with catch_warnings(action="ignore"), suppress(InputError):
        if source.kind != "audio" and suffix != ".textgrid":
            track = read_observations(source.with_columns(options.table.column))
            return LabelledRecording.of_track(given, with_table_provenance(track, source))
        if suffix in TIMIT_SUFFIXES:
            with open_recording(source) as sound:
                return LabelledRecording(given.places, sound.duration, sound.rate)
    return LabelledRecording(given.places)


def _phone_tier_name(options: InputOptions) -> str | None:
    return None if options.phones == "auto" else options.phones


def corpus_alphabet(inputs: Iterable[Input], options: InputOptions) -> str | None:
    """Choose one alphabet for all the inputs' phone labels, or None if there is none.

    Bad files are passed over here, and reported when their own input is run.
    """

    def labels() -> Iterator[list[str]]:
        for given in inputs:
            if not (path := given.textgrid) or not path.is_file():  # a pipe is read only once
                continue
            found = []
            with catch_warnings(action="ignore"), suppress(InputError), open_source(path) as grid:
                tiers = read_tiers(grid, LabelledRecording(given.places))
                found = choose_tier(tiers, _phone_tier_name(options), grid.name).intervals or []
            yield central_phones([label for _, _, label in sorted(found)])

    return shared_alphabet(labels())


def _read_phone_tier(
    tiers: list[Tier], wanted: str | None, file: str, options: InputOptions
) -> PhoneTier:
    tier = choose_tier(tiers, wanted, file, "phones")
    intervals = to_intervals(tier, file)
    try:
        transcription = read_phones(central_phones(intervals.labels.tolist()), options.alphabet)
    except InputError as error:
        raise InputError(f"tier {tier.name!r}: {error.cause}") from None
    if transcription.unknown:
        warn(
            f"{file}: these labels are no phones in {transcription.alphabet}, and guide "
            f"nothing: {list_labels(transcription.unknown, most=40)}"
        )
    return PhoneTier(tier.name, intervals, transcription, file=file)


def with_gestures(track: Trajectory, phones: PhoneTier, options: InputOptions) -> Trajectory:
    """Add each frame's gestures and vowel targets, timed from a tier of phones.

    If the table has several tracks, they must be parts of one recording.
    """
    time, tier = track.need("time", "a TextGrid").astype(float), phones.intervals
    groups = checked_groups(track, options).values()
    tier.matching(None).containing(time)  # refuses a tier that misses every frame
    order = np.concatenate(sorted(groups, key=lambda rows: time[rows[0]]))
    if (np.diff(time[order]) < 0).any():
        raise InputError(
            f"its tracks in '{options.group_by}' overlap in time, so one tier cannot label them "
            "all: with `phones`, give each recording a table and a TextGrid of its own"
        )
    loudness = track.fields["loudness"][order].astype(float) if "loudness" in track.fields else None
    said = phones.transcription.phones
    fields = {
        "gestures": time_gestures(tier, said, time[order], loudness)[order.argsort()],
        "vowel_targets": time_vowels(tier, said, time[order])[order.argsort()],
    }
    if phones.words:
        track, posteriors = with_words(track, phones.words), track.fields["ear"][:, EAR_GESTURES]
        fields["consonant_confidence"] = confidence_in(fields["gestures"], posteriors)
    else:  # whatever it has of these was for other phones
        track = track.only(track.fields.keys() - {"match", "consonant_confidence"})
        track = _with_matches(track, phones, order) if "ear_phones" in track.fields else track
    about = {"tier": phones.name, "alphabet": phones.transcription.alphabet}
    return track.plus(fields).with_settings(phone_labels=about)


def _with_matches(track: Trajectory, phones: PhoneTier, order: np.ndarray) -> Trajectory:
    """Add each label's `match`, and `heard` from the sound alone. `order` sorts the rows."""
    from codebook_core.ear.alignment import tier_matches  # loads scipy.optimize

    time, tier = track.fields["time"], phones.intervals
    sound = Sound.of(track.fields["ear_phones"][order])
    matches, is_other_speech = tier_matches(tier, phones.transcription.phones, sound, time[order])
    if is_other_speech:
        raise InputError(
            f"it does not match the tier {phones.name!r} of {phones.file}: do they belong "
            "together, and is `alphabet` right? With `ear` none, labels are followed unchecked"
        )
    heard = np.array(PHONE_CLASSES, TEXT)[sound.heard[order.argsort()]]
    match = np.append(matches, np.nan)[tier.index_of(time)].astype(np.float32)
    return replace(track, text=track.text | {"heard": heard}).plus({"match": match})


def with_words(track: Trajectory, words: Intervals) -> Trajectory:
    """Add the column `word`, which is empty between words."""
    column = text_at(words.labels, words.index_of(track.fields["time"]))
    return replace(track, text=track.text | {"word": column})


def checked_groups(trajectory: Trajectory, options: InputOptions) -> dict[str, np.ndarray]:
    """Return the rows of each track, or of each speaker's tokens, by their `group_by` name.

    A track whose time does not rise in steps of a plausible size is refused.
    """
    if options.group_by and trajectory.text_column(options.group_by) is None:
        others = ", ".join(trajectory.text) or "none"
        raise InputError(
            f"it has no column '{options.group_by}' to group by; its other columns: {others}"
        )
    groups = trajectory.groups(options.group_by)
    for rows in () if options.tokens else groups.values():
        _check_time(trajectory.fields["time"][rows], rows)
    return groups


def _check_time(time: np.ndarray, rows: np.ndarray) -> None:
    if np.isnan(time).any():
        raise InputError(f"row {rows[np.isnan(time).argmax()] + 1} has no time")
    steps = np.diff(time)
    if (steps < SHORTEST_STEP).any():
        at = int((steps < SHORTEST_STEP).argmax()) + 1
        raise InputError(
            f"time restarts or repeats at row {rows[at] + 1} "
            f"({time[at - 1]:.13g} s, then {time[at]:.13g} s): "
            "split the tracks with `group_by`, or pass `tokens` if each row is one vowel"
        )
    if len(steps) > 1 and np.percentile(steps, 10) > LONGEST_ROW_STEP:
        raise InputError(
            f"its rows are about {usual_step(time):g} s apart: name the column time_ms if it is in "
            "milliseconds, or pass `tokens` if each row is one vowel"
        )
