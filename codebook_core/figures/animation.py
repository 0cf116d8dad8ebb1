"""The moving vocal tract, in real time."""

import io
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image

from codebook_core.errors import InputError
from codebook_core.figures import style
from codebook_core.figures.outline import Pose, draw_areas, draw_head, frame_areas, frame_head
from codebook_core.figures.sensors import marks_at
from codebook_core.figures.takes import Label, is_known
from codebook_core.speech.recording import Recording
from codebook_core.tract.speaker import Speaker

FRAME_RATE = 25  # a GIF counts in hundredths of a second, and can keep this rate exactly
SIZE = (720, 380)  # pixels
METERS = {"velum": "velum open", "voicing": "voicing"}  # fields shown as bars, from 0 to 1
LONGEST = {"GIF": 60, "MP4": 900}  # s; a GIF is held in memory whole


@dataclass(frozen=True)
class Film:
    shapes: np.ndarray  # with their additions
    fields: dict[str, np.ndarray]
    labels: Sequence[Label]
    speaker: Speaker
    title: str | None = None

    def times(self, form: str) -> np.ndarray:
        start, end = self.fields["time"][[0, -1]]
        if end - start > LONGEST[form]:
            raise InputError(
                f"it lasts {end - start:.0f} s, and the limit for {form} is {LONGEST[form]} s: "
                "use `start` and `end`"
            )
        return start + np.arange(int((end - start) * FRAME_RATE) + 1) / FRAME_RATE

    def frames(self, form: str) -> Iterator[np.ndarray]:
        """RGB images. The axes are drawn once, and only the tract is drawn again."""
        figure = Figure((SIZE[0] / 100, SIZE[1] / 100), dpi=100)
        canvas = FigureCanvasAgg(figure)
        head, areas = figure.add_axes((0, 0, 0.52, 1)), figure.add_axes((0.61, 0.16, 0.37, 0.48))
        frame_head(head, self.speaker)
        frame_areas(areas, 20 * self.speaker.size)
        head.set_axis_off()
        figure.text(0.795, 0.94, self.title or "", ha="center")
        meters = {}
        for n, name in enumerate(filter(self.fields.__contains__, METERS)):
            meters[name] = meter = figure.add_axes((0.71 + 0.18 * n, 0.7, 0.08, 0.03))
            meter.set(xticks=(), yticks=(), facecolor="0.9")
            meter.spines[:].set_visible(False)
            meter.set_ylabel(METERS[name], rotation=0, ha="right", va="center")
        canvas.draw()
        background = canvas.copy_from_bbox(figure.bbox)
        time, known = self.fields["time"], is_known(self.fields)
        times = self.times(form)
        shapes = np.column_stack([np.interp(times, time, x) for x in self.shapes.T])
        nearest = np.rint(np.interp(times, time, np.arange(len(time)))).astype(int)
        for now, shape, row in zip(times, shapes, nearest, strict=True):
            is_near = "weight" not in self.fields or abs(time[row] - now) < 0.03
            levels = {name: float(np.interp(now, time, self.fields[name])) for name in meters}
            pose = Pose(shape, self.speaker, "", known[row] and is_near, levels.get("velum", 0))
            pose = replace(pose, marks=marks_at(self.fields, row))
            bars = [
                meters[name].add_artist(Rectangle((0, 0), level, 1, facecolor=style.BLUE))
                for name, level in levels.items()
            ]
            said = next((label.text for label in self.labels if label.start <= now < label.end), "")
            captions = [
                figure.text(0.61, 0.8, f"{now:.2f} s", fontsize=12),
                figure.text(0.76, 0.8, said, fontsize=15),
            ]
            canvas.restore_region(background)
            for artist in (*draw_head(head, pose), *draw_areas(areas, pose), *captions, *bars):
                figure.draw_artist(artist)
                artist.remove()
            yield np.asarray(canvas.buffer_rgba())[..., :3].copy()


def to_gif(film: Film) -> bytes:
    first, *rest = (
        Image.fromarray(frame).quantize(64, Image.Quantize.FASTOCTREE)
        for frame in film.frames("GIF")
    )
    data = io.BytesIO()
    first.save(data, "GIF", save_all=True, append_images=rest, duration=1000 // FRAME_RATE, loop=0)
    return data.getvalue()


def check_mp4(film: Film) -> None:
    film.times("MP4")
    if not shutil.which("ffmpeg"):
        raise InputError("MP4 needs ffmpeg, which is not on the PATH: install it, or write a .gif")


def to_mp4(film: Film, recording: Recording, channel: int) -> bytes:
    times = film.times("MP4")
    first, last = (round(t * recording.rate) for t in (times[0], times[-1] + 1 / FRAME_RATE))
    sound = np.zeros(last - first, "<f4")
    if max(first, 0) < min(last, recording.samples):
        heard = recording.read(max(first, 0), min(last, recording.samples))[:, channel]
        sound[max(-first, 0) :][: len(heard)] = heard
    with tempfile.TemporaryDirectory(prefix="vtcodebook-") as folder:
        audio, video, log = (Path(folder, name) for name in ("sound", "film.mp4", "log"))
        audio.write_bytes(sound.tobytes())
        command = (
            f"ffmpeg -v error -f rawvideo -pix_fmt rgb24 -s {SIZE[0]}x{SIZE[1]} "
            f"-r {FRAME_RATE} -i - -f f32le -ar {round(recording.rate)} -i {audio.name} "
            f"-pix_fmt yuv420p -threads 1 {video.name}"
        ).split()
        with (
            log.open("wb") as errors,
            subprocess.Popen(
                command, 0, cwd=folder, stdin=subprocess.PIPE, stderr=errors
            ) as ffmpeg,
        ):
            assert ffmpeg.stdin
            try:
                for frame in film.frames("MP4"):
                    ffmpeg.stdin.write(frame.tobytes())
            except BrokenPipeError:
                pass  # its log says why
        if ffmpeg.returncode:
            raise InputError(f"ffmpeg failed: {log.read_text(errors='replace')[-200:]}")
        return video.read_bytes()
