"""make bench: how soon the page of live shows a sound, and a verdict. It needs Chromium."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from playwright.sync_api import sync_playwright

import codebook_core as vt
from benchmarks.common import COMMAND, print_table
from benchmarks.streaming import read_speech

RATE, PAUSE = 16_000, 2.5  # Hz, and s between two words
WORDS = ("tool", "cool", "pool", "cool", "coo", "school", "cool", "tool")
# Notes, in ms on the page's clock, when each piece of sound arrives, and what is shown when.
SPY = """
if (window === top) {
  const notes = (window.notes = { sound: [], frames: [], loud: [], verdicts: [], mouths: [] });
  const [send, rate] = [WebSocket.prototype.send, new AudioContext().sampleRate];
  let heard = 0;
  WebSocket.prototype.send = function (data) {
    if (data instanceof Float32Array) {
      notes.sound.push([(heard += data.length / rate), performance.now()]);
      if (data.some((x) => x > 0.02)) notes.loud.push(performance.now());
    }
    send.call(this, data);
  };
  const look = () => {
    requestAnimationFrame(look);
    const shown = Number.parseFloat(document.querySelector("#heads .moment")?.textContent);
    if (shown > 1) notes.frames.push([shown, performance.now()]);
    const count = document.querySelectorAll("#attempts button").length;
    if (count > notes.verdicts.length) notes.verdicts.push(performance.now());
    const inner = document.getElementById("result")?.contentDocument;
    const hasBoth = inner?.querySelectorAll(".moment").length > 1;
    if (count > notes.mouths.length && hasBoth && !inner.seen) {
      notes.mouths.push((inner.seen = performance.now()));
    }
  };
  look();
}"""


def spoken_to(sound: np.ndarray, *flags: str, picture: str = "") -> dict[str, Any]:
    """What SPY noted, with the sound as the microphone. The `picture` is of the last word."""
    command = [COMMAND, "live", "--no-browser", *flags]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server,
        sync_playwright() as playwright,
    ):
        assert server.stdout
        soundfile.write(path := Path(folder, "sound.wav"), sound, RATE)
        fake = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
        arguments = [*fake, f"--use-file-for-fake-audio-capture={path}%noloop", "--disable-gpu"]
        try:
            address = server.stdout.readline().strip()
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=arguments
            )
            page = browser.new_page(viewport={"width": 1360, "height": 820})
            page.add_init_script(SPY)
            page.goto(address)
            page.wait_for_timeout(1000 * (len(sound) / RATE + 1))
            notes = {name: np.array(x) for name, x in page.evaluate("notes").items()}
            if picture:
                end = np.interp(notes["loud"][-1], notes["sound"][:, 1], notes["sound"][:, 0])
                page.fill("#scrub", str(round(100 * (end - 0.2))))
                page.screenshot(path=picture)
            return notes
        finally:
            server.terminate()


def said(word: str) -> np.ndarray:
    """By the model's own tract, after a pause."""
    with tempfile.TemporaryDirectory() as folder:
        vt.synth(text=word, audio=(path := Path(folder, "word.wav")))
        return np.append(np.zeros(round(PAUSE * RATE)), 0.5 * soundfile.read(path)[0])


def main(picture: str = "") -> None:
    if not shutil.which("chromium"):
        sys.exit("the timing of live needs Chromium")
    notes = spoken_to(read_speech(30))
    (shown, at), (heard, arrival) = notes["frames"].T, notes["sound"].T
    delays = {"A sound, to its mouth on the screen": at - np.interp(shown, heard, arrival)}
    words = np.concatenate([*map(said, WORDS), np.zeros(2 * RATE)])
    notes = spoken_to(
        words + np.random.default_rng(0).normal(0, 3e-4, len(words)),
        "--text",
        "cool",
        picture=picture,
    )
    ends = notes["loud"][notes["loud"].searchsorted(notes["verdicts"]) - 1]
    delays["A word's end, to its verdict"] = notes["verdicts"] - ends
    delays["A word's end, to its mouth beside the target's"] = notes["mouths"] - ends
    rows = [
        (name, *(f"{x:.0f}" for x in np.percentile(ms, [50, 99]))) for name, ms in delays.items()
    ]
    print_table(("From", "Median (ms)", "99th percentile"), rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
