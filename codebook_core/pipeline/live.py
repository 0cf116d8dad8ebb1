"""live: serve a page that listens. The sound comes in, and mouths go out, over one WebSocket."""

import asyncio
import errno
import json
import secrets
import webbrowser
from base64 import b64decode
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from logging import Logger
from threading import Thread
from typing import Any
from warnings import catch_warnings

import numpy as np
from websockets import ConnectionClosed, Request, Response
from websockets.asyncio.server import ServerConnection, serve

from codebook_core.errors import InputError, OptionError
from codebook_core.figures.page import pack_mouths, pack_numbers, whole_page
from codebook_core.figures.plot_data import PlotData, darkness
from codebook_core.files.sources import decoded_text, explain, open_source, read_text
from codebook_core.options import LiveOptions
from codebook_core.pipeline.command import command
from codebook_core.pipeline.practice import (
    LONGEST_ATTEMPT,
    LONGEST_TEXT,
    MOST_WORDS,
    PHRASE_END,
    WORD_END,
    AttemptFinder,
    Lesson,
    Message,
    Utterance,
    page,
)
from codebook_core.pipeline.stream import Stream
from codebook_core.results import Movement
from codebook_core.speech.espeak import find_language, languages
from codebook_core.speech.example import RATE, speak_example
from codebook_core.speech.recording import Recording
from codebook_core.tract.speaker import REFERENCE

HOST = "127.0.0.1"
MOST_CONNECTIONS, MOST_JOBS = 32, 16
LARGEST_MESSAGE = 2**19  # bytes
SECOND_TAB, NOT_UNDERSTOOD = 4001, 1008  # codes with which a WebSocket is closed
TOP = 5000.0  # Hz, of the spectrogram
USUAL_LEVEL = -26.0  # dB against full scale
SPECTRUM_LEVEL = 43.0  # dB by which a vowel's spectral peak, with pre-emphasis, exceeds its level
# Peterson and Barney's (1952) means for men, F1 and F2 in Hz: the letters on the vowel chart.
CHART_VOWELS = {
    "i": (270, 2290), "ɛ": (530, 1840), "æ": (660, 1720),
    "ɑ": (730, 1090), "ɔ": (570, 840), "u": (300, 870),
}  # fmt: skip
REFUSAL = "Use the whole address that vtcodebook live printed.\n"
HEADERS = {
    "Content-Type": "text/html; charset=utf-8",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
}


