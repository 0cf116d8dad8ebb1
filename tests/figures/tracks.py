"""Small tracks and tokens whose shapes and times are known."""

import numpy as np

from codebook_core.tract.flesh import shapes_to_flesh_points
from codebook_core.tract.parameters import PARAMETERS
from codebook_core.tract.vowels import VOWELS
from codebook_core.trajectory import FIELDS

RATE, BURST = 44_100, (0.6, 0.7)
HOSTILE = "</script><b>$title"
LABELS = ("i", r"\as", HOSTILE, "u")
SHAPES = np.array([VOWELS[name] for name in ("iy", "aa", "eh", "uw")])


def track(edges=(0.2, 0.5, 0.8, 1.1, 1.4), labels=LABELS, step=0.01):
    """Four held vowels. Nothing is known of the third."""
    time = np.arange(round(edges[0] / step), round(edges[-1] / step)) * step
    which = np.searchsorted(edges, time + 1e-9) - 1
    return {
        "time": time,
        **dict(zip(PARAMETERS, SHAPES[which].T, strict=True)),
        "weight": (which != 2).astype(float),
        "label": np.array(labels)[which % len(labels)],
        "interval_start": np.array(edges)[which],
        "interval_end": np.array(edges)[which + 1],
    }


def slower(**changes):
    return track((0.1, 0.3, 1.0, 1.2, 1.9), **changes)


def lesson():
    """Two words. The sound does not bear out the second vowel, and the lips shut in the last."""
    table = track()
    time = table["time"] + 1e-9
    return table | {
        "word": np.where(time < 0.8, "one", "two"),
        "match": np.where(table["label"] == LABELS[1], 0.2, 0.9),
        "lip_height": np.where(time > 1.25, -3, table["lip_height"]),
        **{f"{name}_sd": 0 * time + 1 for name in PARAMETERS},
    }


def pea(closure, match=1.0):
    """The word pea, after a pause. Its p lasts from 0.3 to 0.5 s, and is shut only in `closure`."""
    table = track((0.1, 0.3, 0.5, 0.8), ("sil", "p", "i"))
    time = table["time"] + 1e-9
    is_shut = (closure[0] < time) & (time < closure[1])
    return table | {
        "lip_height": np.where(is_shut, -3, 1),
        "jaw": 0 * time + 1,
        "weight": (time > 0.5).astype(float),
        "match": np.where(table["label"] == "p", match, 1),
        **{f"F{n}_observed": 0 * time + hz for n, hz in enumerate((301, 2202, 2903), 1)},
    }


def crowd():
    """Two speakers' vowels, so close together that one's letter could lie on another's dot."""
    order = np.tile([0, 1, 2, 3], 2)
    first = np.repeat([400, 800], 4) + np.array([0, 12, 24, 200])[order]
    second = np.repeat([1400, 2400], 4) + np.array([0, 0, 0, 500])[order]
    formants = {"F1_observed": first, "F2_observed": second, "F3_observed": 0 * first + 3500}
    names = {"vowel": np.array([*"iaeu"])[order], "speaker": np.repeat(["ann", "bob"], 4)}
    return tokens(order) | formants | names


def unlabelled(table, heard=("i", "a", "", "u")):
    """As from audio alone: the ear heard one of these phones in turn in each interval."""
    which = np.unique(table["interval_start"], return_inverse=True)[1]
    kept = {name: x for name, x in table.items() if not name.startswith(("label", "interval"))}
    return kept | {"heard": np.array(heard)[which % len(heard)]}


def sentence(phones=60):
    """Too many phones for a phone's screen. Every tenth is a sliver."""
    edges = np.cumsum([0, *np.resize([0.02, *[0.06] * 9], phones)]).round(2)
    time = np.arange(round(100 * edges[-1] / 2)) / 50
    which = np.searchsorted(edges, time + 1e-9) - 1
    table = {"time": time, "label": np.resize(["OW1", "DH", "AH0", "N", "EY1"], phones)[which]}
    spans = {"interval_start": edges[which], "interval_end": edges[which + 1]}
    return table | spans | dict.fromkeys(PARAMETERS, 0 * time)


def tokens(order=(0, 1, 2, 3)):
    shapes = dict(zip(PARAMETERS, SHAPES[list(order)].T, strict=True))
    return shapes | {"vowel": np.array(LABELS)[list(order)]}


def sensors():
    """On axes of their own. The tongue tip rises by 10 mm a second."""
    time = np.arange(400) / 200
    points = np.tile(shapes_to_flesh_points(SHAPES).mean(axis=0) + (-70, 200), (400, 1, 1))
    points[:, 0, 1] += 10 * (time - 1)
    columns = FIELDS["flesh_points"].columns
    return {"time": time} | dict(zip(columns, points.reshape(400, -1).T, strict=True))
