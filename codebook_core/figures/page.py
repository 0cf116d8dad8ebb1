"""The viewer: one page that holds its own data and sound, and the script and styles in viewer/."""

import html
import io
import json
import re
import zlib
from base64 import b64encode
from dataclasses import dataclass, field, replace
from importlib.resources import files
from typing import Any

import av
import numpy as np
from PIL import Image

from codebook_core.errors import InputError, report_progress
from codebook_core.figures import labels, outline, plot_data, style
from codebook_core.figures.alignment import DOUBT, Warp
from codebook_core.figures.head import front_parts, head_parts
from codebook_core.figures.inputs import PlotInput, sounds_of
from codebook_core.figures.plot_data import PlotData, Sound
from codebook_core.options import LONGEST_VIEW, PlotOptions
from codebook_core.results import Media
from codebook_core.speech.observations import longest_step, usual_step
from codebook_core.speech.recording import Recording
from codebook_core.tract.speaker import Speaker

MOST_TOKENS = 5000
SHORTEST_STEP = 0.005  # s: closer frames are thinned

VIEW = np.array([[-52.0, -70.0], [78.0, 68.0]])  # mm, round the reference speaker
SPEAKER_COLUMNS = ("speaker", "subject", "subj", "talker")
FINEST_MM = 0.05  # to which the head is stored: a third of a pixel on a projector
FRAMES_AT_ONCE = 500  # whose heads are worked out together

MISSING = -(2**29)
MOST_COLUMNS = 8000  # of a spectrogram; phones refuse much wider images
MP3_RATE, MP3_BITS = 24_000, 56_000  # per second
# Each browser drops a different share of an MP3's delay. So the sound follows a lead-in with one
# click, by which the page sets its clock, and which it never plays. All in s.
CLICK_AT, CLICK_LENGTH, LEAD_IN = 0.1, 0.002, 0.3


@dataclass(frozen=True)
class Page(Media):
    html: str = field(default="", repr=False)


def make_page(
    inputs: list[PlotInput],
    warps: dict[str, Warp],
    options: PlotOptions,
    opens_at: float | None = None,
) -> Page:
    """Make the viewer's page.

    Parameters
    ----------
    inputs : list of PlotInput
        One or two tracks, or tables of tokens.
    warps : dict of Warp
        The alignments of two tracks, with the one that the page opens with first.
    options : PlotOptions
    opens_at : float, optional
        Where the cursor starts, in s on the first input's clock. By default it is at the first low
        match, or else at the first sound.

    Returns
    -------
    Page
        Its HTML, and the names of those whose recorded voices it holds.
    """
    title = options.title or " and ".join(given.name for given in inputs)
    if not all(given.is_track for given in inputs):
        packed = [_tokens(given, options) for given in inputs]
        return Page(html=whole_page(title, {"kind": "tokens", "inputs": packed}))
    inputs[0].refuse_long("the viewer")
    inputs = [_thinned(given) for given in inputs]
    plots = [given.to_plot_data(options, modelled=True) for given in inputs]
    top, packed = max(plot_data.highest_frequency(plotted.fields) for plotted in plots), []
    for plotted, given in zip(plots, inputs, strict=True):
        sounds = {name: pack_sound(x, top) for name, x in sounds_of(plotted, given, options)}
        packed.append(pack_mouths(plotted) | _track(plotted) | {"sounds": sounds})
    ways = {
        name: {"moments": np.round([x.first, x.second], 7).tolist(), "doubt": DOUBT * x.is_doubtful}
        for name, x in warps.items()
    }
    voices = tuple(x["name"] for x in packed if "recording" in x["sounds"])
    data = {"kind": "tracks", "inputs": packed, "warps": ways, "top": top, "opensAt": opens_at}
    return Page(voices, whole_page(title, data))


def _thinned(given: PlotInput) -> PlotInput:
    """Keep frames about SHORTEST_STEP apart, and no more of them than the longest track has."""
    time = given.trajectory.fields["time"]
    stride = max(int(SHORTEST_STEP / usual_step(time) + 1e-6), 1)
    stride = max(stride, int(len(time) * SHORTEST_STEP / LONGEST_VIEW))
    rows = np.unique(np.append(np.arange(0, len(time), stride), len(time) - 1))
    return replace(given, trajectory=given.trajectory.take(rows))


