"""Read tiers from .lab files, TIMIT's .phn and .wrd, Kaldi's .ctm and ELAN's .eaf.

pympi would read ELAN's XML, but would not time its subdivisions, which is most of the work.
"""

import math
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import lru_cache
from graphlib import TopologicalSorter
from itertools import pairwise, takewhile
from pathlib import Path, PurePath, PureWindowsPath
from statistics import median
from typing import Self
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np

from codebook_core.errors import InputError, listed
from codebook_core.files.sources import AUDIO_SUFFIXES, Input, Source, open_source, read_text
from codebook_core.speech.alphabets import central_phone
from codebook_core.trajectory import Trajectory

Spans = list[tuple[float, float, str]]  # start, end and label, in order
Points = list[tuple[float, str]]  # time and label

HTK_RATE, TIMIT_RATE = 10**7, 16_000  # units of time in a second
TIMIT_SUFFIXES = (".phn", ".wrd")  # whose times count samples
USUAL_RATES = (8000, 10_000, 11_025, 16_000, 20_000, 22_050, 24_000, 32_000, 44_100, 48_000, 96_000)
END_SLACK = 0.05  # s between the ends of a recording and of labels that cover all of it
_NUMBER = r"[-+]?(?:\d{1,20}(?:[.,]\d*)?|\.\d+)(?:[eE][-+]?\d\d?)?"
_LAB_ROW = re.compile(rf"({_NUMBER})\s+({_NUMBER})(?:\s+(.*))?")
_CTM_ROW = re.compile(rf"(\S+)\s+(\w+)\s+({_NUMBER})\s+({_NUMBER})\s+(\S+).*")
_LATER_STATE = re.compile(r"\S+[-+]\S+\[[3-9]\]")  # HTS may give each state a line, from [2]
_FREQUENCY_ROW = re.compile(rf"\\\s+{_NUMBER}\s+{_NUMBER}")  # Audacity's, under a label
_NAME = r"[^-+\s\[]+"  # of a phone among its contexts
_WORD_ONSET = re.compile(rf"(?<!\S)({_NAME})\+({_NAME})\S* \1-\2")  # as in: th+ih th-ih+s
_BIPHONE = re.compile(rf"({_NAME})\+\S+|{_NAME}-({_NAME})(?:\[\d\])?")


@dataclass(frozen=True)
class LabelledRecording:
    """What is known of the recording whose labels are wanted. Some files need it to be read."""

    paths: tuple[Path, ...] = ()  # absolute: its own, and that of any track that was made from it
    duration: float | None = None  # s
    rate: float | None = None  # Hz

    @classmethod
    def of_track(cls, given: Input, track: Trajectory) -> Self:
        """The recording that a stored track describes. Of a bare table, only the end is known."""
        known, paths = track.metadata.recording, given.places
        if known.is_file:
            paths += ((paths[0].parent if paths else Path()) / Path(known.name).name,)
        end = float(np.nanmax(track.fields.get("time", ()), initial=0))
        analysis = track.provenance.settings.get("analysis") or {}
        return cls(paths, known.duration_s or end, analysis.get("sampling_rate_hz"))


UNKNOWN_RECORDING: LabelledRecording = LabelledRecording()


def read_label_file(source: Source, recording: LabelledRecording) -> dict[str, Spans]:
    """Read each tier, by its name, in seconds on the recording's clock."""
    text, suffix = read_text(source), source.path.suffix.lower()
    if suffix == ".eaf" or "<ANNOTATION_DOCUMENT" in text:
        return _read_eaf(text, recording)
    first = next(iter(_lines(text).values()), "")
    is_ctm = _CTM_ROW.fullmatch(first) and not _LAB_ROW.fullmatch(first)
    if suffix == ".ctm" or (is_ctm and suffix != ".lab"):
        return _own_utterance(_read_ctm(text), source, recording)
    spans, rate = _read_lab(text, suffix, recording)
    if suffix == ".wrd":  # TIMIT's words overlap where they share a phone
        words = sorted(spans)
        limits = [start for start, _, _ in words[1:]] + [math.inf]
        return {"words": [(a, min(b, c), x) for (a, b, x), c in zip(words, limits, strict=True)]}
    tiers = {"phones": spans}
    beside = source.path.with_suffix(".WRD" if source.path.suffix.isupper() else ".wrd")
    if beside.is_file():
        if rate not in (1, HTK_RATE):  # the words count the same samples as the phones
            recording = replace(recording, duration=None, rate=rate)
        with open_source(beside) as other:
            tiers |= read_label_file(other, recording)
    return tiers


