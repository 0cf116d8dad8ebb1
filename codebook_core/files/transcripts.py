"""Find each recording's transcript, and read its words. See docs/transcripts.md.

A transcript is a file of plain text, timed labels, subtitles or CHAT, or a line in a corpus's list.
"""

import csv
import html
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import chain, groupby
from pathlib import Path

from codebook_core.errors import InputError, OptionError
from codebook_core.files.label_files import timed_words
from codebook_core.files.sources import AUDIO_SUFFIXES, Given, Source, open_source, read_text

OWN_SUFFIXES = (".txt", ".lab", ".cha", ".srt", ".vtt")
LAST_SUFFIXES = (".json", ".tsv")  # Whisper's, but often a result or a description
LISTS = (
    *("*.trans.txt", "metadata.csv", "text", "data/*/text"),
    *("validated.tsv", "train.tsv", "dev.tsv", "test.tsv", "other.tsv"),
)
LIST_REACH = 4  # folders that are searched, from the recording's own upward
AUDIO_FOLDERS = ("wavs", "wav", "clips", "audio")  # which are named after no speaker
NAME_COLUMNS = ("path", "file_name", "audio_file", "file", "id")
TEXT_COLUMNS = ("sentence", "normalized_text", "text", "transcription", "transcript")

Texts = dict[str, str | None]  # by a recording's name. None if it is listed with different texts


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


def with_transcripts(inputs: Iterable[Given]) -> list[Given]:
    """Attach each input's transcript, as its `textgrid`. A list is read once for all of them."""
    lists_in, read = cache(_lists_in), cache(_read_list)
    return [_with_transcript(given, lists_in, read) for given in inputs]


def _with_transcript(
    given: Given, lists_in: Callable[[Path], list[Path]], read: Callable[[Path], Texts | InputError]
) -> Given:
    if not given.places:
        raise OptionError("an input that is no file has no transcript beside it: give `text`")
    path, place = Path(given.path), given.places[0]
    if own := _beside(path, OWN_SUFFIXES):
        return replace(given, textgrid=own)
    lists = [(folder, x) for folder in place.parents[:LIST_REACH] for x in lists_in(folder)]
    for folder, file in lists:
        if isinstance(texts := read(file), InputError):
            return replace(given, textgrid=file, fault=str(texts))
        for name in (x for x in _names(place, folder) if x in texts):
            fault = f"{file} gives '{name}' several texts" if texts[name] is None else ""
            return replace(given, textgrid=file, line=texts[name] or "", fault=fault)
    if own := _beside(path, LAST_SUFFIXES):
        return replace(given, textgrid=own)
    where = f"a line in {lists[0][1].name}" if lists else "a corpus's list"
    if lists and not read(lists[0][1]):
        where += ", which needs lines of name|words, or the columns path and sentence"
    return replace(given, fault=f"it has no transcript, such as {path.stem}.txt or {where}")


def _beside(path: Path, suffixes: Iterable[str]) -> Path | None:
    """The first that exists of NAME.txt, NAME.TXT and whisper.cpp's NAME.wav.txt."""
    names = ((path.stem + x, path.stem + x.upper(), path.name + x) for x in suffixes)
    files = map(path.with_name, chain.from_iterable(names))
    return next((x for x in files if x != path and x.exists()), None)


def _lists_in(folder: Path) -> list[Path]:
    return [x for pattern in LISTS for x in sorted(folder.glob(pattern)) if x.is_file()]


def _names(place: Path, folder: Path) -> list[str]:
    """The names by which a list in `folder` may call a recording. A bare 1 is not ann/1.wav."""
    parts = [*place.parent.relative_to(folder).parts, place.stem]
    if len(parts) == 1 and any((folder / x / place.name).exists() for x in AUDIO_FOLDERS):
        return []  # the list speaks of its namesake
    own = [x for x in parts[:-1] if x not in AUDIO_FOLDERS] + parts[-1:]
    names_speaker = len(own) > 1 and place.stem.startswith((own[-2] + "-", own[-2] + "_"))
    return ["/".join(parts), *(x.join(own) for x in "/-_"), *[place.stem] * names_speaker]


def _read_list(file: Path) -> Texts | InputError:
    """Read a corpus's list. An error is returned and not raised, so that it is cached too."""
    texts: Texts = {}
    try:
        for name, text in _table_rows(file) if file.suffix in (".csv", ".tsv") else _kaldi(file):
            stem, _, suffix = (name := name.strip().replace("\\", "/")).rpartition(".")
            name = (stem if f".{suffix.lower()}" in AUDIO_SUFFIXES else name).removeprefix("./")
            texts[name] = text.strip() if texts.get(name, text.strip()) == text.strip() else None
    except csv.Error as error:
        return InputError(f"its quotes are wrong: {error}", file)
    except InputError as error:
        return error
    return texts


