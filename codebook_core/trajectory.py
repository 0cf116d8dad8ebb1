"""Trajectories: rows of frames or tokens, with the names, units and limits of their columns."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from codebook_core.ear.settings import EAR_COLUMNS, EAR_FIELDS, PHONE_CLASSES
from codebook_core.errors import InputError, inconsistent
from codebook_core.provenance import Provenance, trail_to
from codebook_core.speech.gestures import GESTURES
from codebook_core.speech.intervals import TEXT, Annotation, Intervals, format_times
from codebook_core.speech.observations import FRAME, longest_step
from codebook_core.tract.parameters import (
    ADDITION_LIMITS,
    ADDITIONS,
    FLESH_COORDINATES,
    LIMIT,
    PARAMETERS,
)
from codebook_core.tract.scales import hz_to_bark
from codebook_core.tract.speaker import SCALE_LIMITS, Speaker

SD = "Maeda's standard deviations"

# Fields that labels, the ear or a calibration predict. A table of shapes leaves them out.
PREDICTIONS = ("gestures", "vowel_targets", *EAR_FIELDS, "sensors_heard")
# Fields that come from the input, which every later stage keeps.
MEASURED = (
    "time",
    "observed",
    "weight",
    "pitch",
    "loudness",
    "sibilance",
    "voicing",
    "match",
    "consonant_confidence",
    *PREDICTIONS,
    "cepstrum_observed",
    "cepstrum_band",
)
_ADDITION_LOWS, _ADDITION_HIGHS = np.transpose(list(ADDITION_LIMITS.values()))
# Limits of the fields that later stages compute with, and whether a value may be missing.
# A limit is one number, or one for each column.
BOUNDS: dict[str, tuple[Any, Any, bool]] = {
    "time": (-1e10, 1e10, True),
    "shapes": (-LIMIT, LIMIT, False),
    "additions": (_ADDITION_LOWS, _ADDITION_HIGHS, False),
    "velum": (0, 1, False),
    "voicing": (0, 1, False),
    "match": (0, 1, True),
    "consonant_confidence": (0, 1, True),
    "gestures": (0, 1, True),
    "ear": (-100, 100, False),
    "vowel_targets": (-10, 10, True),
    "ear_flesh": (-1000, 1000, False),
    "ear_phones": (0, 1, False),
    "ear_size": (0.01, 100, False),
    "sensors_heard": (-1000, 1000, False),
    "observed": (30, 20_000, True),
    "weight": (0, 1, False),
    "sibilance": (0, 1, False),
    "speaker": (*SCALE_LIMITS, False),
    "pitch": (0, 5000, True),
    "loudness": (-300, 200, True),
    "cepstrum_observed": (-1000, 1000, True),
    "cepstrum_band": (1000, 50_000, False),
}
# Provenance that every later stage passes on.
INHERITED_SETTINGS = ("analysis", "ear", "phone_labels", "speaker_of_tier")
# Columns that come from a TextGrid or the ear. They are text, wherever they were read from.
INTERVAL_COLUMNS = ("interval", "interval_start", "interval_end")
LABEL_COLUMNS = ("label", "word", "heard", *INTERVAL_COLUMNS)
TEXT_TIER = "aligned text"  # what provenance calls the phones of a text
CLOSE_FIT = 0.3  # Bark
Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class Field:
    """One dataset of a trajectory file, which is one or more columns of a table."""

    units: str
    columns: tuple[str, ...] = ()  # none: a single column that has the field's name
    widths: tuple[int, ...] = ()  # how many of the columns it may have, if not all
    in_tables: bool = True
    is_own: bool = False  # of a user's own model, whose metadata names its columns


def _numbered(pattern: str, count: int) -> tuple[str, ...]:
    return tuple(pattern.format(n + 1) for n in range(count))


# Diacritics in headers are ignored on reading, so a nasal vowel gets a prefix and no tilde.
_PHONE_NAMES = ("pause", *("nasal_" * (len(x) > 1) + x[0] for x in PHONE_CLASSES[1:]))
FIELDS = {
    "time": Field("s"),
    "token_row": Field("row of the input, from 1"),
    "solution": Field("rank, from 1"),
    "shapes": Field(SD, PARAMETERS),
    "additions": Field("about 3 mm of movement, from 0 at rest", ADDITIONS),
    "velum": Field("0 shut to 1 open"),
    "voicing": Field("0 to 1"),
    "consonant_confidence": Field("0 to 1"),
    "match": Field("0 to 1"),
    "parameters": Field("the model's own", is_own=True),
    "formants": Field("Hz", _numbered("F{}", 4), (3, 4)),
    "bandwidths": Field("Hz", _numbered("B{}", 4), (3, 4)),
    "observed": Field("Hz", _numbered("F{}_observed", 3)),
    "predicted": Field("the model's own", is_own=True),
    "features_observed": Field("the model's own", is_own=True),
    "weight": Field("0 to 1"),
    "misfit": Field("Bark, cepstral units, or from sensors mm"),
    "shape_sd": Field(SD, tuple(f"{name}_sd" for name in PARAMETERS)),
    "shape_measured": Field("1 if a sensor sees it", tuple(f"{x}_measured" for x in PARAMETERS)),
    "parameter_sd": Field("the model's own", is_own=True),
    "length": Field("cm"),
    "min_area": Field("cm²"),
    "constriction_place": Field("cm from the glottis"),
    "constriction_area": Field("cm²"),
    "gaps": Field("mm", ("lip_aperture", "tongue_tip_gap", "tongue_body_gap")),
    "places": Field("mm back from the upper incisors", ("tongue_tip_place", "tongue_body_place")),
    "flesh_points": Field("mm", FLESH_COORDINATES),
    "flesh_margins": Field(
        "mm either way, for 90%", tuple(f"{name}_margin" for name in FLESH_COORDINATES)
    ),
    "speaker": Field("times the reference speaker's", ("pharynx_scale", "mouth_scale")),
    "pitch": Field("Hz"),
    "loudness": Field("dB against full scale"),
    "sibilance": Field("0 to 1"),
    "gestures": Field("0 to 1", tuple(f"gesture_{name}" for name in GESTURES)),
    "vowel_targets": Field(
        "SDs from the mean", tuple(f"target_{name}" for name in FLESH_COORDINATES)
    ),
    "ear": Field(f"{SD}, then 0 to 1", tuple(f"ear_{name}" for name in EAR_COLUMNS)),
    "ear_flesh": Field("mm", tuple(f"ear_{name}" for name in FLESH_COORDINATES)),
    "ear_phones": Field("0 to 1", tuple(f"ear_phone_{x}" for x in _PHONE_NAMES)),
    "ear_size": Field("times the reference speaker's"),
    "sensors_heard": Field("mm", tuple(f"heard_{name}" for name in FLESH_COORDINATES)),
    "cepstrum": Field("cepstral units", _numbered("cepstrum_{}", 12)),
    "cepstrum_observed": Field("nepers", _numbered("cepstrum_{}_observed", 48), (12, 48)),
    "cepstrum_band": Field("Hz"),
    "areas": Field("cm²", _numbered("area_{}", 29), in_tables=False),
    "section_lengths": Field("cm", _numbered("section_length_{}", 29), in_tables=False),
}


@dataclass(frozen=True)
class RecordingFile:
    """The recording that a trajectory's frames were measured in, so that it can be found again."""

    name: str = ""
    bytes: int = 0
    sha256: str = ""
    duration_s: float | None = None
    trail: str = ""  # see provenance.py

    @property
    def is_file(self) -> bool:
        """Whether it was a file, and not a pipe or an array, which is named `like_this`."""
        return self.name not in ("", "standard input") and not self.name.startswith("`")


