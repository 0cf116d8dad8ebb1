"""Closures and the velum against an aligner's ARPAbet labels, and a strip of consonants."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.common import save_picture
from codebook_core import Movement
from codebook_core.figures import style
from codebook_core.figures.outline import Pose, draw_head, frame_head, largest
from codebook_core.files.sources import open_source
from codebook_core.files.textgrids import read_intervals
from codebook_core.tract.speaker import Speaker

SHUT, NEAR = 0.5, 0.02  # mm, and s round a label
STOPS = {"lips_close": "P B M", "tip_closes": "T D N", "body_closes": "K G NG"}  # as in `gaps`
STRIP = {"P": "p", "T": "t", "K": "k", "S": "s", "SH": "ʃ", "M": "m", "N": "n", "L": "l"}
CLOSE_VIEW = np.array([[-48.0, -48.0], [79.0, 69.0]])  # mm: a head without its larynx


def read_phones(recording: Path) -> list[tuple[float, float, str]]:
    with open_source(recording.with_suffix(".TextGrid")) as source:
        tier = read_intervals(source)
    return list(zip(tier.starts, tier.ends, tier.labels.tolist(), strict=True))


def consonant_shares(recordings: Sequence[Path], found: Sequence[Movement]) -> dict[str, float]:
    """Whether what should close does so near its label, and what should not is open mid-way."""
    met: dict[str, list[bool]] = defaultdict(list)
    for recording, one in zip(recordings, found, strict=True):
        time, shut, nasal = one.time, one.gaps <= SHUT, one.velum >= 0.5
        for start, end, phone in read_phones(recording):
            near = np.abs(time - (start + end) / 2) <= (end - start) / 2 + NEAR + 1e-9
            middle = np.abs(time - (start + end) / 2).argmin()
            tests = [
                *((name, STOPS[name], shut[near, n].any()) for n, name in enumerate(STOPS)),
                ("velum_opens", "M N NG", nasal[near].any()),
                ("lips_stay_open", "T D N K G NG S Z SH L", not shut[middle, 0]),
                ("velum_stays_shut", "S Z SH F V", not nasal[middle]),
            ]
            for name, phones, result in tests:
                met[name] += [result] * (phone in phones.split())
            met["vowels_open"] += [not shut[middle].any()] * phone.startswith(tuple("AEIOU"))
    return {name: float(np.mean(results)) for name, results in met.items()}


def draw_strip(recordings: Sequence[Path], found: Sequence[Movement], picture: Path) -> str:
    """From the shortest recording that has them all: a frame of each phone's longest token."""
    complete = [
        (len(one), path, one)
        for path, one in zip(recordings, found, strict=True)
        if STRIP.keys() <= {phone for *_, phone in read_phones(path)}
    ]
    _, path, one = min(complete, key=lambda x: x[0])
    poses, phones = [], read_phones(path)
    for name, symbol in STRIP.items():
        start, end, _ = max((x for x in phones if x[2] == name), key=lambda x: x[1] - x[0])
        rows = np.flatnonzero((one.time >= start) & (one.time <= end))
        row = rows[len(rows) // 2]
        if name in "PTK":  # a stop's label goes on past its release
            row = rows[one.gaps[rows, "PTK".index(name)] <= SHUT][-1]
        shape = np.append(one.shapes[row], one.additions[row])
        poses.append(Pose(shape, Speaker(*one.speaker[row]), symbol, velum=one.velum[row]))
    with style.house_style():
        figure = style.new_figure(7.6, 4.1)
        for axes, pose in zip(figure.subplots(2, 4).flat, poses, strict=True):
            frame_head(axes, largest(poses), CLOSE_VIEW)
            draw_head(axes, replace(pose, marks={"estimated": np.empty((0, 2))}))
            axes.set_title(pose.title, fontsize=13)
            axes.set_axis_off()
        save_picture(figure, picture)
    return path.stem
