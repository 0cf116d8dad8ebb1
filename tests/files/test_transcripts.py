"""Transcripts as people and corpora write them, and each recording's language by its folder."""

import json
from pathlib import Path

import pytest

import codebook_core as vt
from codebook_core.errors import InputError, OptionError
from codebook_core.files import transcripts
from codebook_core.files.sources import open_source
from codebook_core.files.transcripts import read_transcript
from codebook_core.options import InputOptions, TrackOptions
from codebook_core.pipeline.job import Job
from codebook_core.pipeline.labels import read_labels
from codebook_core.pipeline.pooling import corpus_items

SRT = "1\n00:00:00,000 --> 00:00:01,500\n<i>keep</i>\nten\n\n2\n00:00:01,500 --> 00:00:02,000\n42\n"
VTT = """WEBVTT - a title
Language: en

STYLE
::cue { color: red }

first
00:00.000 --> 00:01.500 align:start
<v Ann Lee>keep<00:00:00.500><c> ten</c><00:00:01.000> &amp;

NOTE not said

silent
00:01.500 --> 00:01.600

last
00:01.600 --> 00:02.000
&gt;&gt; [SPEAKER_00]: maps
"""
CHAT = """@UTF8
@Begin
@Participants:\tCHI Target_Child,
\tMOT Mother
*CHI:\t<I want> [/] I want &-um 0the ice+cream &=points:cone
\t(be)cause (.) he goed [: went] [* m] xxx +... \x15100_900\x15
%com:\tpoints at
\tthe cone
*MOT:\t&{l=laughs yes &}l=laughs &*CHI:mhm b@l ?
@End
"""
CHAT_WORDS = "I want I want um ice cream cause he goed . yes mhm b ?"
VOICE = "client_id\tpath\tsentence_id\tsentence\tup_votes\n"


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def words_of(name, content):
    write({name: content})
    with open_source(name) as source:
        return read_transcript(source)


def found(*inputs, **options):
    """Each recording's pronunciation, or its error, by its path."""
    reading, answers = InputOptions(**options), {}
    for item in corpus_items(Job("", reading, {}), list(inputs), TrackOptions()):
        try:
            answer = read_labels(item, None, reading).pronunciation
        except InputError as error:
            answer = str(error)
        answers[Path(item.path).as_posix()] = answer
    return answers


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.lab", "0 1200000 sil\n1200000 5000000 key", "key"),
        ("a.txt", "0.25\t0.8\tkey", "key"),
        ("u_01.txt", "u_01|2 maps|two maps", "two maps"),
        ("21.txt", "21 people", "21 people"),
        ("a.txt", "1 2 3 go", "1 2 3 go"),
        ("a.txt", "1.5 1.5 litres", "1.5 1.5 litres"),
        ("a.txt", "0.1\t0.5\tone\n\\\t100.0\t900.0\n0.5\t0.5\tclick\n0.5\t0.9\ttwo\n", "one two"),
        *((name, SRT, "keep ten 42") for name in ("a.txt", "a.srt")),
        *((name, VTT, "keep ten & maps") for name in ("a.txt", "a.vtt")),
        *((name, CHAT, CHAT_WORDS) for name in ("a.txt", "a.cha")),
        ("a.txt", "[00:00.000 --> 00:01.000]  S1: keep\n[1.00s -> 2.00s] ten", "keep ten"),
        ("a.tsv", "start\tend\ttext\n0\t900\tkeep\n900\t900\t\n900\t2000\tten\n", "keep ten"),
        ("a.json", json.dumps({"segments": [{"text": " keep"}, {"text": " ten"}]}), "keep ten"),
    ],
)
@pytest.mark.parametrize(("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-16")])
def test_a_transcript_gives_only_its_words(name, content, words, newline, encoding):
    assert words_of(name, content.replace("\n", newline).encode(encoding)) == words


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("SPEAKER 1: go (coughs) on Speaker 2: yes", "go (coughs) on yes"),
        ("INT: go\nP01: on\nA: now", "go on now"),
        (">> go >> on\n[SPEAKER_00]: now", "go on now"),
        ("Speaker 1  0:03\ngo\n00:00:05 Speaker B (00:05): on", "go on"),
        ("Ann: go\nDr. Lee: No\nAnn: on\nDr. Lee: yes\nNo: a pig", "go No on yes (No:) a pig"),
        ("\x1b[32mSPEAKER\xa01: go\x1b[0m", "go"),
        ("Ann: go", "(Ann:) go"),
        ("No: a pig\nNo: a cow", "(No:) a pig (No:) a cow"),
        ("Chapter 1: pigs", "(Chapter 1:) pigs"),
        *((x, x) for x in ("He said: go", "10:30 is late", "/ki: pi:/", "A cat. It is: a pig")),
    ],
)
def test_a_tag_is_dropped_or_left_for_the_sound_to_judge(content, words):
    assert words_of("a.txt", content) == words


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.srt", SRT.replace("00:00:02,000", "soon"), "each subtitle needs"),
        ("a.txt", "0.100000\tn/a\tone\n0.500000\t0.900000\ttwo", "two times and a label"),
        ("a.vtt", "WEBVTT\n", "each subtitle needs"),
        ("a.json", '{"speaker": 1}', "no transcript"),
        ("a.tsv", "time\tF1\n0\t500", "no transcript"),
    ],
)
def test_a_damaged_transcript_is_refused(name, content, cause):
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        words_of(name, content)