@dataclass(frozen=True)
class Metadata:
    """What later stages need to know of a trajectory. A file keeps it among its settings."""

    recording: RecordingFile = RecordingFile()
    channel: int | None = None  # of the recording, from 1
    ceiling: float | None = None  # Hz: the formant ceiling
    ear: str | None = None  # the checksum of the ear that made its predictions
    calibration: str | None = None  # the checksum of the calibration that made `sensors_heard`
    intervals: Annotation | None = None
    label_pattern: str | None = None  # which chose its rows
    tier_speaker: Speaker | None = None  # fitted to frames that a track of format 1 did not keep
    # A sensors.placement.Placement as it is stored, if flesh points are on some sensors' axes.
    placement: dict[str, Any] | None = None
    sensors_end: float | None = None  # s: of the sensors that it was fitted to
    group_by: str | None = None  # the column that names each row's track or speaker
    own_columns: dict[str, Sequence[str]] = field(default_factory=dict)  # of a user's model

    @classmethod
    def stored_in(cls, provenance: Provenance) -> "Metadata":
        """Read the metadata from a file's settings."""
        get = provenance.settings.get
        try:
            about, analysis = get("recording") or {}, get("analysis") or {}
            if "name" in about and "trail" not in about:  # an older file has whole paths
                about = about | {"trail": trail_to(about.get("path") or about["name"])}
            scales = get("speaker_of_tier")
            return cls(
                RecordingFile(**{x: about[x] for x in vars(RecordingFile()) if x in about}),
                analysis.get("channel"),
                analysis.get("speaker_ceiling_hz"),
                (get("ear") or {}).get("sha256"),
                get("calibration"),
                get("intervals") and Annotation.from_settings(get("intervals", {})),
                get("labels"),
                Speaker(*np.clip(scales, *SCALE_LIMITS).tolist()) if scales else None,
                get("placement"),
                next((x.get("end_s") for x in provenance.inputs), None),
                get("group_by"),
                dict(get("columns", {})),
            )
        except (AttributeError, KeyError, TypeError, ValueError):
            raise inconsistent("its record of its recording or intervals is malformed") from None

    def to_settings(self) -> dict[str, Any]:
        """The settings that store it, apart from those that the command records anyway."""
        settings = {
            "recording": asdict(self.recording) if self.recording.name else None,
            "calibration": self.calibration,
            "intervals": None if self.intervals is None else self.intervals.to_settings(),
            "placement": self.placement,
            "group_by": self.group_by,
            "columns": self.own_columns or None,
        }
        return {name: value for name, value in settings.items() if value is not None}


