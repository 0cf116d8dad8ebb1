"""The command live, as its page talks to it: the lesson, and what it refuses."""

import csv
import io
import json
import re
import signal
import socket
from base64 import b64decode, b64encode
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import pytest
import soundfile
from websockets import ConnectionClosed, InvalidStatus

import codebook_core as vt
from codebook_core.ear.advice import advice
from codebook_core.ear.settings import PHONE_CLASSES
from codebook_core.pipeline import live
from codebook_core.pipeline.practice import Lesson, Utterance
from codebook_core.speech.recording import Recording
from tests.helpers import live_server, open_socket, run, said_after_a_pause, wait_until

RATE = 16_000


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("live")


@pytest.fixture(scope="module")
def address(folder):
    with live_server(folder, "--text", "cool") as (process, address):
        yield urlsplit(address)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0 and "Traceback" not in process.stderr.read()


class Page:
    def __init__(self, connection):
        self.connection = connection

    def ask(self, do, **details):
        self.connection.send(json.dumps({"do": do} | details))

    def next(self, kind, after_problems=False):
        while (message := json.loads(self.connection.recv(120)))["kind"] != kind:
            assert after_problems or message["kind"] != "problem", message
        return message

    def say(self, samples):
        for piece in np.array_split(np.append(samples, np.zeros(RATE)).astype("<f4"), 20):
            self.connection.send(piece.tobytes())
        return self.next("attempt") | self.next("page") | self.next("files")


@contextmanager
def visit(address):
    """The server may take a moment to notice that the last page has gone."""
    with ExitStack() as stack:

        def is_welcome():
            pages.append(Page(stack.enter_context(open_socket(address))))
            try:
                pages[-1].welcome = pages[-1].next("welcome")
            except ConnectionClosed:
                return False
            return True

        pages = []
        wait_until(is_welcome)
        yield pages[-1]


def get(address, path=None, **headers):
    connection = HTTPConnection(address.hostname, address.port, timeout=60)
    connection.request("GET", path or address.path, headers=headers)
    with connection.getresponse() as response:
        return response.status, response.read().decode()


def test_a_lesson_names_a_mistake_takes_a_teacher_and_writes_nothing(address, folder, tmp_path):
    with visit(address) as page:
        page.ask("listen", rate=RATE)
        page.ask("practise", text="cool", language="en-us")
        assert not page.next("target")["isVoice"]
        wrong = page.say(said_after_a_pause("tool", tmp_path))
        assert wrong["heard"].startswith("t") and "t for k" in wrong["verdicts"][0]["text"]
        assert "back of your tongue" in wrong["verdicts"][0]["advice"]

        page.ask("practise", text="cool", language="en-us", target="next attempt")
        assert page.next("target")["awaitsTeacher"]
        right = page.say(said_after_a_pause("cool", tmp_path))
        assert right["isTarget"] and right["heard"].startswith("k")
        page.ask("practise", text="cool", language="en-us")
        assert page.next("target")["isVoice"]
        page.ask("compare", numbers=[0, 1])
        assert "Teacher 2" in page.next("comparison")["page"]

    with visit(address) as page:  # as after a reload, or after sleep
        page.ask("catch up", has=0)
        assert [page.next("attempt")["name"] for _ in "12"] == ["Attempt 1", "Teacher 2"]

    (tmp_path / "kept.h5").write_bytes(b64decode(wrong["h5"]))
    kept = vt.read(tmp_path / "kept.h5")
    samples, rate = soundfile.read(io.BytesIO(b64decode(wrong["wav"])))
    assert "k" in kept["label"] and kept["time"][-1] == pytest.approx(len(samples) / rate, abs=0.04)
    rows = list(csv.DictReader(b64decode(right["table"]).decode().splitlines()))
    assert (rows[0]["attempt"], rows[0]["kind"], rows[-1]["attempt"]) == (
        "Attempt 1",
        "replaced",
        "Teacher 2",
    )
    assert len(wrong["silentPage"]) < len(wrong["page"]) - len(samples) / 2
    assert list(folder.iterdir()) == []


