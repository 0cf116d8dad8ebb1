"""A text in the pipeline: aligned with a recording as its labels, or said with no recording."""

from dataclasses import replace

import numpy as np

from codebook_core.ear.alignment import align
from codebook_core.ear.placing import Sound
from codebook_core.ear.settings import LEFT_OUT
from codebook_core.errors import InputError, errors_naming, warn
from codebook_core.files.textgrids import Tier, annotate
from codebook_core.inversion.inverting import invert
from codebook_core.inversion.speaker_fit import SIZE_BY_PITCH
from codebook_core.options import InputOptions
from codebook_core.pipeline.codebooks import default_codebook
from codebook_core.pipeline.differences import is_other_word
from codebook_core.pipeline.labels import Labels, PhoneTier, with_words
from codebook_core.speech.by_rule import observations_by_rule
from codebook_core.speech.intervals import Annotation, Intervals
from codebook_core.speech.observations import FRAME
from codebook_core.speech.phones import Transcription
from codebook_core.speech.prosody import WORDS_PER_MINUTE, timed_phones
from codebook_core.speech.text import phone_of, pronounce
from codebook_core.synthesis import refuse_long_sound
from codebook_core.tract.speaker import Speaker
from codebook_core.trajectory import TEXT_TIER, Trajectory

SILENCE = 0.2  # s before the first word and after the last


def aligned(
    track: Trajectory, labels: Labels, options: InputOptions, name: str
) -> tuple[Trajectory, Labels]:
    """Align the text in `labels` with a track's posteriors. `name` is the input's, for messages.

    Returns the track with the columns `heard` and `match`, and the labels with the text's phones
    and words as their tiers.
    """
    if not {"ear", "loudness"} <= track.fields.keys() or not track.is_track:
        raise InputError(
            "a text is aligned by the ear, so it needs a recording or a file from track"
        )
    if "ear_phones" not in track.fields:
        raise InputError(
            "a text needs an ear that knows phones: track the recording again, and teach any "
            "`ear` of your own again"
        )
    assert labels.pronunciation
    time, text = track.fields["time"], labels.pronunciation
    found = align(text, Sound.of(track.fields["ear_phones"]), time)
    source = f"the transcript {labels.described[0]['name']}" if labels.described else "`text`"
    if not found:
        raise InputError(
            f"it does not match {source}: do they belong together, and is `language` right?"
        )
    if is_other_word(found.match[found.phones.labels != ""]):
        warn(f"{name}: it sounds like another word than {source}, and is shown as it was heard")
    # The mouth follows what was heard. Where the text has nothing, the ear alone decides.
    followed = np.where((found.phones.labels == "") | (found.heard == LEFT_OUT), "", found.heard)
    transcription = Transcription("ipa", list(map(phone_of, followed.tolist())), [])
    interval = found.phones.index_of(time)
    track = track.plus({"match": found.match[interval].astype(np.float32)})
    return replace(track, text=track.text | {"heard": found.heard[interval]}), replace(
        labels,
        tier=found.phones,
        annotation=_annotation(found.phones, found.words, options.labels),
        chooses_frames=bool(options.labels),
        spoken=found.phones,
        phones=PhoneTier(TEXT_TIER, found.phones, transcription, found.words),
    )


def _annotation(phones: Intervals, words: Intervals, pattern: str | None = None) -> Annotation:
    """Annotate the phones with their words and neighbours, as from a TextGrid of two tiers."""

    def tier(name: str, own: Intervals) -> Tier:
        spans = list(zip(own.starts, own.ends, own.labels.tolist(), strict=True))
        return Tier(name, own.starts[0], own.ends[-1], spans)

    tiers = [tier("phones", phones), tier("words", words)]
    return annotate(tiers, tiers[0], phones, pattern, "words")


def say(text: str, language: str | None, words_per_minute: float, speaker: Speaker) -> Trajectory:
    """Return the movement that says a text.

    Each phone's duration, pitch, formants and gestures are set by rule. Those are then inverted, as
    a recording's would be.
    """
    with errors_naming("`text`"):
        pronunciation = pronounce(text, language)
    labels, words, seconds, pitches = map(np.array, zip(*timed_phones(pronunciation), strict=True))
    # Each phone has a whole number of frames, and at least one.
    counts = np.rint(seconds * WORDS_PER_MINUTE / words_per_minute / FRAME).clip(labels != "")
    refuse_long_sound(FRAME * counts.sum())
    index = np.where(labels != "", np.arange(len(labels)), -1).repeat(counts.astype(int))
    index = np.pad(index, round(SILENCE / FRAME), constant_values=-1)
    time = FRAME * np.arange(len(index))
    tier = Intervals.of_runs(time, index, labels.tolist())
    known = np.isfinite(pitches)
    middles = SILENCE + FRAME * (counts.cumsum() - counts / 2)
    pitch = np.interp(time, middles[known], pitches[known])
    pitch *= speaker.size ** (1 / SIZE_BY_PITCH)
    said = observations_by_rule(
        tier, [phone_of(x) for x in tier.labels.tolist()], pitch, speaker.size
    )
    found = invert(said, default_codebook(), speaker=speaker)
    voice = {name: said.evidence[name] for name in ("pitch", "loudness", "voicing")}
    fields = {name: getattr(found, name) for name in ("shapes", "additions", "velum")}
    word_tier = Intervals.of_runs(time, np.append(words, -1)[index], pronunciation.words)
    track, annotation = Trajectory({"time": time} | fields | voice), _annotation(tier, word_tier)
    return with_words(track.with_labels(tier, annotation), word_tier)
