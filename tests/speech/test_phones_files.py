"""A recording gets its own labels, on its own clock, by every command that reads them."""

import shutil

import numpy as np
import pytest
import soundfile
from scipy.signal import resample_poly

import codebook_core as vt
from codebook_core.errors import InputError, OptionError
from codebook_core.files.praat import write_textgrid as write_praats
from codebook_core.speech.example import RATE, speak_example
from tests.files.test_label_files import EAF_OF_MEDIA, in_samples
from tests.helpers import spoken_by_praat, write_csv, write_textgrid

PHONES = [(0, 0.2, "AA1"), (0.2, 0.3, "M"), (0.3, 0.5, "IY0")]


def start_of(rows, label):
    return float(rows.interval_start[rows.label == label].iloc[0])


def test_each_speaker_gets_their_own_utterance(files, tmp_path):
    for speaker in ("ann", "bob", "eve"):
        (tmp_path / "c" / speaker).mkdir(parents=True)
        shutil.copy(files / "say.wav", tmp_path / "c" / speaker / "s1.wav")
    (ctm := tmp_path / "all.ctm").write_text("ann-s1 1 0.2 0.2 AA1\nbob-s1 1 0.2 0.2 IY1\n")
    options = {"phones": "auto", "textgrid": ctm, "ear": "none"}
    with pytest.raises(InputError, match="plainly 's1' or 'eve-s1'"):
        vt.track(tmp_path / "c/eve/s1.wav", **options)
    shutil.rmtree(tmp_path / "c/eve")
    vt.track(tmp_path / "c", **options, output=tmp_path / "out")
    for speaker, label in {"ann": "AA1", "bob": "IY1"}.items():
        stored = tmp_path / "out" / speaker / "s1.h5"
        assert set(vt.read(stored).to_dataframe().label) == {label, ""}
        assert set(vt.export(stored, textgrid=ctm).label) == {label}


@pytest.mark.parametrize(("name", "counted"), [("a.phn", 8000), ("a.phn", RATE), ("a.wrd", 8000)])
def test_samples_of_a_narrow_recording_keep_their_times(files, tmp_path, name, counted):
    samples = speak_example()[0]
    soundfile.write(sound := tmp_path / "a.wav", resample_poly(samples, 1, 2) / 2, 8000)
    end = len(samples) / RATE - 0.3 * (name == "a.wrd")
    (labels := tmp_path / name).write_text(in_samples([*PHONES, (0.5, end, "AA1")], counted))
    vt.track(sound, ear="none", output=(stored := tmp_path / "track.h5"))
    quick = {"codebook": files / "small.h5", "speaker": "reference", "ear": "none"}
    assert start_of(vt.track(sound, textgrid=labels, ear="none").to_dataframe(), "M") == 0.2
    assert start_of(vt.invert(stored, textgrid=labels, **quick).to_dataframe(), "M") == 0.2
    assert start_of(vt.export(stored, textgrid=labels), "M") == 0.2


def test_a_formant_table_ends_with_its_recording(files, tmp_path):
    rows = [[t, 600, 1300, 2500] for t in np.arange(0.025, 0.48, 0.01)]
    table = write_csv(tmp_path / "a.csv", ["time", "F1", "F2", "F3"], rows)
    (tmp_path / "a.phn").write_text(in_samples(PHONES, 8000))
    found = vt.invert(table, phones="auto", codebook=files / "small.h5", speaker="reference")
    assert start_of(found.to_dataframe(), "M") == 0.2


def test_a_renamed_track_still_knows_its_media_file(files, tmp_path):
    shutil.copy(files / "say.wav", tmp_path / "cam.wav")
    (eaf := tmp_path / "a.eaf").write_text(EAF_OF_MEDIA.replace('"2000"', '"125"'), "utf-8")
    vt.track(tmp_path / "cam.wav", ear="none", output=tmp_path / "renamed.h5")
    assert start_of(vt.export(tmp_path / "renamed.h5", textgrid=eaf), "k") == 0.375


def test_another_utterances_textgrid_is_refused(tmp_path):
    samples, own = spoken_by_praat("Peter keeps six big maps of the moon")
    write_praats(tmp_path / "own.TextGrid", own)
    write_praats(tmp_path / "other.TextGrid", spoken_by_praat("Our dog ran along a narrow road")[1])
    options = {"phones": "phone", "alphabet": "ipa"}
    assert (
        np.nanmean(vt.track(samples, RATE, textgrid=tmp_path / "own.TextGrid", **options)["match"])
        > 0.7
    )
    with pytest.raises(InputError, match=r"does not match the tier 'phone' of .*other\.TextGrid"):
        vt.invert(vt.track(samples, RATE), textgrid=tmp_path / "other.TextGrid", **options)


def test_word_internal_triphones_guide_as_their_phones_do(files, tmp_path):
    found = []
    for labels in ("th ih s", "th+ih th-ih+s ih-s"):
        tier = [(n / 5, (n + 1) / 5, x) for n, x in enumerate(labels.split())]
        grid = write_textgrid(tmp_path / "a.TextGrid", phones=tier)
        found.append(vt.track(files / "say.wav", phones=grid, ear="none")["gestures"])
    assert np.nansum(found[0]) > 0
    np.testing.assert_array_equal(*found)


def test_phones_may_name_the_label_file(files, tmp_path):
    (labels := tmp_path / "labels.csv").write_text(
        "".join("{}\t{}\t{}\n".format(*x) for x in PHONES)
    )
    options = {"speech": files / "say.wav", "ear": "none"}
    short, full = (
        vt.track(phones=labels, **options),
        vt.track(phones="auto", textgrid=labels, **options),
    )
    np.testing.assert_array_equal(short["gestures"], full["gestures"])
    assert short.provenance.settings == full.provenance.settings
    with pytest.raises(InputError, match="input"):
        vt.track(phones=labels, output=labels, **options)
    with pytest.raises(OptionError, match="names a file, and so does `textgrid`"):
        vt.track(phones=labels, textgrid=files / "say.TextGrid", **options)
    with pytest.raises(InputError, match=r"lost\.TextGrid: no such file"):
        vt.track(phones="lost.TextGrid", **options)

    options |= {"phones": labels, "output": f"{tmp_path}/out/"}
    vt.track(**options)
    assert vt.track(**options).tally() == "0 done, 1 skipped, 0 failed"
    labels.write_text(labels.read_text().replace("M", "N"))
    assert vt.track(**options).tally() == "1 done, 0 skipped, 0 failed"


def test_a_tier_may_share_its_name_with_a_file(files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "phones").touch()
    grid = write_textgrid(tmp_path / "a.TextGrid", phones=PHONES)
    found = vt.track(files / "say.wav", phones="phones", textgrid=grid, ear="none")
    assert start_of(found.to_dataframe(), "M") == 0.2
