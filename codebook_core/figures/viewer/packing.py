"""Numbers, sound and spectrograms as text, small enough to mail. unpack.js reads them back."""

import io
import zlib
from base64 import b64encode
from typing import Any

import av
import numpy as np
from PIL import Image

from codebook_core.figures.spectrogram import STEP, darkness
from codebook_core.figures.takes import Sound
from codebook_core.speech.recording import Recording

MISSING = -(2**29)
MOST_COLUMNS = 8000  # of a spectrogram; phones refuse much wider images
MP3_RATE, MP3_BITS = 24_000, 56_000  # per second
# Each browser drops a different share of an MP3's delay. So the sound follows a lead-in with one
# click, by which the page sets its clock, and which it never plays. All in s.
CLICK_AT, CLICK_LENGTH, LEAD_IN = 0.1, 0.002, 0.3


def pack_numbers(values: np.ndarray, unit: float) -> dict[str, Any]:
    """(rows,) or (rows, columns), in whole units, as each column's changes from row to row."""
    columns = np.reshape(values, (len(values), -1)).T.astype(np.float32)
    whole = np.where(np.isfinite(columns), np.rint(columns / unit), MISSING).astype(np.int32)
    changes = np.diff(whole, prepend=np.int32(0))
    # Small changes of either sign then leave the upper bytes 0, which are stored together.
    folded = ((changes << 1) ^ (changes >> 31)).astype("<i4").ravel()
    planes = folded.view(np.uint8).reshape(-1, 4).T
    data = _text(zlib.compress(planes.tobytes()))
    return {"packed": data, "rows": len(values), "unit": unit, "missing": MISSING}


def pack_sound(sound: Sound, top: float) -> dict[str, Any]:
    """As MP3, which every browser plays, with its spectrogram up to `top` Hz."""
    duration = len(sound.samples) / sound.rate
    count = int(np.clip(duration / STEP, 2, MOST_COLUMNS))
    middles = (np.arange(count) + 0.5) * duration / count
    whole = Recording(sound.rate, len(sound.samples), 1, lambda a, b: sound.samples[a:b, None])
    dark, highest = darkness(whole, 0, middles, top)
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
