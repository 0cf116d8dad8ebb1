"""The words of one recording's transcript: plain text, timed labels, subtitles or CHAT."""

import html
import json
import re
from collections import Counter
from itertools import groupby

from codebook_core.errors import InputError
from codebook_core.files.label_files import timed_words
from codebook_core.files.sources import Source, read_text

_COLOUR = re.compile(r"\x1b\[[\d;]*m")  # in what was copied from a terminal
_CLOCK = r"\d+(?::\d\d){1,2}(?:[.,]\d+)?"
_CUE_TIMES = re.compile(rf"^ *{_CLOCK} *-->.*", re.MULTILINE)
# Before a line: Whisper's [00:00.000 --> 00:02.600], a bare 00:01:02, or the >> or - of a new turn.
_LINE_START = re.compile(r"^(?:\s|>>+|[-–—]\s|\[\d[\d:.,s >-]*\]|\d+:\d\d:\d[\d.]+)*")
_ROLE = r"(?i:speaker|spk|int|interviewer|interviewee|participant|respondent)(?:[ _]?\d+| \w)?"
# Tags that nobody says: SPEAKER 1:, S1:, A:, [Ann]:, and a line such as "Speaker 1  0:03".
_SURE_TAG = re.compile(
    rf"^(?:{_ROLE}|[A-Z]|[A-Za-z]+_?\d+|\*[A-Z]+|\[[^]]*\]|\([^)]*\)) *(?:\({_CLOCK}\))?[:：](?!\d)"
    rf"|^{_ROLE}\s+{_CLOCK}$|\b(?:SPEAKER|Speaker)[ _]\d+:(?!\d)"
)
_POSSIBLE_TAG = re.compile(r"(?:[^\s:：,/()[\]<>{}]{1,20} ?){1,3}+(?::(?=\s|$)|：)")
# CHAT's events, its marks of who interposes a word, and its stand-ins for unclear speech.
_CHAT_EVENT = re.compile(r"&[={}]\S+|&\*\w+:|\b(?:xxx|yyy|www)\b(?:@\w+)?")


def read_transcript(source: Source) -> str:
    """Its words, without times, speakers' tags, codes or the recording's name."""
    lines = _COLOUR.sub("", read_text(source)).splitlines()
    text = "\n".join(line.strip() for line in lines).strip()
    suffix, name = source.path.suffix.lower(), source.path.stem
    if suffix == ".cha" or re.search(r"^@(UTF8|Begin)$|^\*[A-Z\d]{3}:\t", text, re.MULTILINE):
        return _chat_words(text)
    if suffix in (".srt", ".vtt") or _CUE_TIMES.search(text):
        text = _subtitle_lines(text)
    elif suffix in (".json", ".tsv") or re.match(r'\{\s*"\w+":|start\tend\ttext', text):
        text = _whisper_lines("\n".join(lines).strip())  # whose first cells may be empty
    elif text.startswith(f"{name}|"):
        text = words_field(text.split("|")[1:])
    elif re.search(r"\d\D|\D\d", name):  # a recording may be named after its word or its number
        text = re.sub(rf"\A{re.escape(name)}\s", "", text)
    return without_speakers(timed_words(text))


def words_field(fields: list[str]) -> str:
    """LJ Speech follows its words with the same spelt out, and other lists add a speaker."""
    return max(fields[:2], key=lambda x: (len(x.split()), not re.search(r"\d", x), len(x)))


def without_speakers(text: str) -> str:
    """On one line. Only the sound tells Ann: from No:, so such a tag is put in parentheses."""
    lines = [_LINE_START.sub("", " ".join(line.split())) for line in text.splitlines()]
    tags = [_possible_tag(line) for line in lines]
    turns, words = Counter(filter(None, tags)), []
    for line, tag in zip(lines, tags, strict=True):
        if tag and not _SURE_TAG.match(line):
            is_in_dialogue = len(turns) > 1 and turns[tag] > 1
            line = ("" if is_in_dialogue else f"({tag}) ") + line.removeprefix(tag)
        words += _SURE_TAG.sub("", line).split()
    return " ".join(word for word in words if word != ">>")


def _possible_tag(line: str) -> str:
    """Its start, if that is one word or up to three capitalised ones, and then a colon."""
    tag = found[0] if (found := _POSSIBLE_TAG.match(line)) else ""
    words = tag.split()
    return "" if len(words) > 1 and any(word[0].islower() for word in words) else tag


def _subtitle_lines(text: str) -> str:
    """SubRip is WebVTT with no heading, and with commas in its times."""
    import webvtt

    dotted = _CUE_TIMES.sub(lambda times: times[0].replace(",", "."), text)
    try:
        cues = webvtt.from_string("WEBVTT\n\n" + dotted).captions
    except (webvtt.errors.MalformedFileError, webvtt.errors.MalformedCaptionError):
        cues = []
    if not cues or len(cues) != text.count("-->"):  # the library passes over a damaged cue
        raise InputError(
            "each subtitle needs a blank line before it, times such as "
            "00:00:01,000 --> 00:00:02,500, and its words on the next line"
        )
    lines = [line for cue in cues for line in cue.text.splitlines()]
    if re.search(rf"<{_CLOCK}>", text):  # captions that roll show each line again
        lines = [line for line, _ in groupby(filter(None, map(str.strip, lines)))]
    return html.unescape("\n".join(lines))


def _whisper_lines(text: str) -> str:
    """From Whisper's table or its JSON."""
    header, *rows = ([x.strip('" ') for x in line.split("\t")] for line in text.split("\n"))
    if {"start", "text"} <= {*(header := [x.lower() for x in header])}:
        return "\n".join(dict(zip(header, row, strict=False)).get("text", "") for row in rows)
    try:
        found = json.loads(text)
        parts = found.get("segments") or found.get("transcription") or [found]
        return "\n".join(part["text"] for part in parts)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError("it is no transcript, as Whisper writes in JSON or as a table") from None


def _chat_words(text: str) -> str:
    """All that was audible, with retracings and fillers."""
    from rustling.chat import CHAT

    tiers = re.sub(r"\n(?![*%@])", " ", _CHAT_EVENT.sub("", text))  # each on one line
    chat = CHAT.from_strs([tiers], parallel=False, strict=False, mor_tier=None, gra_tier=None)
    said = " ".join(utterance.audible or "" for utterance in chat.utterances())
    # eSpeak would read out the signs of compounds, of terminators and of soft speech.
    return " ".join(re.sub(r'\+[/".]*(?=[.?!])|[+_°]', " ", said).split())