@dataclass(frozen=True)
class Trajectory:
    """Rows of frames or of tokens, with all that is known of them."""

    fields: dict[str, np.ndarray]  # by the names in FIELDS: (rows,) or (rows, columns)
    text: dict[str, np.ndarray] = field(default_factory=dict)  # labels, and carried columns
    provenance: Provenance = field(default_factory=Provenance)
    # A track's frames that were not chosen. They still shape the movement, and values near them.
    context: dict[str, np.ndarray] = field(default_factory=dict)
    metadata: Metadata = Metadata()

    def __len__(self) -> int:
        return len(next(iter(self.fields.values())))

    def take(self, rows: np.ndarray | slice) -> "Trajectory":
        """These rows, without the context."""
        fields, text = (
            {name: x[rows] for name, x in part.items()} for part in (self.fields, self.text)
        )
        return replace(self, fields=fields, text=text, context={})

    def keeping(self, kept: np.ndarray, is_near: np.ndarray | bool = True) -> "Trajectory":
        """Only the rows marked in `kept`. A track's other rows join its context, if `is_near`."""
        rest = self.take(np.flatnonzero(~kept & is_near)).fields
        context = {n: np.concatenate([x, self.context.get(n, x[:0])]) for n, x in rest.items()}
        has_context = self.is_track and len(context["time"])
        return replace(self.take(np.flatnonzero(kept)), context=context if has_context else {})

    def with_context(self) -> tuple["Trajectory", np.ndarray]:
        """Merge the context into the frames. Also returns which frames were not context."""
        if not self.context:
            return self, np.ones(len(self), bool)
        fields = {name: np.concatenate([self.fields[name], x]) for name, x in self.context.items()}
        added = len(self.context["time"])
        text = {name: np.append(x, blank_like(x).repeat(added)) for name, x in self.text.items()}
        order = fields["time"].argsort(kind="stable")
        return replace(self, fields=fields, text=text).take(order), order < len(self)

    def only(self, names: Collection[str]) -> "Trajectory":
        """The same rows, with only these fields."""
        fields, context = (
            {name: x for name, x in part.items() if name in names}
            for part in (self.fields, self.context)
        )
        return replace(self, fields=fields, context=context)

    def plus(self, fields: dict[str, np.ndarray]) -> "Trajectory":
        """Add or replace fields. The context lacks them, and so is dropped."""
        return replace(self, fields=self.fields | fields, context={})

    def with_metadata(self, **changes: Any) -> "Trajectory":
        return replace(self, metadata=replace(self.metadata, **changes))

    def with_settings(self, **more: Any) -> "Trajectory":
        """Add settings to its provenance."""
        provenance = replace(self.provenance, settings=self.provenance.settings | more)
        return replace(self, provenance=provenance)

    def stored_provenance(self) -> Provenance:
        """Its provenance as a file stores it, with the metadata among the settings."""
        return self.with_settings(**self.metadata.to_settings()).provenance

    def passed_on(self, provenance: Provenance) -> "Trajectory":
        """Give it a later stage's provenance, keeping the INHERITED_SETTINGS.

        That stage makes its own flesh points and chooses its own rows, so their metadata is reset.
        """
        kept = {key: x for key, x in self.provenance.settings.items() if key in INHERITED_SETTINGS}
        passed = replace(self, provenance=provenance).with_settings(**kept)
        return passed.with_metadata(placement=None, sensors_end=None, label_pattern=None)

    def with_labels(self, tier: Intervals, chosen: Annotation) -> "Trajectory":
        """Add the label, number and times of each row's interval, which are empty outside it."""
        index = tier.index_of(self.need("time", "a TextGrid"))
        columns = {
            "label": tier.labels,
            "interval": tier.numbers.astype(TEXT),
            "interval_start": format_times(tier.starts),
            "interval_end": format_times(tier.ends),
        }
        labels = {name: np.append(x, blank_like(x))[index] for name, x in columns.items()}
        if self.metadata.intervals is not None:  # what an earlier stage left out stays out
            chosen = chosen.within(self.metadata.intervals)
        carried = dict(self.text)
        if (self.provenance.settings.get("phone_labels") or {}).get("tier") == TEXT_TIER:
            carried.pop("word", None)  # it went with the labels that these replace
        return replace(self, text=with_text(labels, carried)).with_metadata(intervals=chosen)

    def groups(self, name: str | None) -> dict[str, np.ndarray]:
        """The rows that have each value of a column. With no such column, all are under ""."""
        if not name or (column := self.text_column(name)) is None:
            return {"": np.arange(len(self))}
        rows: dict[str, list[int]] = {}
        for row, value in enumerate(column.tolist()):
            rows.setdefault(value, []).append(row)
        return {value: np.array(members) for value, members in rows.items()}

    def need(self, name: str, purpose: str) -> np.ndarray:
        """A field, or an error that names the `purpose` that needs it."""
        if name not in self.fields:
            raise InputError(f"it has no {name}, which {purpose} needs")
        return self.fields[name]

    def whole_shapes(self, purpose: str) -> np.ndarray:
        """Maeda's parameters, followed by the additions if it has them."""
        shapes = self.need("shapes", purpose)
        additions = self.fields.get("additions")
        return shapes if additions is None else np.hstack([shapes, additions])

    def text_header(self, name: str) -> str | None:
        """The header of the carried column that has this name, in any letter case."""
        alike = (header for header in self.text if header.lower() == name.lower())
        return name if name in self.text else next(alike, None)

    def text_column(self, name: str) -> np.ndarray | None:
        """That column as text, even if it holds numbers."""
        header = self.text_header(name)
        return None if header is None else as_text(self.text[header])

    @property
    def is_track(self) -> bool:
        """Whether the rows are frames in the order of time, and not tokens or several tracks."""
        time = self.fields.get("time")
        return (
            time is not None and "token_row" not in self.fields and bool((np.diff(time) > 0).all())
        )

    def columns(self) -> dict[str, np.ndarray]:
        """Its table: the fields' columns, and then the labels and the carried columns."""
        columns: dict[str, np.ndarray] = {}
        for name, spec in FIELDS.items():
            is_superseded = name in PREDICTIONS and "shapes" in self.fields
            if name in self.fields and spec.in_tables and not is_superseded:
                own = zip(self.column_names(name), np.atleast_2d(self.fields[name].T), strict=True)
                columns = with_text(columns, dict(own))
        return with_text(columns, self.text)

    def column_names(self, name: str) -> tuple[str, ...]:
        if FIELDS[name].is_own:
            return tuple(self.metadata.own_columns.get(name, ()))
        return FIELDS[name].columns[: self.fields[name].shape[-1]] or (name,)


