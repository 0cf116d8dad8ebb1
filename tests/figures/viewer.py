"""A user of the page, in any of the browsers."""

import json

import numpy as np

from codebook_core.figures import style

PHONE, SIDEWAYS, PROJECTOR = (390, 720), (720, 390), (1280, 720)
# Keeps whatever was last sent to the loudspeaker, or saved, and the names of all saved files.
SPY = """void (() => {
  const [start, link] = [AudioBufferSourceNode.prototype.start, URL.createObjectURL];
  AudioBufferSourceNode.prototype.start = function (...times) {
    window.played = this;
    start.apply(this, times);
  };
  window.names = [];
  HTMLAnchorElement.prototype.click = function () { names.push(this.download); };
  URL.createObjectURL = (file) => link((window.saved = file));
})()"""
UNTIL = """new Promise((done, fail) => {
  const look = () => (%s ? done() : requestAnimationFrame(look));
  setTimeout(fail, 30000, new Error("it never happened"));
  requestAnimationFrame(() => requestAnimationFrame(look));
})"""
# The least contrast of any visible text with what lies behind it, as WCAG defines it.
CONTRAST = """Math.min(...[...document.querySelectorAll("body :not(:disabled, script, option)")]
  .filter((e) => e.checkVisibility() && [...e.childNodes].some((x) => x.data?.trim()))
  .map((e) => {
    const light = (colour) => {
      const [r, g, b, a = 1] = colour.match(/[\\d.]+/g).map(Number);
      const linear = (x) => (((a * x) / 255 + 1 - a + 0.055) / 1.055) ** 2.4;
      return 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05;
    };
    const style = getComputedStyle(e);
    const flag = e.matches("[fill=white]") && e.previousSibling.previousSibling;
    const ink = light(e.ownerSVGElement ? style.fill : style.color);
    const paper = light(flag ? getComputedStyle(flag).fill : style.backgroundColor);
    return Math.max(ink / paper, paper / ink);
  }))"""


class Viewer:
    def __init__(self, browser, pages):
        self.browser, self.pages, self.js = browser, pages, browser.js

    def open(self, name, size=PROJECTOR):
        self.browser.resize(*size)
        self.browser.goto((self.pages / f"{name}.html").as_uri())
        assert self.text("#notice") in ("", "Loading…")
        self.until("!notice.textContent")
        self.js(SPY)

    def until(self, condition="true"):
        """After the page has been drawn again."""
        self.js(UNTIL % condition)

    def press(self, *keys):
        for key in keys:
            self.browser.press(key)

    def each(self, selector, code="e.textContent"):
        """Of the visible elements."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.js(f"{found}.filter((e) => e.checkVisibility()).map((e) => {code})")

    def text(self, selector):
        return " ".join(self.each(selector))

    def attribute(self, selector, name):
        return self.each(selector, f"e.getAttribute('{name}')")

    def boxes(self, selector):
        """Each one's left, top, width and height."""
        code = "['x', 'y', 'width', 'height'].map((name) => e.getBoundingClientRect()[name])"
        return np.reshape(self.each(selector, code), (-1, 4))

    def click(self, selector):
        x, y, width, height = self.boxes(selector)[0]
        self.browser.drag((x + width / 2, y + height / 2))

    def choose(self, name, text):
        """As the mouse would, but without the list's own window, which a driver cannot reach."""
        self.js(f"""void ((list) => {{
          list.dispatchEvent(new PointerEvent("pointerdown", {{ bubbles: true }}));
          list.focus();
          list.selectedIndex = [...list.options].findIndex((x) => x.text === "{text}");
          list.dispatchEvent(new Event("change", {{ bubbles: true }}));
        }})(document.getElementById("{name}"))""")

    @property
    def time(self):
        return float(self.attribute("#graphs", "aria-valuenow")[0])

    def place(self, label, share=0.5):
        """A point on the spectrogram, above a share of the way through a label."""
        x, y, width, _ = self.boxes(f'.tier [title^="{label}"]')[0]
        return x + share * width, y - 20

    def swipe(self, *places):
        """One finger, through these points. It needs Chromium."""
        session = self.browser.page.context.new_cdp_session(self.browser.page)
        kinds = ["Start", *["Move"] * (len(places) - 1), "End"]
        for kind, points in zip(kinds, [*([{"x": x, "y": y}] for x, y in places), []], strict=True):
            session.send(
                "Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points}
            )

    def is_in_view(self, selector):
        """Whether the whole of it is in the part of the graphs that is scrolled to."""
        (_, top, _, height), (_, y, _, own) = self.boxes("section")[0], self.boxes(selector)[-1]
        return top - 1 <= y and y + own <= top + height + 1

    def part(self, name, head=0):
        path = self.attribute(f'[data-part="{name}"]', "d")[head]
        return np.array(path[1:-1].split(), float).reshape(-1, 2)

    def played(self):
        """Times from its start, and samples."""
        rate, text = self.js("[played.buffer.sampleRate, played.buffer.getChannelData(0).join()]")
        samples = np.array(text.split(","), float)
        return np.arange(len(samples)) / rate, samples

    def lanes(self, bottom):
        """Whether each input has a bar just above this height on the screen."""
        y = round(bottom - self.boxes("#canvas")[0, 1]) - 8
        pixels = self.js(f"[...canvas.getContext('2d').getImageData(0, {y}, canvas.width, 8).data]")
        colours = np.reshape(pixels, (-1, 4))[:, :3] @ [1 << 16, 1 << 8, 1]
        return [bool((colours == int(colour[1:], 16)).sum() > 50) for colour in style.INPUTS]

    def check_looks(self):
        """At every size everything is on the screen, and can be read and tapped."""
        for size, least in ((PHONE, 44), (SIDEWAYS, 23), (PROJECTOR, 24)):
            self.browser.resize(*size)
            self.until()
            boxes = self.boxes("#heads, section, header > button, footer > *")
            assert (boxes[:, :2] >= 0).all() and (boxes[:, :2] + boxes[:, 2:] <= size).all()
            assert boxes[:, 2:].min() >= least and len(self.boxes("#sheet, #vowels")) == 1
            assert self.js(CONTRAST) >= 4.5