def _tokens(given: PlotInput, options: PlotOptions) -> dict[str, Any]:
    if (count := len(table := given.trajectory)) > MOST_TOKENS:
        cause = f"it has {count:,} tokens, and the viewer's limit is {MOST_TOKENS:,}"
        raise InputError(cause, given.source.name)
    plotted = given.to_plot_data(options, modelled=True)
    columns = (table.text_column(x) for x in (table.metadata.group_by, *SPEAKER_COLUMNS) if x)
    return (
        pack_mouths(plotted)
        | _formants(plotted.fields, np.ones(count, bool))
        | {
            "names": list(plotted.row_names),
            "keys": labels.pairing_keys(plotted.row_names),
            "speakers": next(
                (list(map(labels.shorten, x)) for x in columns if x is not None), [""] * count
            ),
            "ranks": pack_numbers(table.fields.get("solution", np.ones(count)), 1),
        }
    )


def pack_mouths(plotted: PlotData) -> dict[str, Any]:
    """Pack what heads.js needs to draw each row's head."""
    fields, shapes, heads, count = plotted.fields, plotted.shapes, [], len(plotted.shapes)
    speakers, velum = [Speaker(*x) for x in fields["speaker"]], fields.get("velum", np.zeros(count))
    for start in range(0, count, FRAMES_AT_ONCE):
        rows = slice(start, start + FRAMES_AT_ONCE)
        side = head_parts(shapes[rows], velum[rows])
        front = front_parts(shapes[rows], side)
        # Cut to the view here, since some programs that read SVG cannot clip.
        profiles, fronts = np.hstack([*side.values()]).clip(*VIEW), np.hstack([*front.values()])
        for speaker, profile, lips in zip(speakers[rows], profiles, fronts, strict=True):
            heads.append(np.vstack([speaker.place(profile), speaker.mouth * lips], dtype="f4"))
        report_progress("drawing", len(heads) / count)
    corners = [speaker.place(VIEW) for speaker in set(speakers)]
    measured = fields.get("measured", np.array(np.nan))
    return {
        "name": plotted.name,
        "parts": [
            {
                "name": name,
                "points": points.shape[1],
                "fill": (fill := outline.FILLS.get(name)),
                "edge": "none" if fill == outline.BONE else outline.EDGE,
                "moves": name in outline.MOVING,
                "isFront": name in front,
            }
            for name, points in (side | front).items()
        ],
        "view": [*np.min(corners, axis=(0, 1)), *np.max(corners, axis=(0, 1))],
        "heads": pack_numbers(np.array(heads), FINEST_MM),
        "mouth": pack_numbers(fields["speaker"][:, 1], 1e-4),
        "flesh": pack_numbers(fields["flesh_points"], FINEST_MM),
        "measured": pack_numbers(measured, FINEST_MM) if np.isfinite(measured).any() else None,
        "sensors": plotted.sensors,
        "unmeasured": {
            name: pack_numbers(x, 1) for name, x in plot_data.unmeasured_parts(fields).items()
        },
        "known": pack_numbers(plot_data.is_known(fields), 1),
    }


def _formants(fields: dict[str, np.ndarray], is_shown: np.ndarray) -> dict[str, Any]:
    """F1-F3 as the model has them and as they were observed, with NaN in the other rows."""
    both = {"estimated": fields["formants"][:, :3], "observed": fields.get("observed", np.nan)}
    return {
        name: pack_numbers(np.where(is_shown[:, None], x, np.nan), 1) for name, x in both.items()
    }


def _track(plotted: PlotData) -> dict[str, Any]:
    fields = plotted.fields
    return _formants(fields, plot_data.has_formants(fields)) | {
        "time": fields["time"].round(6).tolist(),
        "longestStep": longest_step(fields["time"]),
        "labels": list(map(_label, plotted.labels, labels.peak_times(plotted.labels, fields))),
        "words": [_label(x, (x.start + x.end) / 2) for x in plotted.words],
        "estimateTier": labels.HEARD_TIER if labels.are_estimates(plotted.labels) else None,
        "channels": {
            " ".join(key).strip(): {
                name: pack_numbers(x, 0.01) if isinstance(x, np.ndarray) else x
                for name, x in vars(channel).items()
            }
            for key, channel in plot_data.channels(fields).items()
        },
    }


def _label(label: labels.Label, peak: float) -> dict[str, Any]:
    about = {"text": label.shown, "caption": label.caption, "isLow": label.is_low}
    times = {"start": label.start, "end": label.end, "peak": round(peak, 7)}
    return about | times | {"isPause": labels.is_pause(label.shown)}


