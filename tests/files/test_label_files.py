"""Aligners' and editors' label files, as tiers."""

from pathlib import Path

import pytest

from codebook_core.errors import InputError
from codebook_core.files.label_files import LabelledRecording, central_phones
from codebook_core.files.sources import Input, open_source
from codebook_core.files.textgrids import choose_tier, read_tiers
from codebook_core.files.transcripts import read_transcript
from tests.helpers import write_textgrid

PHONES = [(0, 0.25, "sil"), (0.25, 0.5, "k"), (0.5, 1, "a")]
HTK = "0 2500000 sil\n2500000 5000000 k\n5000000 10000000 a\n"
TIMIT = "0 4000 sil\n4000 8000 k\n8000 16000 a\n"
CTM = "u 1 0 0.25 sil\nu 1 0.25 0.25 k\nu 1 0.5 0.5 a\n"


def aligned(number, first, last, label):
    slots = f'TIME_SLOT_REF1="ts{first}" TIME_SLOT_REF2="ts{last}"'
    return annotation("ALIGNABLE", number, slots, label)


def annotation(kind, number, more, label):
    return (
        f'<ANNOTATION><{kind}_ANNOTATION ANNOTATION_ID="a{number}" {more}>'
        f"<ANNOTATION_VALUE>{label}</ANNOTATION_VALUE></{kind}_ANNOTATION></ANNOTATION>"
    )


EAF = f"""<?xml version="1.0" encoding="UTF-8"?>
<ANNOTATION_DOCUMENT><HEADER><MEDIA_DESCRIPTOR MIME_TYPE="audio/x-wav" TIME_ORIGIN="0"/></HEADER>
<TIME_ORDER><TIME_SLOT TIME_SLOT_ID="ts1" TIME_VALUE="0"/><TIME_SLOT TIME_SLOT_ID="ts2"/>
<TIME_SLOT TIME_SLOT_ID="ts3" TIME_VALUE="500"/><TIME_SLOT TIME_SLOT_ID="ts4" TIME_VALUE="1000"/>
</TIME_ORDER>
<TIER TIER_ID="parts" PARENT_REF="phones">{annotation("REF", 5, 'ANNOTATION_REF="a4"', "ʔ")}
{annotation("REF", 6, 'ANNOTATION_REF="a4" PREVIOUS_ANNOTATION="a5"', "&lt;")}</TIER>
<TIER TIER_ID="words">{aligned(1, 1, 4, "car")}</TIER>
<TIER TIER_ID="phones" PARENT_REF="words">
{aligned(2, 1, 2, "sil")}{aligned(3, 2, 3, "k")}{aligned(4, 3, 4, "a")}</TIER>
</ANNOTATION_DOCUMENT>"""


def read(path, text, recording=None, encoding="utf-8", **known):
    recording = LabelledRecording((Path(recording),) if recording else (), **known)
    path.write_text(text, encoding)
    with open_source(path) as source:
        return {tier.name: tier.intervals for tier in read_tiers(source, recording)}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.lab", HTK),
        ("a.lab", HTK.replace(" k", " k -81.5 car").replace("\n", "\r\n")),
        ("a.lab", f'#!MLF!#\n"*/a.lab"\n{HTK}.\n'),
        ("a.lab", HTK.replace(" k", " x^sil-k+a=x/A:-2+1+3/B:xx-xx_xx").replace(" a", " k-a+sil")),
        (
            "a.lab",
            HTK.replace("5000000 k", "3000000 sil-k+a[2] sil-k+a\n3000000 5000000 sil-k+a[3]"),
        ),
        ("a.lab", "0.000 0.250 sil\n0.250 0.500 k\n0.500 1 a\n"),
        ("a.txt", "0,00\t0,25\tsil\n0,25\t0,50\tk\n0,50\t1,00\ta\n"),
        ("a.lab", "separator ;\nnfields 1\n#\n 0.25 125 sil\n 0.5 125 k ; *\n 1.0 125 a\n"),
        ("a.txt", "0\t0.25\tsil\n\\\t-1.000000\t2890.625\n0.25\t0.5\tk\n\\\t1,5\t2,5\n0.5\t1\ta\n"),
        ("a.lab", HTK.replace(" k", " k+a").replace(" a\n", " k-a\n")),
        (
            "a.lab",
            HTK.replace(" k", " k+a[2]").replace(
                "10000000 a", "7000000 k-a[2]\n7000000 1e7 k-a[3]"
            ),
        ),
        ("a.PHN", TIMIT),
        ("a.ctm", ";; a comment\n" + CTM.replace(" k", " k 0.98")),
        ("piped", CTM),
        ("a.eaf", EAF),
    ],
)
def test_every_form_gives_the_same_tier(tmp_path, name, text, encoding):
    assert read(tmp_path / name, text, encoding=encoding)["phones"] == PHONES