def with_text(columns: dict[str, np.ndarray], text: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Append carried columns to a table. One whose name is taken gets the suffix _input."""
    joined = dict(columns)
    for header, values in text.items():
        name = header
        while name in joined or (name != header and name in text):
            name += "_input"
        joined[name] = values
    return joined


def blank_like(column: np.ndarray) -> np.ndarray:
    """One empty cell for this column: no text, or NaN."""
    return np.array([""], TEXT) if column.dtype == TEXT else np.array([np.nan])


def as_text(column: np.ndarray) -> np.ndarray:
    """Numbers as labels, such as "12" for speaker 12.0, and "" for NaN. Text is unchanged."""
    if column.dtype == TEXT:
        return column
    return np.array([str(x).removesuffix(".0") if x == x else "" for x in column.tolist()], TEXT)


def out_of_bounds(name: str, values: np.ndarray) -> np.ndarray:
    low, high, may_be_missing = BOUNDS[name]
    return ~((values >= low) & (values <= high) | (np.isnan(values) & may_be_missing))


def is_from_text(trajectory: Trajectory) -> bool:
    """Whether it was aligned with a text, so that `heard` says what was said for each label."""
    has_columns = {"label", "word", "heard", "interval"} <= trajectory.text.keys()
    return has_columns and "match" in trajectory.fields and trajectory.is_track


def labelled_runs(trajectory: Trajectory, by: str = "label") -> list[np.ndarray]:
    """The rows of each labelled interval, or of each run of one label, in the column `by`."""
    labels = trajectory.text_column(by)
    if labels is None or not len(labels):
        return []
    new = labels[1:] != labels[:-1]
    for name in ("interval", "interval_start", trajectory.metadata.group_by):
        if name and (column := trajectory.text_column(name)) is not None:
            new |= column[1:] != column[:-1]
    if "time" in trajectory.fields:
        new |= ~(np.diff(trajectory.fields["time"]) > 0)
    runs = np.split(np.arange(len(labels)), np.flatnonzero(new) + 1)
    return [run for run in runs if labels[run[0]].strip()]


def interval_span(trajectory: Trajectory, run: np.ndarray) -> tuple[float, float]:
    """The start and end of these rows' interval in s, or else their first and last times."""
    try:
        start, end = (float(trajectory.text[f"interval_{x}"][run[0]]) for x in ("start", "end"))
    except (KeyError, ValueError):
        start, end = trajectory.need("time", "an interval")[run[[0, -1]]]
    return float(start), float(end)


def acoustic_fit(fields: dict[str, np.ndarray]) -> dict[str, object]:
    """How well a trajectory's `fields` fit the sound, over the rows whose weight is above 0."""
    rows = len(next(iter(fields.values())))
    trusted = fields.get("weight", np.ones(rows)) > 0
    fit: dict[str, object] = {"frames": rows, "trusted_frames": int(trusted.sum())}
    if "observed" in fields and "formants" in fields:
        observed, model = fields["observed"][trusted], fields["formants"][trusted, :3]
        hz, bark = np.abs(model - observed), np.abs(hz_to_bark(model) - hz_to_bark(observed))
        worst = np.fmax.reduce(bark, axis=1)
        fit |= {
            "median_error_hz": [_statistic(np.median, column) for column in hz.T],
            "mean_error_hz": [_statistic(np.mean, column) for column in hz.T],
            "median_error_percent": [_statistic(np.median, x) for x in (100 * hz / observed).T],
            "median_error_bark": [_statistic(np.median, column) for column in bark.T],
            "within_0.3_bark": _statistic(
                np.mean, np.where(np.isnan(worst), np.nan, worst < CLOSE_FIT)
            ),
        }
    if "misfit" in fields:
        fit["median_misfit"] = _statistic(np.median, fields["misfit"][trusted])
    return fit


def _statistic(function: Callable[[np.ndarray], Any], values: np.ndarray) -> float | None:
    known = values[np.isfinite(values)]
    return float(function(known)) if len(known) else None


def at_times(reference: dict[str, np.ndarray], times: np.ndarray) -> dict[str, np.ndarray]:
    """Interpolate the columns of `reference` at `times`. They are NaN within a gap in time."""
    own = reference["time"]
    if len(own) < 2 or not (np.diff(own) > 0).all():
        raise InputError("its time must rise from row to row")
    after = np.clip(np.searchsorted(own, times), 1, len(own) - 1)
    on_sample = np.minimum(np.abs(own[after] - times), np.abs(own[after - 1] - times)) < 1e-7
    in_gap = (own[after] - own[after - 1] > longest_step(own)) & ~on_sample
    return {
        name: np.where(in_gap, np.nan, np.interp(times, own, values, np.nan, np.nan))
        for name, values in reference.items()
    }


def rms_step(time: np.ndarray, shapes: np.ndarray) -> float | None:
    """Smoothness: the root mean square distance moved in 10 ms, in Maeda's units."""
    steps = np.diff(time)
    within = (steps > 0) & (steps <= longest_step(time))
    speeds = np.diff(shapes, axis=0)[within] * FRAME / steps[within, None]
    return float(np.sqrt((speeds**2).sum(axis=1).mean())) if within.any() else None