def central_phones(labels: list[str]) -> list[str]:
    """A tier's labels without HTK's contexts: th+ih th-ih+s ih-s are th, ih and s.

    Alone, ih-s could be a word or a syllable, so the tier must show that it is in this notation.
    """
    has_biphones = _WORD_ONSET.search(" ".join(labels))
    return [
        found[1] or found[2] if has_biphones and (found := _BIPHONE.fullmatch(x)) else x
        for x in map(central_phone, labels)
    ]


@lru_cache(1)
def _lines(text: str) -> dict[int, str]:
    """The lines by number, without blanks, comments, frequencies or an MLF's header and end."""
    lines = enumerate(map(str.strip, text.splitlines()), 1)
    skipped = re.compile(rf'(#|;;).*|"[^"]*"|\.?|{_FREQUENCY_ROW.pattern}')
    return {n: line for n, line in lines if not skipped.fullmatch(line)}


def _fields(lines: dict[int, str], row: re.Pattern[str], what: str) -> list[tuple[str, ...]]:
    rows = []
    for number, line in lines.items():
        if not (found := row.fullmatch(line)):
            raise InputError(f"line {number} should hold {what}, and is {line[:40]!r}")
        rows.append(found.groups(""))
    return rows


def _number(text: str) -> float:
    return float(text.replace(",", "."))


def _read_lab(text: str, suffix: str, recording: LabelledRecording) -> tuple[Spans, float]:
    """The labels, and how many of the file's units of time make a second.

    Rows hold start, end and label or, under the line # of xwaves, end, colour and label.
    """
    marks = [n for n, line in enumerate(text.splitlines(), 1) if line.strip() == "#"]
    lines = {n: line for n, line in _lines(text).items() if not marks or n > marks[0]}
    is_digits = len(lines) == 1 and not re.search(r"[^\d\s]", text)  # as in "1 2 3"
    if is_digits or not any(map(_LAB_ROW.fullmatch, lines.values())):
        raise InputError(
            "it has no timed labels, and a plain transcript is not a tier: "
            "a Praat TextGrid file is needed, or an aligner's .lab, .phn, .ctm or .eaf"
        )
    rows = _fields(lines, _LAB_ROW, "two times and a label")
    spans = [(_number(start), _number(end), label) for start, end, label in rows]
    if marks and all(colour.isdigit() and len(colour) < 4 for _, colour, _ in rows):
        spans = [(a[0], b[0], b[2]) for a, b in pairwise([(0.0, 0.0, ""), *spans])]
    rate, joined = _rate(spans, suffix, recording), Spans()
    for start, end, rest in spans:
        # A score or other fields may follow. Only editors, which write seconds, allow a space.
        label = re.split(r"\t| ;| +-?\d+\.\d+" if rate == 1 else r"\s", rest)[0].strip()
        if joined and _LATER_STATE.fullmatch(label):
            joined[-1] = (joined[-1][0], end / rate, joined[-1][2])
        else:
            joined.append((start / rate, end / rate, label))
    phones = central_phones([label for _, _, label in joined])
    return [(start, end, x) for (start, end, _), x in zip(joined, phones, strict=True)], rate


def _rate(spans: Spans, suffix: str, recording: LabelledRecording) -> float:
    """Infer the units of time in a second from a label's usual length. No file states them."""
    length, is_timit = median(end - start for start, end, _ in spans), suffix in TIMIT_SUFFIXES
    if length >= HTK_RATE / (100 if is_timit else 1000):
        return HTK_RATE
    if length < 5 or not (is_timit or all(end.is_integer() for _, end, _ in spans)):
        return 1
    if not is_timit:
        raise InputError(
            f"its labels last about {length:g}, which is neither seconds nor HTK's 100 ns: "
            "write seconds with a decimal point, or name it .phn if they are samples"
        )
    return _sample_rate(max(end for _, end, _ in spans), suffix, recording)


