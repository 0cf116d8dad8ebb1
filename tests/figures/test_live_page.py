"""The page of live in real browsers. Their microphone is a file."""

import shutil
from urllib.parse import urlsplit

import numpy as np
import pytest
import soundfile

from tests.figures import browsers
from tests.figures.viewer import CONTRAST, PHONE, PROJECTOR, SPY, Viewer
from tests.helpers import live_server, open_socket, said_after_a_pause

MARKUP = "<b>key</b>"
PROCESSING = ("noiseSuppression", "echoCancellation", "autoGainControl")
OPEN_MICROPHONE = "navigator.mediaDevices.getUserMedia"
REFUSE = f"void ({OPEN_MICROPHONE} = () => Promise.reject(new DOMException('', '%s')))"
NOTE_SETTINGS = f"""void ((open) => {{
  {OPEN_MICROPHONE} = async (wish) => {{
    const stream = await open(wish);
    window.settings = stream.getTracks()[0].getSettings();
    return stream;
  }};
}})({OPEN_MICROPHONE}.bind(navigator.mediaDevices))"""
SHOWN = "result.contentDocument.querySelectorAll('.moment').length"


def it_listens_with_no_processing_and_the_last_minute_can_be_scrubbed(user):
    user.until("listen.textContent === 'Stop'")
    user.js(NOTE_SETTINGS)
    user.click("#listen")
    user.click("#listen")
    user.until("window.settings && scrub.max > 150")
    assert not any(map(user.js("settings").get, PROCESSING))
    assert user.text("#listen") == "Stop" and user.text("#loudness") in ("good", "too quiet")
    user.click("#pause")
    user.js("void scrub.dispatchEvent(new Event('input', (scrub.value = 50) && {}))")
    user.until("document.querySelector('#heads .moment').textContent.startsWith('0.5')")
    user.until("loudness.textContent === 'not listening'")
    user.click("#pause")


def it_listens_again_after_sleep(user):
    user.js("void ((now) => (Date.now = () => now() + 60_000))(Date.now)")
    user.until("notice.textContent.includes('slept') && scrub.max > 20")


def attempts_need_no_click_and_any_two_can_be_compared(user):
    user.js("void (text.value = 'cool')")
    user.click("#task button")
    user.until("attempts.children.length > 1 && attempts.textContent.includes('cool /t')")
    user.click("#listen")
    buttons = "[...attempts.querySelectorAll('button')]"
    user.js(f"{buttons}.find((x) => x.textContent.includes('cool /t')).click()")
    user.until(f"{SHOWN} === 2 && !keep.disabled")
    assert "cool" in user.text("#outcome") and "Try this" in user.text("#differences")
    user.js("attempts.querySelectorAll('input').forEach((box, n) => n < 2 && box.click())")
    user.until(f"outcome.textContent === 'Attempt 1 beside Attempt 2' && {SHOWN} === 2")
    for size in (PHONE, PROJECTOR):
        user.browser.resize(*size)
        user.until()
        boxes = user.boxes("header button, .bar > button, #heads, #result")
        assert (boxes[:, 0] + boxes[:, 2] <= size[0]).all() and user.js(CONTRAST) >= 4.5


def typed_text_stays_text(user):
    user.js(f"void (text.value = '{MARKUP}')")
    user.click("#task button")
    user.until(f"outcome.textContent.includes('{MARKUP}') && {SHOWN} === 1")
    assert not user.js("[document, result.contentDocument].some((x) => x.querySelector('b'))")


def a_refused_or_missing_microphone_is_told(user):
    for error, words in (("NotAllowedError", "was refused"), ("NotFoundError", "No microphone")):
        user.js(REFUSE % error)
        user.click("#listen")
        user.until(f"notice.textContent.includes('{words}')")


def an_attempt_can_still_be_saved(user):
    user.js("attempts.querySelector('button').click()")
    for choice, start in {
        "the attempt as a page": "<!doctype",
        "the page without its voice": "<!doctype",
        "the attempt as WAV": "RIFF",
        "the attempt as HDF5": "HDF",
        "the lesson as a table": "attempt,text",
    }.items():
        user.js("void (window.saved = null)")
        user.choose("keep", choice)
        assert start in user.js("saved.slice(0, 20).text()")
        assert start != "<!doctype" or "no diagnosis" in user.js("saved.slice(-99).text()")


@pytest.mark.parametrize("name", ["chromium", "firefox"])
def test_a_lesson_in_a_browser(name, tmp_path):
    if not (program := shutil.which(name)) or not shutil.which("pulseaudio"):
        pytest.skip(f"needs {name} and pulseaudio on the PATH")
    over_and_over = np.tile(said_after_a_pause("tool", tmp_path), 150)
    soundfile.write(word := tmp_path / "said.wav", over_and_over, 16_000)
    with (
        live_server(tmp_path) as (server, address),
        getattr(browsers, name)(program, tmp_path, microphone=word) as browser,
    ):
        user = Viewer(browser, None)
        browser.resize(*PROJECTOR)
        with open_socket(urlsplit(address)):  # another tab, which is then closed
            browser.goto(address)
            user.until("notice.textContent.includes('another tab')")
        user.js(SPY)
        it_listens_with_no_processing_and_the_last_minute_can_be_scrubbed(user)
        it_listens_again_after_sleep(user)
        attempts_need_no_click_and_any_two_can_be_compared(user)
        typed_text_stays_text(user)
        a_refused_or_missing_microphone_is_told(user)
        assert browser.faults == []
        server.terminate()
        user.until("notice.textContent.includes('has stopped')")
        an_attempt_can_still_be_saved(user)


def test_the_meter_follows_the_level_and_another_microphone_can_be_chosen(tmp_path):
    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    tone = np.sin(2 * np.pi * 200 * np.arange(4 * 16_000) / 16_000)  # outlasts the meter's memory
    levels = {"too quiet": 0.005, "good": 0.3, "clipped": 3}
    sound = np.concatenate([(peak * tone).clip(-1, 1) for peak in levels.values()])
    soundfile.write(tones := tmp_path / "tones.wav", sound, 16_000)
    with (
        live_server(tmp_path) as (_, address),
        browsers.chromium(program, tmp_path, microphone=tones) as browser,
    ):
        user = Viewer(browser, None)
        browser.goto(address)
        for word in levels:
            user.until(f"loudness.textContent === '{word}'")
        user.js(NOTE_SETTINGS)
        name, device = user.js("(({ text, value }) => [text, value])(microphone.lastChild)")
        assert user.js("microphone.value") != device
        user.choose("microphone", name)
        user.until(f"window.settings?.deviceId === '{device}' && loudness.textContent !== 'off'")
        assert user.js("microphone.value") == device and browser.faults == []