def test_an_attempt_is_kept_if_the_sound_stops_or_the_word_changes_before_it_ends(tmp_path):
    word = said_after_a_pause("key", tmp_path).astype("<f4")
    word = word[: np.flatnonzero(np.abs(word) > 0.01)[-1] + RATE // 10]
    endings = [{"do": "break off"}, {"do": "practise", "text": "???", "language": "en-us"}]
    with live_server(tmp_path) as (_, address):
        with visit(urlsplit(address)) as page:
            page.ask("listen", rate=RATE)
            page.ask("practise", text="key", language="en-us")
            page.next("target")
            for ending in endings:
                page.connection.send(word.tobytes())
                page.ask(**ending)
                assert page.next("attempt", after_problems=True)["text"] == "key"
        with visit(urlsplit(address)) as page:
            assert page.welcome["text"] == "???"


def test_a_noise_does_not_take_the_teachers_turn_and_a_phrase_keeps_its_spaces(rng, tmp_path):
    lesson = Lesson(None)
    lesson.choose_target("a key", "en-us", "next attempt")
    with pytest.raises(vt.InputError, match="only a noise"):
        lesson.judge(Recording.from_array(rng.normal(0, 1e-3, RATE), RATE), "a key", "en-us")
    sound = Recording.from_array(said_after_a_pause("a key", tmp_path), RATE)
    first, second = (lesson.attempts[lesson.judge(sound, "a key", "en-us")] for _ in "12")
    assert first.is_target and not second.is_target and len(first.summary()["heard"].split()) == 2


def test_a_sound_that_only_just_passed_is_called_unsure():
    said = vt.synth(text="key")
    match = np.where(said["label"] == "k", 0.6, 0.9)
    track = replace(said.value.plus({"match": match}), text={"heard": said["label"]})
    assert Utterance("", "key", "", vt.Movement.of(track)).summary()["unsure"] == "k"


def test_the_page_stops_in_the_closure_of_the_wrong_sound(tmp_path):
    lesson = Lesson(None)
    lesson.judge(Recording.from_array(said_after_a_pause("tool", tmp_path), RATE), "cool", "en-us")
    time = float(re.search(r'"opensAt":([\d.]+)', lesson.beside_target(0))[1])
    target = vt.synth(text="cool")
    assert np.interp(time, target.time, target.tongue_body_gap) < 0.5


def test_only_its_own_address_name_and_origin_are_answered(address):
    status, html = get(address)
    assert address.hostname == "127.0.0.1" and status == 200 and "default-src 'none'" in html
    refused = [
        get(address, "/"),
        get(address, address.path[:-2] + "/"),
        get(address, Host=f"example.org:{address.port}"),
        get(address, Origin="http://example.org"),
    ]
    assert refused == [(403, live.REFUSAL)] * 4
    for origin in ("http://example.org", "null", None):
        with pytest.raises(InvalidStatus, match="403"):
            open_socket(address, origin=origin)


def test_a_second_tab_and_a_message_that_no_page_sends_are_turned_away(address):
    large = bytes(live.LARGEST_MESSAGE + 4)
    for message, code in ((large, 1009), ("[]", 1008), ('{"do": "x"}', 1008), (b"odd", 1008)):
        with visit(address) as page:
            with open_socket(address) as second, pytest.raises(ConnectionClosed, match="4001"):
                second.recv(60)
            with pytest.raises(ConnectionClosed) as closed:
                page.connection.send(message)
                page.connection.recv(60)
            assert closed.value.rcvd is None or closed.value.rcvd.code == code


def test_connections_are_limited(address):
    with ExitStack() as stack:
        for _ in range(live.MOST_CONNECTIONS):
            stack.enter_context(socket.create_connection((address.hostname, address.port)))
        with pytest.raises(ConnectionError):
            get(address)


def test_a_mistake_is_told_on_the_page_and_the_lesson_goes_on(address):
    mistakes = {
        "200 characters": ("practise", {"text": "a" * 201, "language": "en-us"}),
        "language": ("practise", {"text": "a", "language": "klingonese"}),
        "rate": ("listen", {"rate": 100}),
        "empty.txt": ("read list", {"name": "empty.txt", "file": ""}),
    }
    with visit(address) as page:
        for cause, (do, details) in mistakes.items():
            page.ask(do, **details)
            assert cause in page.next("problem")["text"]
        saved = '\r\n"été";\r\n\r\nthe key,\r\n'.encode("utf-16")
        page.ask("read list", name="words.csv", file=b64encode(saved).decode())
        assert page.next("words")["words"] == ["été", "the key"]


def test_a_port_in_use_is_one_line(address):
    done = run("live", "--no-browser", "--port", address.port, expect=1)
    assert b"in use" in done.stderr and done.stderr.count(b"\n") == 1 and not done.stdout


@pytest.mark.parametrize(
    ("meant", "heard", "moves"),
    [
        ("y", "i", ["round your lips"]),
        ("y", "u", ["bring your tongue forward"]),
        ("ɛ̃", "ɛ", ["let the air through your nose too"]),
        ("b", "p", ["turn your voice on"]),
        ("k", "t", ["raise the back of your tongue to the soft palate"]),
        ("t", "s", ["stop the air completely, then let it go"]),
        ("aɪ", "a", ["glide on to ɪ"]),
        ("a", "aɪ", ["hold the vowel still, with no glide"]),
        ("tʃ", "ʃ", ["stop the air, and let it go slowly into ʃ"]),
        ("tʃ", "t", ["stop the air, and let it go slowly into ʃ"]),
        ("ʃ", "tʃ", ["do not stop the air first"]),
        ("t", "tʃ", ["let it go quickly, with no hiss"]),
        ("ɚ", "ə", ["curl or bunch your tongue, as for r"]),
        ("i", "i", []),
    ],
)
def test_advice_is_the_feature_in_which_two_phones_differ(meant, heard, moves):
    assert advice(meant, heard) == moves


def test_there_is_advice_for_any_two_phones_that_the_ear_tells_apart():
    phones = [x for x in PHONE_CLASSES if x]
    lacking = [(a, b) for a in phones for b in [*phones, ""] if a != b and not advice(a, b)]
    assert lacking == []