def _source(name: str) -> str:
    return files(__package__).joinpath("viewer", name).read_text("utf-8")


def _modules(name: str) -> list[str]:
    """A script's name, after those of all that it imports."""
    imported = re.findall(r'from "\./(.+)";', _source(name))
    return list(dict.fromkeys([*(x for one in imported for x in _modules(one)), name]))


def whole_page(
    title: str, data: dict[str, Any], name: str = "page", script: str = "main.js"
) -> str:
    """Fill the HTML of that `name` in viewer/ with its styles, its script and the data."""
    data["colours"] = {
        "inputs": style.INPUTS,
        "observed": style.ORANGE,
        "measured": style.MEASURED,
        "contact": style.RED,
        "low": style.LOW,
        "tongues": [outline.TONGUES[n] for n in ((0, 1) if len(data["inputs"]) > 1 else [None])],
    }
    # With no "<" left in it, no label can end the script that holds the data.
    text = json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    # The modules become one, since a page on disk may not import.
    script = re.sub(r"(?ms)^import .*?;\n", "", "".join(map(_source, _modules(script))))
    styles = "".join(_source(f"{x}.css") for x in dict.fromkeys(["page", name]))
    pieces = {
        "title": html.escape(title),
        "style": f"<style>\n{styles}</style>",
        "data": f'<script id="data" type="application/json">{text}</script>',
        "script": f'<script type="module">\n{script}</script>',
    }
    return re.sub(
        r"(?:<!-- )?\$(\w+)(?: -->)?", lambda place: pieces[place[1]], _source(f"{name}.html")
    )


def pack_numbers(values: np.ndarray, unit: float) -> dict[str, Any]:
    """Compress (rows,) or (rows, columns) for unpack.js, to the nearest `unit`.

    Each column is stored as its changes from row to row, which are small.
    """
    columns = np.reshape(values, (len(values), -1)).T.astype(np.float32)
    whole = np.where(np.isfinite(columns), np.rint(columns / unit), MISSING).astype(np.int32)
    changes = np.diff(whole, prepend=np.int32(0))
    # Small changes of either sign then leave the upper bytes 0, which are stored together.
    folded = ((changes << 1) ^ (changes >> 31)).astype("<i4").ravel()
    planes = folded.view(np.uint8).reshape(-1, 4).T
    data = _text(zlib.compress(planes.tobytes()))
    return {"packed": data, "rows": len(values), "unit": unit, "missing": MISSING}


def pack_sound(sound: Sound, top: float) -> dict[str, Any]:
    """Pack a sound as MP3, which every browser plays, with its spectrogram up to `top` Hz."""
    duration = len(sound.samples) / sound.rate
    count = int(np.clip(duration / plot_data.STEP, 2, MOST_COLUMNS))
    middles = (np.arange(count) + 0.5) * duration / count
    whole = Recording(sound.rate, len(sound.samples), 1, lambda a, b: sound.samples[a:b, None])
    dark, highest = plot_data.darkness(whole, 0, middles, top)
    image = io.BytesIO()
    Image.fromarray((255 * (1 - dark[::-1]) ** 0.8).astype(np.uint8)).save(image, "JPEG")
    return {
        "mp3": _text(_mp3(sound)),
        "clickAt": CLICK_AT,
        "leadIn": LEAD_IN,
        "start": sound.start,
        "duration": duration,
        "spectrogram": "data:image/jpeg;base64," + _text(image.getvalue()),
        "top": highest,
    }


def _mp3(sound: Sound) -> bytes:
    from_click = np.arange(round(LEAD_IN * sound.rate)) / sound.rate - CLICK_AT
    lead_in = 0.8 * np.maximum(1 - np.abs(from_click) / (CLICK_LENGTH / 2), 0)
    level = 0.8 / max(np.abs(sound.samples).max(), 1e-3)
    samples = np.concatenate([lead_in, level * sound.samples, 0 * lead_in], dtype=np.float32)
    frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
    frame.sample_rate = sound.rate
    data = io.BytesIO()
    with av.open(data, "w", "mp3") as file:
        stream = file.add_stream("libmp3lame", MP3_RATE, layout="mono", bit_rate=MP3_BITS)
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return data.getvalue()


def _text(data: bytes) -> str:
    return b64encode(data).decode()
