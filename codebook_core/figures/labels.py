"""What pictures call their inputs and rows, and a track's labelled intervals."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from codebook_core.ear.settings import LOW_MATCH, describe_difference
from codebook_core.errors import InputError
from codebook_core.files.sources import Source
from codebook_core.files.trajectories import heard_spans
from codebook_core.speech.phones import ARPABET, NOISE, PAUSE, parse_phone, to_ipa
from codebook_core.trajectory import Trajectory, interval_span, is_from_text, labelled_runs

LABEL_COLUMNS = ("label", "ipa", "vowel", "phone", "name")
HEARD_TIER = "heard (estimate)"  # what every picture calls the phones that the ear heard
LONGEST = 40  # characters
GAP_COLUMNS = {"lips": [0], "tip": [1], "body": [2]}  # of the field `gaps`, by articulator
SAME_GAP, SAME_SHARE = 0.1, 0.25  # gaps within so many mm, plus this share, are equally narrow
LOUD_PART = 10.0  # dB below a label's loudest frame
# Ways of writing one phone, and marks that one transcriber uses and another does not.
SAME_PHONE = str.maketrans({"ɝ": "ɜ˞", "ɚ": "ə˞", "g": "ɡ"} | dict.fromkeys("ːˈˌ\u0361", ""))


class Label(NamedTuple):
    start: float
    end: float
    text: str
    is_low: bool = False  # whether its `match` is low
    is_estimate: bool = False  # from `heard`, and so no transcription
    heard: str = ""  # what was said instead, if it is a text's

    @property
    def shown(self) -> str:
        """The text in its box, as in k→t."""
        if not self.heard:
            return self.text
        return f"{self.text}→{self.heard}" if self.text else f"+{self.heard}"

    @property
    def caption(self) -> str:
        """The text above a head, as in "t for k"."""
        if self.heard:
            return describe_difference(self.text, self.heard)
        return self.text + ": low match" * self.is_low + " (estimate)" * self.is_estimate


def are_estimates(tier: Sequence[Label]) -> bool:
    """Whether a tier is of heard phones. It holds only those, or none."""
    return bool(tier) and tier[0].is_estimate


def shorten(text: str) -> str:
    """Make a text printable, and cut the middle out of a long one: names differ at their ends."""
    text = "".join(c if c.isprintable() else " " for c in text)
    return text if len(text) <= LONGEST else f"{text[: LONGEST // 2 - 1]}…{text[-LONGEST // 2 :]}"


def input_names(sources: Sequence[Source], given: Sequence[str]) -> list[str]:
    """A distinct name for each input. None has its folder, which often bears a person's name."""
    plain = ["first", "second"] if len(sources) > 1 else ["vocal tract"]
    rest = sources[len(given) :]
    for part in ("stem", "name"):
        names = [shorten(x) for x in (*given, *(getattr(source.path, part) for source in rest))]
        if len(set(names)) == len(names) and not any(source.piped for source in rest):
            return names
    return [*map(shorten, given), *plain[len(given) :]]


def row_names(trajectory: Trajectory, column: str | None) -> list[str]:
    """Each row's label. A track's keep their TextGrid's alphabet, in which users look them up."""
    for name in [column] if column else LABEL_COLUMNS:
        if (text := trajectory.text_column(name)) is not None:
            kinds, which = np.unique(text, return_inverse=True)
            shown = to_ipa(kinds.tolist())
            shown = [shorten(x) for x in (shown if trajectory.is_track else _from_arpabet(shown))]
            return [shown[n] for n in which]
    if column:
        known = ", ".join(trajectory.text) or "none"
        raise InputError(f"it has no column '{column}'; its text columns: {known}")
    return [""] * len(trajectory)