@command(LiveOptions)
def live(on_ready: Callable[[str], object] | None = None, *, options: LiveOptions) -> None:
    """Serve a page that listens, shows the mouth, and judges attempts at words, until interrupted.

    Parameters
    ----------
    on_ready : Callable[[str], object], optional
        It is given the page's whole address.
    {options}

    Examples
    --------
    >>> vt.live(print, text="key")  # doctest: +SKIP
    """
    language, words = find_language(options.language).code, [options.text] if options.text else []
    if options.word_list:
        with open_source(options.word_list) as source:
            words += word_list(read_text(source), source.name)
    with catch_warnings(action="ignore"):  # the page says what is wrong with an attempt
        # Do each step once now, so that the first attempt does not wait for code to load.
        rest = Stream(RATE, ear_model=options.ear_model).push(np.zeros(RATE // 4))
        rehearsal = Lesson(options.ear_model)
        rehearsal.target((words or ["a"])[0], language, REFERENCE)  # refuses an unreadable text
        sound = Recording.from_array(speak_example()[0][: RATE // 2], RATE)
        rehearsal.files(rehearsal.judge(sound, "why", "en-us"))
        data = {
            "longestText": LONGEST_TEXT,
            "languages": sorted({(x.name, x.code) for x in languages().values()}),
            "inputs": [pack_mouths(PlotData("", rest.value.fields))],
            "vowels": CHART_VOWELS,
        }
        html = whole_page("vtcodebook live", data, "live", "live.js")
        task = {"words": words, "text": next(iter(words), ""), "language": language}
        asyncio.run(Server(options, html, task).run(on_ready))


def word_list(text: str, name: str) -> list[str]:
    """Each line's word or phrase, less what a spreadsheet puts round it."""
    words = [word for line in text.splitlines() if (word := line.strip(' \t,;"'))]
    if not 0 < len(words) <= MOST_WORDS or max(map(len, words)) > LONGEST_TEXT:
        cause = f"a word list needs 1 to {MOST_WORDS} lines of up to {LONGEST_TEXT} characters"
        raise InputError(cause, name)
    return words


class Server:
    """It answers only at its own secret address, and lets one page at a time use the lesson."""

    def __init__(self, options: LiveOptions, html: str, task: Message) -> None:
        self.options, self.html, self.lesson = options, html, Lesson(options.ear_model)
        self.path, self.host = f"/{secrets.token_urlsafe(24)}/", ""
        self.worker = ThreadPoolExecutor(1)  # for the lesson, so that it never holds up the stream
        self.task = task  # the word list, text and language, for a page that is loaded again
        self.is_in_use = False

    async def run(self, on_ready: Callable[[str], object] | None) -> None:
        connections = set[ServerConnection]()

        class Counted(ServerConnection):
            def connection_made(self, transport: Any) -> None:
                super().connection_made(transport)
                connections.add(self)
                if len(connections) > MOST_CONNECTIONS:
                    transport.abort()

            def connection_lost(self, exc: Exception | None) -> None:
                connections.discard(self)
                super().connection_lost(exc)

        try:
            server = await serve(
                self._talk,
                HOST,
                self.options.port,
                create_connection=Counted,
                process_request=self._answer,
                compression=None,
                max_size=LARGEST_MESSAGE,
                open_timeout=5,
                close_timeout=1,
                server_header=None,
                logger=Logger("live", "CRITICAL"),  # a request that is refused is no fault of ours
            )
        except OSError as error:
            why = "it is in use" if error.errno == errno.EADDRINUSE else explain(error)
            cause = f"cannot listen on port {self.options.port}: {why}. Leave out `port`"
            raise InputError(cause) from None
        async with server:
            self.host = f"{HOST}:{next(iter(server.sockets)).getsockname()[1]}"
            address = f"http://{self.host}{self.path}"
            if on_ready:
                on_ready(address)
            if not self.options.no_browser:  # a browser in the terminal would never return
                Thread(target=webbrowser.open, args=[address], daemon=True).start()
            await server.serve_forever()

    def _answer(self, connection: ServerConnection, request: Request) -> Response | None:
        """The page, a refusal, or None to go on as a WebSocket."""
        is_socket, origins = "Upgrade" in request.headers, request.headers.get_all("Origin")
        is_own = request.headers.get_all("Host") == [self.host] and (
            origins == [f"http://{self.host}"] or not (origins or is_socket)
        )
        path = request.path.encode(errors="replace")
        if not is_own or not secrets.compare_digest(path, self.path.encode()):
            return connection.respond(HTTPStatus.FORBIDDEN, REFUSAL)
        if is_socket:
            return None
        response = connection.respond(HTTPStatus.OK, self.html)
        del response.headers["Content-Type"]
        response.headers.update(HEADERS)
        return response

    async def _talk(self, socket: ServerConnection) -> None:
        if self.is_in_use:
            return await socket.close(SECOND_TAB)
        self.is_in_use = True
        try:
            with suppress(ConnectionClosed):
                await Visit(self, socket).run()
        except (KeyError, IndexError, TypeError, ValueError):
            await socket.close(NOT_UNDERSTOOD)
        finally:
            self.is_in_use = False


class Visit:
    """One page's connection: its stream, and what it asks of the lesson."""

    def __init__(self, server: Server, socket: ServerConnection) -> None:
        self.server, self.lesson, self.socket = server, server.lesson, socket
        self.stream: Stream | None = None
        self.waiting = list[np.ndarray]()  # samples that are too few to make a frame final
        self.sound = np.empty(0, np.float32)  # the end of the stream, enough for an attempt
        self.finder, self.jobs = AttemptFinder(), set[asyncio.Task]()
        self.text, self.language = "", ""  # of what is being practised
        self.level = USUAL_LEVEL  # of the last speech, which the spectrogram's greys are set by

    async def run(self) -> None:
        await self._send("welcome", **self.server.task)
        async for message in self.socket:
            try:
                if isinstance(message, bytes):
                    await self._hear(np.nan_to_num(np.frombuffer(message, "<f4")).clip(-1, 1))
                else:
                    await self._obey(**json.loads(message))
            except InputError as error:
                await self._tell(error)

    async def _obey(self, do: str, **given: Any) -> None:
        if do in ("listen", "practise", "break off") and self.stream:
            self._judge(self.finder.end(self.stream.duration))
        match do:
            case "break off":  # no more sound will come for now, so an attempt has ended
                pass
            case "listen":
                self.stream = Stream(float(given["rate"]), ear_model=self.lesson.ear_model)
                self.waiting, self.sound = [], self.sound[:0]
                await self._send("listening")
            case "practise":
                self.text, text, language = "", str(given["text"]), str(given["language"])
                self.server.task |= {"text": text, "language": language}
                self._start(self._practise(text, language, given.get("target")))
            case "read list":
                name = str(given["name"])
                text = decoded_text(b64decode(given["file"]), name)
                self.server.task["words"] = words = word_list(text, name)
                await self._send("words", words=words)
            case "compare":
                first, second = (self.lesson.attempts[x] for x in given["numbers"])
                self._start(self._compare(given["numbers"], first, second))
            case "catch up":  # a page that was loaded again, or that slept, lacks some attempts
                self._start(self._catch_up(int(given["has"])))
            case _:
                raise KeyError(do)

    async def _hear(self, samples: np.ndarray) -> None:
        if not (stream := self.stream) or not len(samples):
            return
        self.waiting.append(samples)
        if sum(map(len, self.waiting)) < stream.wanted:
            return
        samples, self.waiting = np.concatenate(self.waiting), []
        self.sound = np.append(self.sound[-round((LONGEST_ATTEMPT + 2) * stream.rate) :], samples)
        if not len(frames := await asyncio.to_thread(stream.push, samples)):
            return
        origin = stream.duration - len(self.sound) / stream.rate
        if frames["weight"].any():
            self.level = stream.estimates.levels.speech_low
        await self._send("frames", **_drawn(frames, self.sound, stream.rate, origin, self.level))
        if self.text:
            self._judge(self.finder.spans(frames, PHRASE_END if " " in self.text else WORD_END))

    def _judge(self, spans: list[tuple[float, float]]) -> None:
        """Start to judge these parts of the stream, in s, as attempts at the present text."""
        for span in spans:
            assert self.stream
            rate, end = self.stream.rate, self.stream.duration
            start, stop = (max(len(self.sound) - round((end - x) * rate), 0) for x in span)
            attempt = Recording.from_array(self.sound[start:stop].copy(), rate)
            judged = self.server.worker.submit(self.lesson.judge, attempt, self.text, self.language)
            self._start(self._report_when(asyncio.wrap_future(judged)))

    async def _report_when(self, judged: Awaitable[int]) -> None:
        await self._report(await judged)

    async def _practise(self, text: str, language: str, choice: str | None) -> None:
        """Send a text's target. Attempts are judged only once the text has proved readable."""
        if not text:
            return
        await self._work(self.lesson.choose_target, text, language, choice)
        tract = self.stream.estimates.speaker if self.stream else REFERENCE
        target = await self._work(self.lesson.target, text, language, tract)
        self.text, self.language = text, language
        about = {"text": text, "language": language, "awaitsTeacher": bool(self.lesson.awaited)}
        shown = await self._work(page, target)
        await self._send("target", page=shown, isVoice=target.is_target, **about)

    async def _catch_up(self, first: int) -> None:
        count = await self._work(len, self.lesson.attempts)  # once any that is being judged is done
        for number in range(count)[first:]:
            await self._report(number)

    async def _report(self, number: int) -> None:
        """Send an attempt's verdict, its page and its files, the quickest to make first."""
        send, lesson = partial(self._send, number=number), self.lesson
        await send("attempt", **lesson.attempts[number].summary())
        await send("page", page=await self._work(lesson.beside_target, number))
        await send("files", **await self._work(lesson.files, number))

    async def _compare(self, numbers: list[int], *pair: Utterance) -> None:
        silent = await self._work(partial(page, *pair, has_voice=False))
        shown = await self._work(page, *pair)
        await self._send("comparison", numbers=numbers, page=shown, silentPage=silent)

    def _start(self, job: Coroutine[Any, Any, None]) -> None:
        async def run() -> None:
            with suppress(ConnectionClosed):
                try:
                    await job
                except InputError as error:
                    await self._tell(error)

        if len(self.jobs) >= MOST_JOBS:
            job.close()
            raise OptionError("too much was asked at once: try again")
        self.jobs.add(task := asyncio.create_task(run()))
        task.add_done_callback(self.jobs.discard)

    async def _work(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return await asyncio.wrap_future(self.server.worker.submit(function, *arguments))

    async def _send(self, kind: str, **message: Any) -> None:
        await self.socket.send(json.dumps({"kind": kind} | message))

    async def _tell(self, error: InputError) -> None:
        await self._send("problem", text=str(error).replace("`", ""))


def _drawn(
    frames: Movement, sound: np.ndarray, rate: float, origin: float, level: float
) -> Message:
    """What the page draws of new frames. `origin` is the time at which `sound` starts, in s."""
    fields, is_voiced = frames.value.fields, frames["weight"][:, None] > 0
    recording = Recording(rate, len(sound), 1, lambda start, stop: sound[start:stop, None])
    dark, top = darkness(recording, 0, fields["time"] - origin, TOP, level + SPECTRUM_LEVEL)
    return {
        "time": fields["time"].round(2).tolist(),
        "heard": frames["heard"].tolist(),
        "mouths": pack_mouths(PlotData("", fields)),
        "formants": pack_numbers(np.where(is_voiced, fields["observed"][:, :2], np.nan), 1),
        "darkness": pack_numbers(dark, 1 / 255),
        "top": top,
        "size": fields["speaker"][-1].mean(),
    }
