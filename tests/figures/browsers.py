"""Real browsers behind the same few methods. Keys have their names in Playwright."""

import json
import os
import re
import subprocess
from contextlib import ExitStack, contextmanager

from playwright.sync_api import sync_playwright
from websockets.sync.client import connect

from tests.helpers import wait_until

OFFLINE = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
SOUND_CARD = (
    "module-null-sink sink_name=loudspeaker",
    "module-null-sink sink_name=room",
    "module-remap-source master=room.monitor source_name=microphone",
)
WEBDRIVER_KEYS = {
    "Tab": "\ue004", "Shift": "\ue008", "Escape": "\ue00c", "End": "\ue010", "Home": "\ue011",
    "ArrowLeft": "\ue012", "ArrowUp": "\ue013", "ArrowRight": "\ue014", "ArrowDown": "\ue015",
}  # fmt: skip


class Chromium:
    def __init__(self, page):
        self.page, self.faults = page, []
        own = ("file:", "data:", "blob:", "http://127.0.0.1:")
        self.goto, self.js, self.press = page.goto, page.evaluate, page.keyboard.press
        page.on("pageerror", lambda error: self.faults.append(error))
        page.on("console", lambda message: self.faults.append(message.text))
        page.on("request", lambda x: x.url.startswith(own) or self.faults.append(x.url))

    def resize(self, width, height):
        self.page.set_viewport_size({"width": width, "height": height})

    def drag(self, first, *rest):
        """With the mouse. One place makes a click."""
        self.page.mouse.move(*first)
        self.page.mouse.down()
        for place in rest:
            self.page.mouse.move(*place)
        self.page.mouse.up()

    def touch(self, y, *moments):
        """Each moment has the x of every finger that is down."""
        session, before = self.page.context.new_cdp_session(self.page), 0
        for places in (*moments, []):
            kind = "Start" if len(places) > before else "Move" if places else "End"
            points = [{"x": x, "y": y, "id": n} for n, x in enumerate(places)]
            session.send(
                "Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points}
            )
            before = len(places)


@contextmanager
def chromium(program, _folder, microphone=None):
    """`microphone` is a WAV file that it hears."""
    flags = OFFLINE.split()
    if microphone:
        flags += ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
        flags += [f"--use-file-for-fake-audio-capture={microphone}"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=flags)
        yield Chromium(browser.new_page(offline=not microphone))


class Firefox:
    """By WebDriver BiDi, since Playwright drives only its own build of Firefox."""

    def __init__(self, socket):
        self.socket, self.faults = socket, []
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])
        self.tab = {"context": self.send("browsingContext.create", type="tab")["context"]}

    def send(self, method, **params):
        self.socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        while (reply := json.loads(self.socket.recv(60)))["type"] == "event":
            self.faults.append(reply["params"]["text"])
        assert reply["type"] == "success", reply
        return reply["result"]

    def goto(self, url):
        self.send("browsingContext.navigate", url=url, wait="complete", **self.tab)

    def js(self, code):
        code = f"Promise.resolve({code}).then((value) => JSON.stringify(value ?? null))"
        reply = self.send("script.evaluate", expression=code, target=self.tab, awaitPromise=True)
        assert reply["type"] == "success", reply
        return json.loads(reply["result"]["value"])

    def resize(self, width, height):
        size = {"width": width, "height": height}
        self.send("browsingContext.setViewport", viewport=size, **self.tab)

    def act(self, kind, steps):
        source = {"type": kind, "id": kind, "actions": steps}
        self.send("input.performActions", actions=[source], **self.tab)

    def press(self, key):
        keys = [WEBDRIVER_KEYS.get(name, name) for name in re.split(r"\+(?=.)", key)]
        order = (("keyDown", keys), ("keyUp", keys[::-1]))
        self.act("key", [{"type": kind, "value": x} for kind, each in order for x in each])

    def drag(self, *places):
        first, *rest = ({"type": "pointerMove", "x": round(x), "y": round(y)} for x, y in places)
        down, up = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        self.act("pointer", [first, down, *rest, up])


@contextmanager
def firefox(program, folder, microphone=None):
    settings = {
        "media.navigator.permission.disabled": bool(microphone),
        "network.dns.disabled": True,  # with no proxy either, it is offline
        "network.proxy.type": 0,
        "browser.download.folderList": 2,
        "browser.download.dir": str(folder),
        "browser.download.alwaysOpenPanel": False,
    }
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(x)});\n" for name, x in settings.items())
    (folder / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--profile", folder, "--remote-debugging-port", "0"]
    home = os.environ | {"HOME": str(folder)}
    with ExitStack() as stack:

        def start(*command, **pipes):
            process = stack.enter_context(subprocess.Popen(command, text=True, env=home, **pipes))
            stack.callback(process.kill)
            return process

        if microphone:  # Firefox cannot listen with no sound card, so PulseAudio makes one up
            home["PULSE_SERVER"] = f"unix:{(card := folder / 'card')}"
            modules = (*SOUND_CARD, f"module-native-protocol-unix socket={card} auth-anonymous=1")
            start("pulseaudio", "-n", "--exit-idle-time=-1", *(f"--load={x}" for x in modules))
            wait_until(card.exists)
            start("paplay", "--device=room", microphone)
        process = start(*command, stderr=subprocess.PIPE)
        address = next(line.split()[-1] for line in process.stderr if "ws://" in line)
        yield Firefox(stack.enter_context(connect(f"{address}/session", proxy=None, max_size=None)))
