"""Tiers in files other than TextGrids: .lab, TIMIT's .phn and .wrd, Kaldi's .ctm and ELAN's .eaf.

pympi would read ELAN's XML, but not time its subdivisions, which is most of the work.
"""

import math
import re
from collections import defaultdict
from functools import lru_cache
from graphlib import TopologicalSorter
from itertools import groupby, pairwise
from pathlib import Path
from statistics import median
from xml.etree import ElementTree

import numpy as np

from codebook_core.errors import InputError, listed
from codebook_core.files.sources import Source, open_source, read_text
from codebook_core.speech.alphabets import central_phone

Spans = list[tuple[float, float, str]]  # start, end and label, in order

HTK_RATE, TIMIT_RATE = 10**7, 16_000  # units of time in a second
_NUMBER = r"[-+]?(?:\d{1,20}(?:[.,]\d*)?|\.\d+)(?:[eE][-+]?\d\d?)?"
_LAB_ROW = re.compile(rf"({_NUMBER})\s+({_NUMBER})(?:\s+(.*))?")
_CTM_ROW = re.compile(rf"(\S+)\s+(\w+)\s+({_NUMBER})\s+({_NUMBER})\s+(\S+).*")
_LATER_STATE = re.compile(r"\S+\+\S+\[[3-9]\]")  # HTS may give each state a line, from [2]


def read_label_file(source: Source, recording: str | None = None) -> dict[str, Spans]:
    """Each tier by its name. `recording` chooses among the utterances of a CTM file."""
    text, suffix = read_text(source), source.path.suffix.lower()
    if suffix == ".eaf" or "<ANNOTATION_DOCUMENT" in text:
        return _read_eaf(text)
    first = next(iter(_lines(text).values()), "")
    is_ctm = _CTM_ROW.fullmatch(first) and not _LAB_ROW.fullmatch(first)
    if suffix == ".ctm" or (is_ctm and suffix != ".lab"):
        return _one_utterance(_read_ctm(text), recording)
    if suffix == ".wrd":  # TIMIT's words overlap where they share a phone
        words = sorted(_read_lab(text, suffix))
        limits = [start for start, _, _ in words[1:]] + [math.inf]
        return {"words": [(a, min(b, c), x) for (a, b, x), c in zip(words, limits, strict=True)]}
    tiers = {"phones": _read_lab(text, suffix)}
    beside = source.path.with_suffix(".WRD" if source.path.suffix.isupper() else ".wrd")
    if beside.is_file():
        with open_source(beside) as other:
            tiers |= read_label_file(other)
    return tiers


@lru_cache(1)
def _lines(text: str) -> dict[int, str]:
    """By number, without blank lines, comments, or the frame of HTK's master label file."""
    lines = enumerate(map(str.strip, text.splitlines()), 1)
    return {n: line for n, line in lines if not re.fullmatch(r'(#|;;).*|"[^"]*"|\.?', line)}


def _fields(lines: dict[int, str], row: re.Pattern[str], what: str) -> list[tuple[str, ...]]:
    rows = []
    for number, line in lines.items():
        if not (found := row.fullmatch(line)):
            raise InputError(f"line {number} should hold {what}, and is {line[:40]!r}")
        rows.append(found.groups(""))
    return rows


def _number(text: str) -> float:
    return float(text.replace(",", "."))


def _read_lab(text: str, suffix: str) -> Spans:
    """Rows of start, end and label. Under the line # of xwaves, rows of end, colour and label."""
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
    rate, joined = _rate(spans, suffix), Spans()
    for start, end, rest in spans:
        # A score or other fields may follow. Only editors, which write seconds, allow a space.
        label = re.split(r"\t| ;| +-?\d+\.\d+" if rate == 1 else r"\s", rest)[0].strip()
        if joined and _LATER_STATE.fullmatch(label):
            joined[-1] = (joined[-1][0], end / rate, joined[-1][2])
        else:
            joined.append((start / rate, end / rate, central_phone(label)))
    return joined