def test_timits_words_join_its_phones(tmp_path):
    words = {"words": [(0.25, 0.5, "sky"), (0.5, 1, "eye")]}
    assert read(tmp_path / "a.wrd", "4000 9000 sky\n8000 16000 eye\n") == words
    assert read(tmp_path / "a.phn", TIMIT) == {"phones": PHONES} | words


def test_elans_subdivisions_are_on_the_recordings_clock(tmp_path):
    tiers = read(tmp_path / "a.eaf", EAF.replace('ORIGIN="0"', 'ORIGIN="2000"'))
    assert tiers["parts"] == [(2.5, 2.75, "ʔ"), (2.75, 3, "<")]


def test_a_ctm_gives_the_recordings_own_utterance(tmp_path):
    text = CTM.replace("u", "ann-one") + "two A 0 1 m\ntwo B 0 1 n\n"
    assert read(tmp_path / "all.ctm", text, "ann/one.wav") == {"phones": PHONES}
    assert list(read(tmp_path / "all.ctm", text, "two")) == ["phones A", "phones B"]
    with pytest.raises(InputError, match="no utterance is plainly 'three' or 'ann-three'"):
        read(tmp_path / "all.ctm", text, "ann/three.wav")
    with pytest.raises(InputError, match="several recordings, and one is needed"):
        read(tmp_path / "all.ctm", text)


def ctm_of(utterances):
    """Each utterance's one label is its name."""
    return "".join(f"{name} 1 0 1 {name}\n" for name in utterances.split())


@pytest.mark.parametrize(
    ("utterances", "recording", "own"),
    [
        ("ann-s1 bob-s1 s1", "/c/bob/s1.wav", "bob-s1"),
        ("ann-s1 s1", "/c/bob/s1.wav", "s1"),
        ("ann-s1 bob-s1", "/c/ann/bob-s1.wav", "bob-s1"),
        ("ann_s1 bob_s1", "/C/BOB/S1.WAV", "bob_s1"),
        ("ann/s1.wav ./bob/s1.wav", "/c/bob/s1.flac", "./bob/s1.wav"),
        ("ann-s1 bob-s1", "/c/bob/wav/s1.wav", "bob-s1"),
        ("ann-day1-s1 bob-day1-s1 bob-day2-s1", "/c/bob/day1/s1.wav", "bob-day1-s1"),
        ("ann-ann_s1 bob-bob_s1", "/wav/bob_s1.wav", "bob-bob_s1"),
        ("a-1 a_1", "/c/a_1.wav", "a_1"),
        ("utterance", "/c/bob/s1.wav", "utterance"),
    ],
)
def test_a_ctms_utterance_is_chosen_by_folders_and_name(tmp_path, utterances, recording, own):
    assert read(tmp_path / "all.ctm", ctm_of(utterances), recording) == {"phones": [(0, 1, own)]}


@pytest.mark.parametrize(
    ("utterances", "recording"),
    [
        ("ann-s1 ann-s2", "/c/bob/s1.wav"),
        ("ann-s1", "/c/bob/s1.wav"),
        ("ann-s1 ann-s2", "/home/ann/c/bob/s1.wav"),
        ("ann-s1 bob-s2", "/ann/bob/s1.wav"),
        ("ann-day1-s1 ann-day1-s2", "/c/bob/day1/s1.wav"),
        ("jo-ann-s1 jo-ann-s2", "/c/ann/s1.wav"),
        ("ann/s1.wav ann/s2.wav", "/c/bob/s1.wav"),
    ],
)
def test_another_speakers_utterance_is_never_taken(tmp_path, utterances, recording):
    with pytest.raises(InputError, match="no utterance is plainly 's1'"):
        read(tmp_path / "all.ctm", ctm_of(utterances), recording)


def test_a_ctm_that_is_named_after_the_recording_is_its_own(tmp_path):
    assert read(tmp_path / "s1.ctm", ctm_of("p7-s1"), "/bob/s1.wav")["phones"] == [(0, 1, "p7-s1")]


MEDIA = """<HEADER>
<MEDIA_DESCRIPTOR MEDIA_URL="file:///x/cam.mp4" MIME_TYPE="video/mp4" TIME_ORIGIN="1000"/>
<MEDIA_DESCRIPTOR MEDIA_URL="file:///x/cam.wav" MIME_TYPE="audio/x-wav" TIME_ORIGIN="2000"/>
<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/ann/my%20mic.wav" MIME_TYPE="audio/*" TIME_ORIGIN="3000"/>
<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/bob/my mic.wav" MIME_TYPE="audio/*"/></HEADER>"""
EAF_OF_MEDIA = EAF[: EAF.index("<HEADER>")] + MEDIA + EAF.partition("</HEADER>")[2]


@pytest.mark.parametrize(
    ("recording", "offset"),
    [("cam.mp4", 1), ("cam.wav", 2), ("cam.flac", 2), ("ann/my mic.wav", 3), ("bob/my mic.mp3", 0)],
)
def test_elans_offset_is_that_of_the_recordings_own_media(tmp_path, recording, offset):
    found = read(tmp_path / "a.eaf", EAF_OF_MEDIA, f"/moved/{recording}")
    assert found["words"] == [(offset, offset + 1, "car")]