def _sample_rate(last: float, suffix: str, recording: LabelledRecording) -> float:
    """The sampling rate of labels that end at sample `last`, which may not be the recording's."""
    own, duration = recording.rate or TIMIT_RATE, recording.duration
    if not duration:
        return own
    # Phones include the final silence, and so end with the recording. Words stop short of it.
    closest = min(own, *USUAL_RATES, key=lambda rate: abs(last / rate - duration))
    if suffix == ".phn" and abs(last / closest - duration) < END_SLACK:
        return closest
    fitting = [x for x in {own, TIMIT_RATE} if duration / 2 < last / x < duration + END_SLACK]
    if len(fitting) > 1:
        raise InputError(
            f"its times could be samples at {own:g} Hz or at {TIMIT_RATE} Hz: "
            "write them in seconds, or give a .phn whose last label ends with the recording"
        )
    return fitting[0] if fitting else own


@lru_cache(1)  # one file may serve a whole corpus
def _read_ctm(text: str) -> dict[str, dict[str, Spans]]:
    """The labels of each utterance, by channel."""
    found: dict[str, dict[str, Spans]] = defaultdict(lambda: defaultdict(list))
    what = "an utterance, a channel, a start, a duration and a label"
    for utterance, channel, start, length, label in _fields(_lines(text), _CTM_ROW, what):
        end = round(_number(start) + _number(length), 9)
        found[utterance][channel].append((_number(start), end, label))
    return found


def _own_utterance(
    found: dict[str, dict[str, Spans]], source: Source, recording: LabelledRecording
) -> dict[str, Spans]:
    """Find the utterance that the recording's folders and name spell. Each channel is a tier."""
    keys = _utterances_by_key(tuple(found))
    own = next((keys[x] for path in recording.paths for x in _keys_of(path, keys) if x in keys), [])
    stems = [path.stem for path in recording.paths]
    own = [x for x in own if x in stems] or own
    if not own and len(found) == 1:
        # A lone utterance may have any name, except this recording's under another speaker.
        is_anothers = any(key.endswith("-" + _key(x)) for key in keys for x in stems)
        own = [] if is_anothers and source.path.stem not in stems else list(found)
    if found and not stems and not own:
        raise InputError(f"it labels several recordings, and one is needed: {listed([*found], 4)}")
    if found and len(own) != 1:
        raise InputError(
            f"no utterance is plainly '{stems[0]}' or '{recording.paths[0].parent.name}-{stems[0]}'"
            f", as the recording's folder and name say: it has {listed(own or [*found], 4)}"
        )
    channels = found[own[0]] if found else {}
    return {f"phones {x}" if len(channels) > 1 else "phones": channels[x] for x in sorted(channels)}


def _key(*names: str) -> str:
    """Join names so that ann-s1, ANN_S1 and ann/s1 are equal."""
    return re.sub(r"[-_/\\]+", "-", "-".join(names)).strip("-").casefold()