def _lines(file: Path) -> Iterator[str]:
    with open_source(file) as source:
        return (line[0] for line in re.finditer(r"[^\r\n]+", read_text(source)))


def _table_rows(file: Path) -> Iterator[tuple[str, str]]:
    """Each name and text, by the header's columns or as LJ Speech's name|written|spelt out."""
    lines = _lines(file)
    for line in lines:
        delimiter = next((x for x in "|\t;" if x in line), ",")
        header = [x.strip('" ').lower() for x in line.split(delimiter)]
        name, text = (
            [header.index(x) for x in y if x in header] for y in (NAME_COLUMNS, TEXT_COLUMNS)
        )
        if name and text:
            for row in _cells(lines, delimiter):
                end = None if text[0] == len(header) - 1 else text[0] + 1  # for unquoted commas
                if len(row) > name[0]:
                    yield row[name[0]], delimiter.join(row[text[0] : end])
        elif delimiter == "|":
            first, *fields = (x.strip('" ') for x in line.split("|"))
            yield first, _words_field(fields)


def _cells(lines: Iterator[str], delimiter: str) -> Iterator[list[str]]:
    if delimiter in ",;":
        return csv.reader((x + "\n" for x in lines), delimiter=delimiter, strict=True)
    # Common Voice leaves quotes open, which must not swallow the next cell or line.
    return ([x.strip('"') for x in line.split(delimiter)] for line in lines)


def _kaldi(file: Path) -> Iterator[tuple[str, str]]:
    """Each name and text of Kaldi's `text`. Its `segments` and `wav.scp` give the recordings."""

    def rows(path: Path) -> list[tuple[str, str]]:
        return [(x[0], " ".join(x[1:])) for x in map(str.split, _lines(path)) if x]

    texts, segments, paths = rows(file), file.with_name("segments"), file.with_name("wav.scp")
    if file.name == "text" and segments.is_file():
        said, timed = dict(texts), defaultdict(list)
        for utterance, rest in rows(segments):
            if not (found := re.match(r"(\S+) (\d+\.?\d*) ", rest)):
                raise InputError(f"'{utterance}' needs a recording, a start and an end", segments)
            timed[found[1]].append((float(found[2]), said.get(utterance, "")))
        texts = [(name, " ".join(x for _, x in sorted(own))) for name, own in timed.items()]
    commands = dict(rows(paths)) if file.name == "text" and paths.is_file() else {}
    for name, text in texts:
        words = [x.strip("'\"") for x in commands.get(name, "").split()]
        path = Path(next((x for x in words if Path(x).suffix.lower() in AUDIO_SUFFIXES), name))
        # The corpus may have been moved since, so any ending of the path names the recording.
        yield from (("/".join(path.parts[n:]), text) for n in range(len(path.parts)))


def read_transcript(source: Source) -> str:
    """Read a transcript's words, without times, speakers' tags, codes or the recording's name."""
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
        text = _words_field(text.split("|")[1:])
    elif re.search(r"\d\D|\D\d", name):  # a recording may be named after its word or its number
        text = re.sub(rf"\A{re.escape(name)}\s", "", text)
    return without_speakers(timed_words(text))


def _words_field(fields: list[str]) -> str:
    """Pick the text among a line's fields. The other is the same with digits, or a speaker."""
    return max(fields[:2], key=lambda x: (len(x.split()), not re.search(r"\d", x), len(x)))


def without_speakers(text: str) -> str:
    """Join lines, and drop the tags that name speakers.

    A tag that may have been said, as "No:" may and "Ann:" may not, is put in parentheses, so that
    the sound decides.
    """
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
    """The start of a line, if that is one word or up to three capitalised ones, and a colon."""
    tag = found[0] if (found := _POSSIBLE_TAG.match(line)) else ""
    words = tag.split()
    return "" if len(words) > 1 and any(word[0].islower() for word in words) else tag


def _subtitle_lines(text: str) -> str:
    """The text of subtitles. SubRip is WebVTT with no heading, and with commas in its times."""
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
    """All that was audible in a CHAT transcript, with retracings and fillers."""
    from rustling.chat import CHAT

    tiers = re.sub(r"\n(?![*%@])", " ", _CHAT_EVENT.sub("", text))  # each on one line
    chat = CHAT.from_strs([tiers], parallel=False, strict=False, mor_tier=None, gra_tier=None)
    said = " ".join(utterance.audible or "" for utterance in chat.utterances())
    # eSpeak would read out the signs of compounds, of terminators and of soft speech.
    return " ".join(re.sub(r'\+[/".]*(?=[.?!])|[+_°]', " ", said).split())
