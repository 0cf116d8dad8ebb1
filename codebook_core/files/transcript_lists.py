"""Finding each recording's transcript: a file of its own, or its line in a corpus's list."""

import csv
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import chain
from pathlib import Path

from codebook_core.errors import InputError, OptionError
from codebook_core.files.sources import AUDIO_SUFFIXES, Given, open_source, read_text
from codebook_core.files.transcripts import words_field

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


def with_transcripts(inputs: Iterable[Given]) -> list[Given]:
    """Each with its text's file in a TextGrid's place. A list is read once for all of them."""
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
    """NAME.txt, NAME.TXT, or NAME.wav.txt as whisper.cpp writes it."""
    names = ((path.stem + x, path.stem + x.upper(), path.name + x) for x in suffixes)
    files = map(path.with_name, chain.from_iterable(names))
    return next((x for x in files if x != path and x.exists()), None)


def _lists_in(folder: Path) -> list[Path]:
    return [x for pattern in LISTS for x in sorted(folder.glob(pattern)) if x.is_file()]


def _names(place: Path, folder: Path) -> list[str]:
    """What a list in `folder` may call a recording. A bare 1 does not name ann/1.wav."""
    parts = [*place.parent.relative_to(folder).parts, place.stem]
    if len(parts) == 1 and any((folder / x / place.name).exists() for x in AUDIO_FOLDERS):
        return []  # the list speaks of its namesake
    own = [x for x in parts[:-1] if x not in AUDIO_FOLDERS] + parts[-1:]
    names_speaker = len(own) > 1 and place.stem.startswith((own[-2] + "-", own[-2] + "_"))
    return ["/".join(parts), *(x.join(own) for x in "/-_"), *[place.stem] * names_speaker]


def _read_list(file: Path) -> Texts | InputError:
    """An error is returned, so that it is cached too, and fails only the list's own recordings."""
    texts: Texts = {}
    try:
        for name, text in _table_rows(file) if file.suffix in (".csv", ".tsv") else _kaldi(file):
            stem, _, suffix = (name := name.strip().replace("\\", "/")).rpartition(".")
            name = (stem if f".{suffix.lower()}" in AUDIO_SUFFIXES else name).removeprefix("./")
            texts[name] = text.strip() if texts.get(name, text.strip()) == text.strip() else None
    except (InputError, csv.Error) as error:
        return (
            error
            if isinstance(error, InputError)
            else InputError(f"its quotes are wrong: {error}", file)
        )
    return texts


def _lines(file: Path) -> Iterator[str]:
    with open_source(file) as source:
        return (line[0] for line in re.finditer(r"[^\r\n]+", read_text(source)))


def _table_rows(file: Path) -> Iterator[tuple[str, str]]:
    """By its header's columns or, as LJ Speech has no header, as name|written|spelt out."""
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
            yield first, words_field(fields)


def _cells(lines: Iterator[str], delimiter: str) -> Iterator[list[str]]:
    if delimiter in ",;":
        return csv.reader((x + "\n" for x in lines), delimiter=delimiter, strict=True)
    # Common Voice leaves quotes open, which must not swallow the next cell or line.
    return ([x.strip('"') for x in line.split(delimiter)] for line in lines)


def _kaldi(file: Path) -> Iterator[tuple[str, str]]:
    """Lines of a name and words. Beside `text`, `segments` and `wav.scp` say whose they are."""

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