def _rate(spans: Spans, suffix: str) -> int:
    """No file names its unit of time, but a label's usual length shows it."""
    length, is_timit = median(end - start for start, end, _ in spans), suffix in (".phn", ".wrd")
    if length >= HTK_RATE / (100 if is_timit else 1000):
        return HTK_RATE
    if length < 5 or not (is_timit or all(end.is_integer() for _, end, _ in spans)):
        return 1
    if not is_timit:
        raise InputError(
            f"its labels last about {length:g}, which is neither seconds nor HTK's 100 ns: "
            "write seconds with a decimal point, or name it .phn if they are samples at 16 kHz"
        )
    return TIMIT_RATE


@lru_cache(1)  # one file may serve a whole corpus
def _read_ctm(text: str) -> dict[str, dict[str, Spans]]:
    """By utterance, and then by channel."""
    found: dict[str, dict[str, Spans]] = defaultdict(lambda: defaultdict(list))
    what = "an utterance, a channel, a start, a duration and a label"
    for utterance, channel, start, length, label in _fields(_lines(text), _CTM_ROW, what):
        end = round(_number(start) + _number(length), 9)
        found[utterance][channel].append((_number(start), end, label))
    return found


def _one_utterance(found: dict[str, dict[str, Spans]], recording: str | None) -> dict[str, Spans]:
    names = [recording] if recording in found else list(found)
    if len(names) > 1:  # Kaldi's names often start with the speaker's
        names = [x for x in found if Path(x).stem == recording or x.endswith(f"-{recording}")]
    if found and len(names) != 1:
        cause = f"none is plainly '{recording}'" if recording else "one is needed here"
        raise InputError(f"it labels several recordings, and {cause}: {listed(list(found), 4)}")
    channels = found[names[0]] if found else {}
    return {f"phones {x}" if len(channels) > 1 else "phones": channels[x] for x in sorted(channels)}


def _read_eaf(text: str) -> dict[str, Spans]:
    try:
        return _elan_tiers(ElementTree.fromstring(text.lstrip()))
    except (ElementTree.ParseError, KeyError, ValueError, OverflowError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"the ELAN file is truncated or damaged: {cause}") from None


def _elan_tiers(root: ElementTree.Element) -> dict[str, Spans]:
    """Parts that have no times of their own share their parent's evenly, as ELAN shows them."""
    media = [x.attrib for x in root.iter("MEDIA_DESCRIPTOR")]
    media.sort(key=lambda x: "audio" not in x.get("MIME_TYPE", ""))
    origin = int(media[0].get("TIME_ORIGIN", 0)) if media else 0  # ms of the sound before time 0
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
        referring = tiers[name].iter("REF_ANNOTATION")
        for parent, group in groupby(referring, lambda x: x.attrib["ANNOTATION_REF"]):
            parts = [x.attrib["ANNOTATION_ID"] for x in group]
            edges = pairwise(np.linspace(*spans[parent], len(parts) + 1).tolist())
            spans |= zip(parts, edges, strict=True)
    return {
        name: sorted(
            (*spans[x.attrib["ANNOTATION_ID"]], x.findtext("ANNOTATION_VALUE", ""))
            for x in tier.iterfind("ANNOTATION/*")
        )
        for name, tier in tiers.items()
    }


def read_transcript(source: Source) -> str:
    """Its words, without the times and silences of a label file, or the recording's name."""
    lines = [line.strip() for line in read_text(source).splitlines() if line.strip()]
    rows = [row for line in lines if (row := _LAB_ROW.fullmatch(line))]
    # Times rise, and unlike the numbers that people say, they are long or have a fraction.
    if len(rows) == len(lines) and all(
        _number(x[1]) < _number(x[2]) and re.search(r"\d{5}|[.,]", x[2]) for x in rows
    ):
        lines = [x[3] for x in rows if x[3] and x[3] not in ("sil", "sp", "pau")]
    text, name = " ".join(lines), source.path.stem
    if text.startswith(f"{name}|"):  # as in LJ Speech, whose last field is spelt out
        return text.rpartition("|")[2]
    # A recording may be named after its word or its number, but none says a mix of the two.
    return text.removeprefix(name + " ") if re.search(r"\d\D|\D\d", name) else text