@lru_cache(1)
def _utterances_by_key(utterances: tuple[str, ...]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for name in utterances:
        suffix = Path(name).suffix
        bare = name.removesuffix(suffix) if suffix.lower() in AUDIO_SUFFIXES else name
        found[_key(bare.removeprefix("./"))].append(name)
    return dict(found)


def _keys_of(path: Path, known: dict[str, list[str]]) -> list[str]:
    """What a recording's utterance may be called, most specific first: c-bob-s1, bob-s1, s1."""
    folders, name = path.parent.parts, _key(path.stem)
    keys = [_key(*folders[n:], name) for n in range(len(folders))]
    # In bob/wav/s1.wav the speaker is one folder up, unless wav is a speaker too.
    parent = _key(path.parent.name) + "-"
    if (above := _key(path.parent.parent.name, name)) in known and not any(
        key.startswith(parent) for key in known
    ):
        keys.append(above)
    return [*keys, name, _key(name.partition("-")[0], name)]  # Kaldi's bob-bob_s1 for bob_s1.wav


def _read_eaf(text: str, recording: LabelledRecording) -> dict[str, Spans]:
    try:
        root = ElementTree.fromstring(text.lstrip())
        origins = _media_origins(root, recording)
        tiers = _elan_tiers(root, min(origins, default=0))
    except (ElementTree.ParseError, KeyError, ValueError, OverflowError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"the ELAN file is truncated or damaged: {cause}") from None
    if len(origins) > 1:
        raise InputError(
            "its media files have different offsets, and none is plainly this recording: "
            f"name the recording as one of {listed([*origins.values()], 4)}"
        )
    return tiers


def _media_origins(root: ElementTree.Element, recording: LabelledRecording) -> dict[int, str]:
    """The offsets in ms, with the names, of the media files that best match the recording."""
    ranked: dict[tuple[int, bool, bool], dict[int, str]] = defaultdict(dict)
    for media in root.iter("MEDIA_DESCRIPTOR"):
        url = PureWindowsPath(
            unquote(media.get("MEDIA_URL") or media.get("RELATIVE_MEDIA_URL", ""))
        )
        shared = max((_shared_names(url, x) for x in recording.paths), default=0)
        is_named = any(url.name == x.name for x in recording.paths)
        rank = shared, is_named, "audio" in media.get("MIME_TYPE", "")
        ranked[rank][int(media.get("TIME_ORIGIN", 0))] = url.name
    return ranked[max(ranked)] if ranked else {}


def _shared_names(*paths: PurePath) -> int:
    """How many names two paths share, from the stem upward. A corpus may have been moved."""
    upward = zip(*(reversed([*x.parent.parts, x.stem]) for x in paths), strict=False)
    return len(list(takewhile(lambda names: len(set(names)) == 1, upward)))


def _elan_tiers(root: ElementTree.Element, origin: int) -> dict[str, Spans]:
    """ELAN's tiers in s. Subdivisions with no times share their parent's evenly, as in ELAN."""
    times = {
        slot.attrib["TIME_SLOT_ID"]: (int(slot.attrib["TIME_VALUE"]) + origin) / 1000
        for slot in root.iterfind("*/TIME_SLOT[@TIME_VALUE]")
    }
    tiers = {x.attrib["TIER_ID"]: x for x in root.iter("TIER")}
    parents = {name: [x.get("PARENT_REF", "")] for name, x in tiers.items()}
    spans: dict[str, tuple[float, float]] = {}
    for name in filter(None, TopologicalSorter(parents).static_order()):
        aligned = [x.attrib for x in tiers[name].iter("ALIGNABLE_ANNOTATION")]
        following = {x["TIME_SLOT_REF1"]: x["TIME_SLOT_REF2"] for x in aligned}
        for slot in [x for x in following if x in times]:
            chain = [slot, following[slot]]
            while chain[-1] not in times:
                chain.append(following.pop(chain[-1]))
            even = np.linspace(times[slot], times[chain[-1]], len(chain)).tolist()
            times |= zip(chain, even, strict=True)
        for x in aligned:
            spans[x["ANNOTATION_ID"]] = times[x["TIME_SLOT_REF1"]], times[x["TIME_SLOT_REF2"]]
        children: dict[str, dict[str, list[str]]] = defaultdict(dict)  # each with its predecessor
        for x in (x.attrib for x in tiers[name].iter("REF_ANNOTATION")):
            children[x["ANNOTATION_REF"]][x["ANNOTATION_ID"]] = [x.get("PREVIOUS_ANNOTATION", "")]
        for parent, previous in children.items():
            parts = [x for x in TopologicalSorter(previous).static_order() if x in previous]
            edges = pairwise(np.linspace(*spans[parent], len(parts) + 1).tolist())
            spans |= zip(parts, edges, strict=True)
    return {
        name: sorted(
            (*spans[x.attrib["ANNOTATION_ID"]], x.findtext("ANNOTATION_VALUE", ""))
            for x in tier.iterfind("ANNOTATION/*")
        )
        for name, tier in tiers.items()
    }


def timed_words(text: str) -> str:
    """The words of a label file, without times, silences and points. Other text is unchanged."""
    lines = [x for x in text.splitlines() if x.strip() and not _FREQUENCY_ROW.fullmatch(x)]
    rows = [row for line in lines if (row := _LAB_ROW.fullmatch(line))]
    spans = [x for x in rows if _number(x[1]) < _number(x[2])]
    points = [x for x in rows if _number(x[1]) == _number(x[2]) and (spans or "\t" in x[0])]
    # Times rise, and unlike the numbers that people say, they are long or have a fraction.
    if len(spans + points) == len(lines) and all(re.search(r"\d{5}|[.,]", x[2]) for x in spans):
        lines = [x[3] for x in spans if x[3] and x[3] not in ("sil", "sp", "pau")]
    elif any(re.match(r'"?\d+[.,]\d{6}\b', x) for x in lines):  # as Audacity writes times
        timed = {x[0] for x in spans + points}
        bad = next((x for x in lines if x not in timed), lines[0])
        raise InputError(f"each line should hold two times and a label, and one is {bad[:40]!r}")
    return "\n".join(lines)
