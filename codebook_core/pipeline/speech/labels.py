"""A TextGrid's tier: which rows it chooses, and the labels that it gives them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from codebook_core.errors import InputError, warn
from codebook_core.files.annotations import Annotation, stored_annotation
from codebook_core.files.hdf5 import TEXT
from codebook_core.files.sources import Source, open_source
from codebook_core.files.tables.numbers import format_times
from codebook_core.files.trajectories import Trajectory, with_text
from codebook_core.pipeline.options import InputOptions, LabelOptions
from codebook_core.speech.intervals import Intervals

OVERRUN = 0.25  # s by which labels may outlast their recording without a warning


def read_textgrid(
    textgrid: str | Path | Source, options: LabelOptions, labels_are_speakers: bool = False
) -> tuple[Intervals, Intervals | None, Annotation]:
    """The tier, the intervals in which the speaker speaks if any, and the chosen ones."""
    from codebook_core.files.praat.annotating import annotate
    from codebook_core.files.praat.textgrids import read_tiers
    from codebook_core.files.praat.tiers import choose_tier, to_intervals

    with open_source(textgrid) as source:
        tiers = read_tiers(source)
        listed = choose_tier(tiers, options.tier, source.name)
        tier = to_intervals(listed, source.name)
        spoken = chosen = tier.matching(options.labels)
        if not options.labels and not chosen:
            raise InputError("the tier has no labels")
        if not labels_are_speakers:
            labelled = np.strings.strip(tier.labels) != ""
            spoken = tier.take(labelled | np.isin(tier.numbers, chosen.numbers))
        return tier, spoken or None, annotate(tiers, listed, tier, options.labels, options.words)


def choosing_tier(
    textgrid: Path | Source | None, options: InputOptions
) -> tuple[Intervals | None, Intervals | None, Annotation | None]:
    """What `read_textgrid` gives of the tier that chooses frames, if any does."""
    if not textgrid or not options.chooses_intervals:
        return None, None, None
    tier = options.tier or (None if options.phones == "auto" else options.phones)
    labelling = LabelOptions(None, tier, options.labels, options.words)
    return read_textgrid(textgrid, labelling, options.labels_are_speakers)


def choose_intervals(source: Source, tier: Intervals, labels: str | None) -> Intervals:
    if not (chosen := tier.matching(labels)):
        warn(
            f"{source.name}: no label matches '{labels}', so the result is empty; "
            f"the tier has: {tier.list_labels()}"
        )
    return chosen


def with_labels(trajectory: Trajectory, tier: Intervals) -> Trajectory:
    """Each row with its interval's label, number and times, which are empty outside the tier."""
    index = tier.index_of(trajectory.need("time", "a TextGrid"))
    columns = {
        "label": tier.labels,
        "interval": tier.numbers.astype(TEXT),
        "interval_start": format_times(tier.starts),
        "interval_end": format_times(tier.ends),
    }
    labels = {name: np.append(x, np.array([""], TEXT))[index] for name, x in columns.items()}
    return replace(trajectory, text=with_text(labels, trajectory.text))


def with_annotation(trajectory: Trajectory, annotation: Annotation) -> Trajectory:
    """In its record, less what an earlier stage left out."""
    if (earlier := stored_annotation(trajectory.record)) is not None:
        annotation = annotation.within(earlier)
    settings = trajectory.record.settings | annotation.to_settings()
    return replace(trajectory, record=replace(trajectory.record, settings=settings))


def check_duration(
    source: Source, duration: float, tier: Intervals, labelled: Intervals | None
) -> None:
    """Warn if a TextGrid does not fit a recording that lasts so many seconds."""
    from codebook_core.files.audio import clock_mismatch

    if cause := clock_mismatch(source, duration, float(tier.ends[-1])):
        warn(cause)
    elif labelled and labelled.ends[-1] > duration + OVERRUN:
        warn(
            f"{source.name}: it lasts {duration:.2f} s, and the TextGrid's labels go on to "
            f"{labelled.ends[-1]:.2f} s: do they belong together?"
        )
