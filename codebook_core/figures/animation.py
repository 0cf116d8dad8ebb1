"""The moving vocal tract in real time, or two side by side."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image

from codebook_core.figures import outline, style
from codebook_core.figures.alignment import Warp, shared_span
from codebook_core.figures.labels import HEARD_TIER, are_estimates
from codebook_core.figures.plot_data import LEVELS, PlotData, Sound
from codebook_core.speech.observations import longest_step
from codebook_core.tract.speaker import Speaker
from codebook_core.workers import parallel_map

FRAME_RATE = 25  # a GIF counts in hundredths of a second, and can keep this rate exactly
SOUND_RATE = 48_000  # Hz, in an MP4
PICTURE_WORK = 100  # frames of speech whose inversion takes as long as drawing one picture
STRIP = 1.0  # s of labels that are in view

# Pixels from a panel's lower left corner: left, bottom, width and height. One film has one panel
# of the first layout, or two of the second. Each has a line for the title above it.
LAYOUTS = (
    {
        "panel": (0, 0, 720, 430),
        "head": (0, 50, 390, 380),
        "caption": (440, 345, 270, 80),
        "meter": (515, 315, 55, 11),
        "areas": (440, 105, 265, 185),
        "strip": (10, 4, 700, 44),
    },
    {
        "panel": (0, 0, 480, 670),
        "head": (10, 180, 460, 410),
        "caption": (30, 590, 420, 80),
        "meter": (200, 160, 55, 11),
        "areas": (70, 92, 380, 58),
        "strip": (15, 4, 450, 44),
    },
)
TITLE_HEIGHT = 26


def to_gif(plots: Sequence[PlotData], warp: Warp | None, title: str | None) -> bytes:
    """Film one track, or two that `warp` aligns, with no sound."""
    times = _times(shared_span(plots, warp))
    first, *rest = (
        Image.fromarray(image).quantize(64, Image.Quantize.FASTOCTREE)
        for image in _images(plots, warp, title, [(times, [""] * len(plots))])
    )
    data = io.BytesIO()
    first.save(data, "GIF", save_all=True, append_images=rest, duration=1000 // FRAME_RATE, loop=0)
    return data.getvalue()


def to_mp4(
    plots: Sequence[PlotData],
    warp: Warp | None,
    title: str | None,
    sounds: Sequence[tuple[str, Sound]],
    comment: str,
) -> bytes:
    """Film one track or two. Each sound plays in turn, and the other track follows its pace."""
    import av  # it is slow to load

    turns, samples = [], []
    for n, (plotted, (name, sound)) in enumerate(zip(plots, sounds, strict=True)):
        times = _times(plotted.span)
        notes = [f"♪ {name}" if other is plotted else "" for other in plots]
        turns.append((warp.to_first(times) if n and warp else times, notes))
        samples.append(_soundtrack(sound, times))
    audio_frame = av.AudioFrame.from_ndarray(np.concatenate(samples)[None], "fltp", "mono")
    audio_frame.sample_rate, audio_frame.pts = SOUND_RATE, 0
    data, (width, height) = io.BytesIO(), _size(len(plots))
    with av.open(data, "w", "mp4", options={"max_interleave_delta": "0"}) as file:
        file.metadata["comment"] = comment
        video = file.add_stream("h264", FRAME_RATE, width=width, height=height, pix_fmt="yuv420p")
        video.codec_context.thread_count = 1
        audio = file.add_stream("aac", SOUND_RATE, layout="mono")
        # With no limit on interleaving, the file holds the sound until its pictures have come.
        file.mux([*audio.encode(audio_frame), *audio.encode(None)])
        for image in _images(plots, warp, title, turns):
            file.mux(video.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        file.mux(video.encode(None))
    return data.getvalue()


def _soundtrack(sound: Sound, times: np.ndarray) -> np.ndarray:
    """The sound at SOUND_RATE during these pictures, with silence where it does not reach."""
    from scipy.signal import resample_poly  # it is slow to load

    own = resample_poly(sound.samples, SOUND_RATE, sound.rate)
    samples = np.zeros(len(times) * SOUND_RATE // FRAME_RATE, np.float32)
    covered = samples[max(round((sound.start - times[0]) * SOUND_RATE), 0) :][: len(own)]
    covered[:] = own[: len(covered)]
    return samples


def _times(span: tuple[float, float]) -> np.ndarray:
    return span[0] + np.arange(int((span[1] - span[0]) * FRAME_RATE) + 1) / FRAME_RATE


def _size(inputs: int) -> tuple[int, int]:
    _, _, width, height = LAYOUTS[inputs - 1]["panel"]
    return inputs * width, height + TITLE_HEIGHT


def _images(
    plots: Sequence[PlotData],
    warp: Warp | None,
    title: str | None,
    turns: Sequence[tuple[np.ndarray, Sequence[str]]],
) -> Iterator[np.ndarray]:
    """Draw each picture in RGB. A turn has times on the first clock, and a note for each input.

    The axes are drawn once, and only what moves is drawn again.
    """
    width, height = _size(len(plots))
    figure = Figure((width / 100, height / 100), dpi=100)
    canvas = FigureCanvasAgg(figure)
    figure.text(0.5, 1 - 18 / height, title or "", ha="center", fontsize=11)
    largest = outline.largest([plotted.pose(0) for plotted in plots])
    panels = [_Panel(figure, x, largest, n if warp else None) for n, x in enumerate(plots)]
    canvas.draw()
    background = canvas.copy_from_bbox(figure.bbox)

    def draw(moment: tuple[float, Sequence[str]]) -> np.ndarray:
        now, notes = moment
        canvas.restore_region(background)
        for panel, note in zip(panels, notes, strict=True):
            own = warp.to_second(now) if warp and panel.number else now
            for artist in panel.moving(float(own), note):
                figure.draw_artist(artist)
                artist.remove()
        return np.asarray(canvas.buffer_rgba())[..., :3].copy()

    moments = [(now, notes) for times, notes in turns for now in times]
    return parallel_map(draw, moments, PICTURE_WORK * len(moments))


class _Panel:
    """One input's part of a film. `number` is its place in a pair."""

    def __init__(self, figure: Figure, plotted: PlotData, room: Speaker, number: int | None):
        self.plotted, self.number, self.colour = plotted, number, style.INPUTS[number or 0]
        layout, self.reach = LAYOUTS[number is not None], longest_step(plotted.fields["time"]) / 2

        def axes(name: str, shift: int = 0) -> Axes:
            box = np.add(layout[name], (shift + (number or 0) * layout["panel"][2], 0, 0, 0))
            return figure.add_axes(tuple(box / np.tile(figure.bbox.size, 2)))

        self.head, self.areas = axes("head"), axes("areas")
        self.caption, self.strip = axes("caption"), axes("strip")
        outline.frame_head(self.head, room, outline.WIDE_VIEW)
        outline.frame_areas(self.areas, 20 * room.size)
        for plain in (self.head, self.caption, self.strip):
            plain.set_axis_off()
        if number is not None:
            self.caption.text(0, 0.75, plotted.name, color=self.colour, size=12, weight="bold")
        if plotted.sensors:
            outline.note_sensors(self.areas, plotted.sensors)
        if are_estimates(plotted.labels):  # which have no words beneath them
            self.strip.text(0, 0.1, HEARD_TIER, transform=self.strip.transAxes)
        self.meters = {}
        for n, name in enumerate(x for x in LEVELS if x in plotted.fields):
            self.meters[name] = meter = axes("meter", 130 * n)
            meter.set(xticks=(), yticks=(), facecolor="0.9")
            meter.spines[:].set_visible(False)
            meter.set_ylabel(LEVELS[name], rotation=0, ha="right", va="center")

    def moving(self, now: float, note: str) -> list[Artist]:
        """Draw all that moves, at a time on this input's own clock."""
        fields, time = self.plotted.fields, self.plotted.fields["time"]
        index = float(np.interp(now, time, np.arange(len(time))))
        row, share = round(index), index % 1

        def between(values: np.ndarray) -> np.ndarray:
            near = values[int(index) :][:2]
            return (1 - share) * near[0] + share * near[-1]

        pose = self.plotted.pose(row)
        in_gap = time[0] < now < time[-1] and abs(time[row] - now) > self.reach
        pose = replace(
            pose,
            shape=between(self.plotted.shapes),
            velum=float(between(fields["velum"])) if "velum" in fields else 0,
            has_evidence=pose.has_evidence and not in_gap,
            number=self.number,
        )
        label = self.plotted.label_at(now)
        notes = [f"{np.clip(now, time[0], time[-1]):.2f} s", not pose.has_evidence and "a guess"]
        return [
            *outline.draw_head(self.head, pose, front=True),
            *outline.draw_areas(self.areas, pose),
            self.caption.text(0, 0.38, label.caption, size=15, **style.label_look(label.is_low)),
            self.caption.text(0, 0.05, " · ".join(x for x in (*notes, note) if x), size=10),
            *(
                meter.add_artist(Rectangle((0, 0), float(between(fields[name])), 1, fc=self.colour))
                for name, meter in self.meters.items()
            ),
            *self._labels(now),
        ]

    def _labels(self, now: float) -> Iterator[Artist]:
        """Draw the labels round `now`, since one phone passes too quickly to be read alone."""
        strip, (first, last) = self.strip, self.plotted.span
        start = max(min(now - STRIP / 2, last - STRIP), first)
        end = max(min(start + STRIP, last), start + 1 / FRAME_RATE)
        strip.set(xlim=(start, end), ylim=(2, 0))
        for line, tier in enumerate((self.plotted.labels, self.plotted.words)):
            for label in (x for x in tier if x.end > start and x.start < end):
                left, right = max(label.start, start), min(label.end, end)
                fill, ink = (style.LOW, "white") if label.is_low else (style.LABEL, "black")
                box = style.ESTIMATE if label.is_estimate else {"fc": fill, "ec": "white"}
                yield strip.add_artist(Rectangle((left, line), right - left, 1, **box))
                room = (right - left) / (end - start) * strip.bbox.width  # pixels
                size = 10 if label.heard else min(room / max(len(label.text), 1), 10)
                if size > 5:  # a difference may spill over its neighbours
                    look: dict = {"size": size, "ha": "center", "va": "center", "color": ink}
                    look |= style.label_look(True) if label.heard else {}
                    yield strip.text((left + right) / 2, line + 0.5, label.shown, **look)
        if self.plotted.labels:
            yield strip.axvline(now, color="black", linewidth=1)