@pytest.mark.parametrize("recording", ["other.wav", "my mic.wav", None])
def test_elans_offset_is_not_guessed(tmp_path, recording):
    with pytest.raises(InputError, match=r"a\.eaf: its media files have different offsets"):
        read(tmp_path / "a.eaf", EAF_OF_MEDIA, recording)


def test_elans_parts_follow_their_links_and_not_the_files_order(tmp_path):
    parts = [
        annotation("REF", 9, 'ANNOTATION_REF="a4" PREVIOUS_ANNOTATION="a10"', "second"),
        annotation("REF", 8, 'ANNOTATION_REF="a3"', "other"),
        annotation("REF", 10, 'ANNOTATION_REF="a4"', "first"),
    ]
    tier = f'<TIER TIER_ID="linked" PARENT_REF="phones">{"".join(parts)}</TIER>'
    found = read(tmp_path / "a.eaf", EAF.replace("</TIME_ORDER>", "</TIME_ORDER>" + tier))
    assert found["linked"] == [(0.25, 0.5, "other"), (0.5, 0.75, "first"), (0.75, 1, "second")]


def in_samples(spans, rate):
    return "".join(f"{round(a * rate)} {round(b * rate)} {x}\n" for a, b, x in spans)


@pytest.mark.parametrize("own", [8000, 16_000, 44_100, None])
@pytest.mark.parametrize("counted", [8000, 16_000, 44_100, 48_000])
def test_samples_are_counted_at_the_rate_that_fits_the_recording(tmp_path, counted, own):
    (tmp_path / "a.wrd").write_text(in_samples([(0.25, 0.5, "k")], counted))
    found = read(tmp_path / "a.phn", in_samples(PHONES, counted), duration=1.01, rate=own)
    assert found == {"phones": PHONES, "words": [(0.25, 0.5, "k")]}


@pytest.mark.parametrize("name", ["a.wrd", "a.phn"])
@pytest.mark.parametrize(
    ("counted", "own", "duration"),
    [(8000, 8000, 1.3), (16_000, 8000, 1.3), (16_000, 48_000, 1.3), (48_000, 48_000, 60)],
)
def test_labels_may_stop_short_of_the_recordings_end(tmp_path, name, counted, own, duration):
    found = read(tmp_path / name, in_samples(PHONES, counted), duration=duration, rate=own)
    assert list(found.values()) == [PHONES]


def test_two_rates_that_fit_are_refused(tmp_path):
    with pytest.raises(InputError, match="22050 Hz or at 16000 Hz"):
        read(tmp_path / "a.wrd", TIMIT, duration=1.1, rate=22_050)


def test_only_htks_notation_loses_its_contexts():
    assert central_phones(["th+ih", "th-ih+s", "ih-s", "sp", "ax"]) == ["th", "ih", "s", "sp", "ax"]
    others = ["well-known", "k-a", "u+", "salt+pepper"]
    assert central_phones(others) == others


def test_a_transcript_has_none_of_audacitys_frequencies(tmp_path):
    (path := tmp_path / "a.txt").write_text("0.1\t0.5\tone\n\\\t100.0\t900.0\n0.5\t0.9\ttwo\n")
    with open_source(path) as source:
        assert read_transcript(source) == "one two"


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.lab", "SHE HAD 2 DARK SUITS", "transcript is not a tier"),
        ("a.lab", "1 2 3\n", "transcript is not a tier"),
        ("a.lab", HTK + "10000000 m\n", "line 4 should hold two times"),
        ("a.lab", TIMIT, "neither seconds nor"),
        ("a.ctm", CTM + "u 1 nan 1 m\n", "line 4 should hold an utterance"),
        ("a.eaf", EAF[:400], "truncated or damaged"),
        ("a.eaf", EAF.replace(' TIME_VALUE="1000"', ""), "'ts4' is missing"),
        ("a.TextGrid", HTK, "TextGrid file is needed"),
    ],
)
def test_bad_files_are_named_with_the_cause(tmp_path, name, text, cause):
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read(tmp_path / name, text)


def test_a_textgrid_wins_and_a_lab_gives_way(tmp_path):
    given = Input(str(tmp_path / "a.wav"), "a")
    for name in ("a.lab", "a.ctm", "a.eaf", "a.phn", "a.TextGrid"):
        (tmp_path / name).touch()
        for folder in (None, str(tmp_path)):
            assert given.with_textgrid(folder, beside=True).textgrid == tmp_path / name


def test_the_aligned_tier_is_chosen_over_strings_of_phones(tmp_path):
    strings = {"Phones": [(0, 1, "k.a|k.a.r")], "PhnTokAlign": [(0, 0.25, "#"), (0.25, 1, "k-a")]}
    with open_source(write_textgrid(tmp_path / "a.TextGrid", **strings, PhonAlign=PHONES)) as grid:
        assert choose_tier(read_tiers(grid), None, "").name == "PhonAlign"