@pytest.mark.parametrize(
    ("lists", "first", "second"),
    [
        ({"7/1-7.trans.txt": "1-7-1 one\n1-7-10 two"}, "7/1-7-1", "7/1-7-10"),
        ({"metadata.csv": 'a|"1|"one|remark\nb|two|\n'}, "wavs/a", "wavs/b"),
        ({"metadata.csv": 'file_name,text\nx/a.wav,"\none"\ny/a.wav,two'}, "x/a", "y/a"),
        (
            {"validated.tsv": VOICE + 'c\ta.mp3\t9\t"one\t2\nc\tb.mp3\t8\ttwo\t2'},
            "clips/a",
            "clips/b",
        ),
        ({"text": "ann-1 one\nbob_1\ttwo"}, "wav/ann/1", "wav/bob/bob_1"),
        (
            {
                "data/train/text": "a one\nb two",
                "data/train/wav.scp": "a /old/x/b.wav\nb sox x/a.wav -t wav - |",
            },
            "x/b",
            "x/a",
        ),
        ({"text": "a six\nb two", "a.wav.srt": "1\n00:00:00,000 --> 00:00:01,000\none"}, "a", "b"),
    ],
)
def test_each_recording_gets_its_own_line(lists, first, second):
    write(lists | {f"{first}.wav": "", f"{second}.wav": ""})
    expected = {f"{first}.wav": ["one"], f"{second}.wav": ["two"]}
    assert {name: x.words for name, x in found(".", transcripts=True).items()} == expected
    assert found(f"{second}.wav", transcripts=True)[f"{second}.wav"].words == ["two"]


def test_kaldis_segments_are_joined_in_order_of_time():
    write({"text": "u two\nv one", "segments": "u a 10.0 11\nv a 9.5 10", "a.wav": ""})
    assert found(".", transcripts=True)["a.wav"].words == ["one", "two"]


def test_no_recording_gets_anothers_text():
    write(dict.fromkeys(["wavs/1.wav", "1.wav", "ann/1.wav", "wavs/2.wav", "wavs/3.wav"], ""))
    write({"metadata.csv": "1|one\n2|two\n2|six\n30|ten", "bad/text": b"\0\1\0", "bad/1.wav": ""})
    answers = found(".", transcripts=True)
    assert answers["wavs/1.wav"].words == ["one"]
    assert "gives '2' several texts" in answers["wavs/2.wav"]
    assert "text: it is not text" in answers["bad/1.wav"]
    assert all("has no transcript" in answers[x] for x in ("1.wav", "ann/1.wav", "wavs/3.wav"))


def test_a_list_is_read_once(monkeypatch):
    write({"text": "a one\nb two", "a.wav": "", "b.wav": ""})
    read, calls = transcripts.read_text, []
    monkeypatch.setattr(transcripts, "read_text", lambda x: calls.append(x) or read(x))
    assert len(found(".", transcripts=True)) == 2 and len(calls) == 1


@pytest.mark.parametrize(
    ("path", "named", "code"),
    [
        ("c/sv-SE/a.wav", "c", "sv"),
        ("c/de/fr/clips/a.wav", "c", "fr"),
        ("fr/my_data/id_001/a.wav", "fr", "fr"),
        ("fr/clips/a.wav", "fr/clips", "fr"),
        ("fr/ann/a.wav", "fr/ann/a.wav", "fr"),
    ],
)
def test_a_recordings_language_is_its_nearest_folders(path, named, code):
    write({path: ""})
    by_folder = found(named, text="six", language="folder")
    assert by_folder == found(named, text="six", language=code) != found(named, text="six")


def test_no_language_is_taken_from_above_what_was_named():
    write({"fr/c/ann/a.wav": "", "fr/c/de/a.wav": ""})
    answers = found("fr/c", text="so", language="folder")
    assert "its folder 'ann' is no language" in answers["fr/c/ann/a.wav"]
    assert answers["fr/c/de/a.wav"].phones[0].label == "z"
    with pytest.raises(OptionError, match="folder needs recordings"):
        vt.synth(text="so", language="folder")


def test_a_result_depends_only_on_its_own_line_and_language():
    def run(corpus):
        return vt.track(corpus, transcripts=True, language="folder", output="out", jobs=1).tally()

    vt.synth(text="tea", audio="tea.wav")
    sound = Path("tea.wav").read_bytes()
    write({"en/wavs/a.wav": sound, "en/wavs/b.wav": sound, "en/metadata.csv": "a|tea\nb|key"})
    assert run("en") == "2 done, 0 skipped, 0 failed"
    write({"en/metadata.csv": "b|tee\na|tea"})
    assert run("en") == "1 done, 1 skipped, 0 failed"
    assert set(vt.read("out/wavs/b.h5")["word"]) == {"", "tee"}
    Path("en").rename("en-GB")
    assert run("en-GB") == "2 done, 0 skipped, 0 failed"
    assert vt.read("out/wavs/a.h5").provenance.settings["language"] == "en-gb"
    for command in (vt.track, vt.invert):
        alone = command("en-GB/wavs/a.wav", text="tea", language="folder")
        assert alone.provenance.settings["language"] == "en-gb"


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("u_01.txt", "u_01|ten maps|ann", "ten maps"),
        ("u_01.txt", "u_01|ann|ten maps", "ten maps"),
        ("a.tsv", "start\tend\ttext\n0\t900\tten\n\t1800\tmaps\n", "ten maps"),
        (
            "a.vtt",
            "WEBVTT\n\n00:00.000 --> 00:01.000\nten<00:00.500><c> big</c>\n\n"
            "00:01.000 --> 00:02.000\nten big\nmaps<00:01.500><c> here</c>\n",
            "ten big maps here",
        ),
    ],
)
def test_a_speakers_field_an_empty_time_and_rolling_captions(tmp_path, name, content, words):
    (tmp_path / name).write_text(content)
    with open_source(tmp_path / name) as source:
        assert read_transcript(source) == words