def _from_arpabet(labels: Sequence[str]) -> list[str]:
    """Turn labels into IPA if all are ARPAbet. Other codes use its pairs for other vowels."""
    ipa = {}
    for label in set(labels):
        if not label or is_pause(label):
            continue
        code = re.fullmatch(r"(AH0|ER0|[A-Z]+)[012]?", label.upper())
        if not code or code[1] not in ARPABET:
            return list(labels)
        ipa[label] = ARPABET[code[1]]
    is_sure = any(len(label) > 1 for label in ipa)  # single letters may be IPA already
    return [ipa.get(label, label) if is_sure else label for label in labels]


def pairing_keys(labels: Sequence[str]) -> list[str]:
    """A key for each label, which is the same for one phone however two inputs write it."""
    return [label.translate(SAME_PHONE) for label in _from_arpabet(labels)]


def track_tiers(
    trajectory: Trajectory, names: Sequence[str], column: str | None
) -> tuple[list[Label], list[Label]]:
    """A track's labels and words. Heard phones stand in if it has neither, or if asked for."""
    if (column or "").lower() != "heard":
        labels = _own_labels(trajectory, names)
        if (words := _own_words(trajectory, labels)) or labels:
            return labels, words
    heard = heard_spans(trajectory)
    return [Label(start, end, shorten(text), is_estimate=True) for start, end, text in heard], []


def peak_times(labels: Sequence[Label], fields: dict[str, np.ndarray]) -> list[float]:
    """The moment that shows each label best, in s.

    For a consonant it is the middle of its closest constriction, since a stop's label goes on past
    its release. For any other label it is the middle of its loud part.
    """
    time, peaks = fields["time"], []
    for label, key in zip(labels, pairing_keys([x.text for x in labels]), strict=True):
        rows = np.flatnonzero((label.start < time) & (time < label.end))
        # What was said is not known of a wrong sound for which no phone was heard.
        phone, any_gap = parse_phone(label.heard or key), [0, 1, 2] * bool(label.heard)
        if len(rows) and (own := GAP_COLUMNS.get(phone[0].articulator or "") if phone else any_gap):
            gaps = np.fmin.reduce(fields["gaps"][rows][:, own], axis=1, initial=1000)
            closest = rows[gaps <= (1 + SAME_SHARE) * gaps.min() + SAME_GAP]
            peaks.append(float(time[closest[len(closest) // 2]]))
        elif len(rows) and np.ptp(level := fields.get("loudness", 0 * time)[rows]) > LOUD_PART:
            peaks.append(float(np.median(time[rows[level > level.max() - LOUD_PART]])))
        else:
            peaks.append((max(label.start, time[0]) + min(label.end, time[-1])) / 2)
    return peaks


def is_pause(text: str) -> bool:
    return bool(PAUSE.fullmatch(text.lower()) or NOISE.fullmatch(text.lower()))


def _own_labels(trajectory: Trajectory, names: Sequence[str]) -> list[Label]:
    is_low = trajectory.fields.get("match", np.ones(len(trajectory))) < LOW_MATCH
    labels, is_text = [], is_from_text(trajectory)
    for run in labelled_runs(trajectory, "heard" if is_text else "label"):
        is_wrong = bool(is_low[run].mean() > 0.5)
        heard = shorten(trajectory.text["heard"][run[0]]) if is_text and is_wrong else ""
        labels.append(Label(*interval_span(trajectory, run), names[run[0]], is_wrong, heard=heard))
    return labels


def _own_words(trajectory: Trajectory, labels: Sequence[Label]) -> list[Label]:
    """The words that have frames in the track, or none if its labels are words already."""
    time, column = trajectory.fields["time"], trajectory.text_column("word")
    if (known := trajectory.metadata.intervals) is not None:
        own = known.take(np.setdiff1d(known.index_of(time), -1))
        spans = set(zip(own.word_start.tolist(), own.word_end.tolist(), own.word, strict=True))
    else:  # a table's words reach halfway to the next frame, as heard phones do
        as_heard = {} if column is None else {"heard": column}
        spans = set(heard_spans(Trajectory({"time": time}, as_heard)))
    words = sorted(Label(a, b, shorten(text)) for a, b, text in spans if b > a and text.strip())
    return [] if words == list(labels) else words
