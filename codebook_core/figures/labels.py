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
SAME_GAP = 0.1  # mm: gaps that differ by less are equally narrow
# Ways of writing one phone, and marks that one transcriber uses and another does not.
SAME_PHONE = str.maketrans({"ɝ": "ɜ˞", "ɚ": "ə˞", "g": "ɡ"} | dict.fromkeys("ːˈˌ\u0361", ""))


class Label(NamedTuple):
    start: float
    end: float
    text: str
    is_low: bool = False  # in its `match`
    is_estimate: bool = False  # from `heard`, and so no transcription
    heard: str = ""  # what was said instead, if it is a text's

    @property
    def shown(self) -> str:
        """In a tier."""
        if not self.heard:
            return self.text
        return f"{self.text}→{self.heard}" if self.text else f"+{self.heard}"

    @property
    def caption(self) -> str:
        if self.heard:
            return describe_difference(self.text, self.heard)
        return self.text + ": low match" * self.is_low + " (estimate)" * self.is_estimate


def are_estimates(tier: Sequence[Label]) -> bool:
    """A tier holds only estimates, or none."""
    return bool(tier) and tier[0].is_estimate


def shorten(text: str) -> str:
    text = "".join(c if c.isprintable() else " " for c in text)
    return text if len(text) <= LONGEST else text[: LONGEST - 1] + "…"


def input_names(sources: Sequence[Source], given: Sequence[str]) -> list[str]:
    """Distinct, and never with their folders, which often bear people's names."""
    plain = ["first", "second"] if len(sources) > 1 else ["vocal tract"]
    for part in ("stem", "name"):
        own = [getattr(source.path, part) for source in sources]
        names = _shortened_apart([*given, *own[len(given) :]])
        if len(set(names)) == len(names) and not any(x.piped for x in sources[len(given) :]):
            return names
    return _shortened_apart([*given, *plain[len(given) :]])


def _shortened_apart(names: list[str]) -> list[str]:
    """Long names lose the middle of what they share."""
    differs = [one != other for one, other in zip(names[0], names[-1], strict=False)]
    shared, kept = [*differs, True].index(True), LONGEST // 5
    if len(names) > 1 and max(map(len, names)) > LONGEST and shared > 2 * kept:
        names = [f"{name[:kept]}…{name[shared - kept :]}" for name in names]
    return [shorten(name) for name in names]


def row_names(trajectory: Trajectory, column: str | None) -> list[str]:
    """A track's stay in its TextGrid's alphabet, in which users will look them up."""
    for name in [column] if column else LABEL_COLUMNS:
        if (text := trajectory.text_column(name)) is not None:
            kinds, which = np.unique(text, return_inverse=True)
            shown = to_ipa(kinds.tolist())
            shown = [shorten(x) for x in (shown if trajectory.is_track else _from_arpabet(shown))]
            return [shown[n] for n in which]
    if column:
        raise InputError(
            f"it has no column '{column}'; its text columns: {', '.join(trajectory.text) or 'none'}"
        )
    return [""] * len(trajectory)


def _from_arpabet(labels: Sequence[str]) -> list[str]:
    """As IPA, only if all are ARPAbet: other codes use some of its pairs for other vowels."""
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
    """Equal for the labels of one phone in two inputs."""
    return [label.translate(SAME_PHONE) for label in _from_arpabet(labels)]


def track_tiers(
    trajectory: Trajectory, names: Sequence[str], column: str | None
) -> tuple[list[Label], list[Label]]:
    """Its labels and words. The phones that were heard stand in if it has neither, or if asked."""
    if (column or "").lower() != "heard":
        labels = _own_labels(trajectory, names)
        if (words := _own_words(trajectory, labels)) or labels:
            return labels, words
    heard = heard_spans(trajectory)
    return [Label(start, end, shorten(text), is_estimate=True) for start, end, text in heard], []


def peak_times(labels: Sequence[Label], fields: dict[str, np.ndarray]) -> list[float]:
    """The moment that shows each label best, in s.

    For a consonant it is the middle of its closest constriction, since a stop's label goes on past
    its release. For any other label it is the middle.
    """
    time, peaks = fields["time"], []
    for label, key in zip(labels, pairing_keys([x.text for x in labels]), strict=True):
        rows = np.flatnonzero((label.start < time) & (time < label.end))
        # What was said is not known of a wrong sound for which no phone was heard.
        phone, any_gap = parse_phone(label.heard or key), [0, 1, 2] * bool(label.heard)
        if len(rows) and (own := GAP_COLUMNS.get(phone[0].articulator or "") if phone else any_gap):
            gaps = np.fmin.reduce(fields["gaps"][rows][:, own], axis=1, initial=1000)
            closest = rows[gaps <= gaps.min() + SAME_GAP]
            peaks.append(float(time[closest[len(closest) // 2]]))
        else:
            peaks.append((max(label.start, time[0]) + min(label.end, time[-1])) / 2)
    return peaks


def is_pause(text: str) -> bool:
    return bool(PAUSE.fullmatch(text.lower()) or NOISE.fullmatch(text.lower()))


def _own_labels(trajectory: Trajectory, names: Sequence[str]) -> list[Label]:
    is_low = trajectory.fields.get("match", np.ones(len(trajectory))) < LOW_MATCH
    labels, is_text = [], is_from_text(trajectory)
    for run in labelled_runs(trajectory, "heard" if is_text else "label"):
        label = Label(*interval_span(trajectory, run), names[run[0]], is_low[run].mean() > 0.5)
        heard = shorten(trajectory.text["heard"][run[0]]) if is_text and label.is_low else ""
        labels.append(label._replace(is_low=bool(label.is_low), heard=heard))
    return labels


def _own_words(trajectory: Trajectory, labels: Sequence[Label]) -> list[Label]:
    """Those of the frames that it has, unless its labels are words already."""
    time, column = trajectory.fields["time"], trajectory.text_column("word")
    if (known := trajectory.metadata.intervals) is not None:
        own = known.take(np.setdiff1d(known.index_of(time), -1))
        spans = set(zip(own.word_start.tolist(), own.word_end.tolist(), own.word, strict=True))
    elif column is not None:  # a table's words reach halfway to the next frame
        edges = np.concatenate([time[:1], (time[1:] + time[:-1]) / 2, time[-1:]]).tolist()
        runs = labelled_runs(Trajectory({"time": time}, {"label": column}))
        spans = {(edges[run[0]], edges[run[-1] + 1], column[run[0]]) for run in runs}
    else:
        return []
    words = sorted(Label(a, b, shorten(text)) for a, b, text in spans if b > a and text.strip())
    return [] if words == list(labels) else words
