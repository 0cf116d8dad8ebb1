import gc
import os
import shutil
import subprocess
import sys
import tracemalloc

import numpy as np
import parselmouth
import psutil
import pytest
import soundfile
from scipy.signal import chirp, correlate

from codebook_core.errors import InputError, InputWarning
from codebook_core.files import audio_checks as audio_checks
from codebook_core.files.audio import clock_mismatch, open_recording
from codebook_core.files.sources import open_source

TONE = 0.5 * np.sin(2 * np.pi * 220 * np.arange(32_000) / 16_000) * np.hanning(32_000)
FORMATS = [
    ("WAV", "PCM_U8"),
    ("WAV", "PCM_16"),
    ("WAV", "PCM_24"),
    ("WAVEX", "PCM_32"),
    ("WAV", "FLOAT"),
    ("WAV", "DOUBLE"),
    ("RF64", "PCM_16"),
    ("FLAC", "PCM_24"),
    ("AIFF", "PCM_16"),
    ("NIST", "PCM_16"),
    ("MP3", "MPEG_LAYER_III"),
    ("WAV", "ULAW"),
    ("W64", "PCM_16"),
    ("AU", "ULAW"),
    ("CAF", "PCM_16"),
    ("CAF", "ALAC_16"),
]
# How ffmpeg makes each file from a sweep (0), a picture (1) or the sweep 0.5 s late (2).
VIDEO = "-map 1 -c:v mpeg4 -map"
ON_THE_CLOCK = {
    "aac.m4a": "",
    "index_first.m4a": "-movflags +faststart",
    "alac.m4a": "-c:a alac",
    "a.opus": "",
    "a.ogg": "",
    "a.webm": "",
    "streamed.webm": "-live 1",
    "a.gsm": "-ar 8000",
    "gsm.wav": "-ar 8000 -c:a libgsm_ms",
    "adpcm.wav": "-c:a adpcm_ima_wav",
    "a.mp4": f"{VIDEO} 0",
    "a.mov": f"{VIDEO} 0 -c:a pcm_s16le",
    "a.mkv": f"{VIDEO} 0 -c:a aac",
    "a.3gp": f"{VIDEO} 0 -c:a aac",
    "a.avi": f"{VIDEO} 0 -c:a pcm_s16le",
    "a.m2ts": f"{VIDEO} 0 -c:a ac3",
    "late.mp4": f"{VIDEO} 2",
    "late.mkv": f"{VIDEO} 2 -c:a aac",
}
UNSTATED_DELAY = {
    "a.wma": "",
    "a.aac": "",
    "fragments.mp4": "-movflags empty_moov -frag_duration 300000",
}
OTHERS = {
    "mute.mp4": f"{VIDEO} 1",
    "a.mpg": "-map 1 -map 0",
    "paused.webm": "-af asetpts=PTS+gte(T\\,1)/TB -live 1",
    "narrow.opus": "-ar 16000",
    "narrow.aac": "-ar 16000",
    "right.m4a": "-af pan=stereo|c1=c0",
    "tagged.mp3": "",
    "narrow.mp3": "-ar 8000",
    "bare.mp3": "-write_xing 0",
    "variable.mp3": "-write_xing 0 -q:a 4",
}


def sweep(rate):
    return 0.4 * chirp(np.arange(2 * rate) / rate, 150, 2, 3000)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    if not shutil.which("ffmpeg"):
        pytest.skip("needs ffmpeg")
    folder = tmp_path_factory.mktemp("recordings")
    soundfile.write(folder / "sweep.wav", sweep(48_000), 48_000)
    command = "ffmpeg -v error -i sweep.wav -f lavfi -i color=s=32x32:d=2"
    command += " -itsoffset 0.5 -i sweep.wav"
    for name, options in (ON_THE_CLOCK | UNSTATED_DELAY | OTHERS).items():
        command += f" {'' if '-map' in options else '-map 0'} {options} {name}"
    subprocess.check_call(command.split(), cwd=folder)
    return folder


def heard(path):
    with open_source(path) as source, open_recording(source) as recording:
        return recording.read(0, recording.samples), recording.rate


def delay(values, original):
    return correlate(values, original).argmax() - len(original) + 1


def samples(path):
    with open_source(path) as source, open_recording(source) as recording:
        assert source.kind == "audio"
        return recording.read(0, recording.samples)[:, 0]


@pytest.mark.parametrize(("container", "subtype"), FORMATS)
def test_every_format_is_read_by_content_and_refused_when_cut(tmp_path, container, subtype):
    path = tmp_path / "sound.dat"
    soundfile.write(path, TONE, 16_000, subtype, format=container)
    np.testing.assert_allclose(samples(path), TONE, atol=0.03)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=r"sound\.dat: .*truncated"):
        samples(path)


def test_decoding_leaves_no_threads_behind(made):
    process = psutil.Process()
    heard(made / "narrow.opus")
    before = process.num_threads()
    gc.disable()
    try:
        for _ in range(8):
            heard(made / "narrow.opus")
        assert process.num_threads() - before < 8
    finally:
        gc.enable()


@pytest.mark.parametrize("length", [0, 0x7FFFF000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF])
def test_a_streamed_wav_has_no_true_length(tmp_path, length):
    path = tmp_path / "sound.wav"
    soundfile.write(path, TONE, 16_000)
    content = bytearray(path.read_bytes())
    content[4:8] = content[40:44] = length.to_bytes(4, "little")
    path.write_bytes(content)
    np.testing.assert_allclose(samples(path), TONE, atol=1e-4)
    assert path.read_bytes() == content


@pytest.mark.parametrize(
    ("values", "rate", "cause"),
    [([], 16_000, "empty"), ([np.nan] * 99, 16_000, "finite"), (TONE, 100, "rate")],
)
def test_unusable_sound_is_named(tmp_path, values, rate, cause):
    soundfile.write(tmp_path / "x.wav", np.array(values), rate, "FLOAT")
    with pytest.raises(InputError, match=cause):
        samples(tmp_path / "x.wav")


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
def test_a_streamed_variable_rate_mp3_keeps_its_end(tmp_path, rng):
    soundfile.write(tmp_path / "x.wav", np.append(rng.normal(0, 0.2, 4000), TONE), 16_000)
    command = ["ffmpeg", "-v", "error", "-i", tmp_path / "x.wav", "-q:a", "4", "-f", "mp3", "-"]
    (tmp_path / "x.mp3").write_bytes(subprocess.check_output(command))
    assert len(samples(tmp_path / "x.mp3")) == pytest.approx(36_000, abs=2000)


def test_real_recordings_in_other_formats(data):
    original = samples(data / "speech/arctic/cmu_arctic_us_aew_a0001.wav")
    for path in (data / "audio_formats").iterdir():
        if path.name.startswith("aew"):
            np.testing.assert_array_equal(samples(path), original)
        else:
            assert 0.01 < samples(path).std() < 0.3


@pytest.mark.parametrize("name", ON_THE_CLOCK | UNSTATED_DELAY)
def test_phones_and_cameras_keep_their_clock_and_are_refused_when_cut(made, tmp_path, capfd, name):
    path = shutil.copy(made / name, tmp_path / "sound.dat")
    values, rate = samples(path), heard(path)[1]
    start = 0.5 if name.startswith("late") else 0
    found = delay(values, sweep(rate)) / rate
    assert found == pytest.approx(start, abs=0.001 if name in ON_THE_CLOCK else 0.05)
    assert len(values) / rate == pytest.approx(start + 2, abs=0.05)
    assert values[rate // 2 : rate].std() == pytest.approx(0.4 / np.sqrt(2), rel=0.2)
    content = path.read_bytes()
    for share in (0.31, 0.67, 0.97):
        path.write_bytes(content[: int(share * len(content)) - 1])
        with pytest.raises(InputError, match=r"sound\.dat: .*truncated"):
            samples(path)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("name", ["aac.m4a", "a.opus", "streamed.webm", "a.mp4"])
def test_padding_is_dropped_and_any_stretch_can_be_read(made, name):
    with open_source(made / name) as source, open_recording(source) as recording:
        assert recording.samples == 96_000
        for start in (70_001, 5000):
            found = recording.read(start, start + 999)[:, 0]
            np.testing.assert_allclose(found, sweep(48_000)[start:][:999], atol=0.05)


def test_a_pause_in_the_timestamps_is_silence(made):
    values = samples(made / "paused.webm")
    assert len(values) == pytest.approx(3 * 48_000, abs=500)
    assert not values[53_000:91_000].any()
    assert delay(values, sweep(48_000)[60_000:]) == pytest.approx(108_000, abs=48)


def test_rates_and_channels_are_the_originals(made):
    values, rate = heard(made / "narrow.opus")
    assert (rate, len(values), delay(values[:, 0], sweep(rate))) == (16_000, 32_000, 0)
    np.testing.assert_allclose(heard(made / "right.m4a")[0].std(axis=0), [0, 0.283], atol=0.01)
    assert delay(samples(made / "a.mpg"), sweep(48_000)) == pytest.approx(0, abs=48)


def test_amr_keeps_its_pauses(tmp_path, rng):
    speech, pause = b"\x3c" + rng.bytes(31), b"\x44" + bytes(5) + b"\x7c" * 2  # 20 and 60 ms
    content = b"#!AMR\n" + pause + speech * 20 + pause + speech * 21 + pause
    (tmp_path / "x").write_bytes(content)
    assert len(samples(tmp_path / "x")) == 8000
    (tmp_path / "x").write_bytes(content[:-9])
    with pytest.raises(InputError, match="truncated"):
        samples(tmp_path / "x")


def test_an_ogg_with_no_end_mark_is_read_with_a_warning(made, tmp_path):
    content = (made / "a.opus").read_bytes()
    (tmp_path / "x.opus").write_bytes(content[: content.rindex(b"OggS")])
    with pytest.warns(InputWarning, match=r"x\.opus: .*cut short"):
        assert len(samples(tmp_path / "x.opus")) > 40_000


def test_a_damaged_ogg_page_is_not_skipped(made, tmp_path):
    content = bytearray((made / "a.opus").read_bytes())
    content[2000] ^= 0xFF
    (tmp_path / "x.opus").write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        samples(tmp_path / "x.opus")


def test_gsm_in_wav_may_count_its_byte_of_padding(tmp_path):
    soundfile.write(tmp_path / "x.wav", TONE[:31_680], 8000, "GSM610")  # 99 blocks of 65 bytes
    content = bytearray((tmp_path / "x.wav").read_bytes())
    place = content.index(b"data") + 4
    content[place : place + 4] = (99 * 65 + 1).to_bytes(4, "little")  # as sox writes it
    (tmp_path / "x.wav").write_bytes(content)
    np.testing.assert_allclose(samples(tmp_path / "x.wav"), TONE[:31_680], atol=0.1)


def test_data_that_a_phone_appends_is_no_cut(made, tmp_path):
    (tmp_path / "x.mp4").write_bytes((made / "a.mp4").read_bytes() + b"a maker's own trailer")
    assert len(samples(tmp_path / "x.mp4")) == 96_000


def test_a_video_with_no_sound_is_named(made):
    with pytest.raises(InputError, match=r"mute\.mp4: it has no sound"):
        samples(made / "mute.mp4")


@pytest.mark.parametrize(
    "text",
    [
        "ffconcat version 1.0\nfile a.opus\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\na.m2ts\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_is_not_followed(made, monkeypatch, text):
    monkeypatch.chdir(made)
    (made / "list.m4a").write_text(text)
    with pytest.raises(InputError, match="not in a known format"):
        samples("list.m4a")


@pytest.mark.parametrize("name", ["aac.m4a", "streamed.webm", "a.gsm"])
def test_a_pipe_gives_the_same(made, monkeypatch, name):
    with (made / name).open() as stream:
        monkeypatch.setattr(sys, "stdin", stream)
        np.testing.assert_array_equal(samples("-"), samples(made / name))


@pytest.mark.parametrize("name", ["sweep.wav", "aac.m4a", "streamed.webm", "bare.mp3"])
def test_the_limit_on_length(made, monkeypatch, name):
    monkeypatch.setattr(audio_checks, "MAX_HOURS", 1.9 / 3600)
    with pytest.raises(InputError, match="longer than the limit"):
        samples(made / name)


def test_decoded_sound_is_not_held_in_memory(tmp_path):
    soundfile.write(tmp_path / "x.wav", np.tile(TONE, 40), 16_000, "GSM610")  # 5 MB as float32
    samples(tmp_path / "x.wav")  # loads the decoder
    tracemalloc.start()
    with open_source(tmp_path / "x.wav") as source, open_recording(source):
        peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e6


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
@pytest.mark.parametrize("name", [b"caf\xe9.wav", "声.wav".encode(), b"x.raw", b"x.gsm"])
@pytest.mark.parametrize("container", ["WAV", "OGG"])
def test_any_name_opens(tmp_path, name, container):
    soundfile.write(tmp_path / "x", TONE, 16_000, format=container)
    path = (tmp_path / "x").rename(tmp_path / os.fsdecode(name))
    np.testing.assert_allclose(samples(path)[:30_000], TONE[:30_000], atol=0.03)


def test_an_mp3_with_no_header_keeps_its_clock(made):
    np.testing.assert_allclose(
        samples(made / "bare.mp3"), soundfile.read(made / "bare.mp3")[0], atol=1e-5
    )
    np.testing.assert_allclose(
        samples(made / "variable.mp3"),
        parselmouth.Sound(str(made / "variable.mp3")).values[0],
        atol=1e-3,
    )


@pytest.mark.parametrize("name", ["tagged.mp3", "narrow.mp3", "bare.mp3"])
def test_a_textgrid_on_praats_clock_is_noticed(made, name):
    values, rate = heard(made / name)
    duration, praats = len(values) / rate, parselmouth.Sound(str(made / name))
    assert abs(delay(praats.values[0], values[:, 0])) > 0.01 * rate
    with open_source(made / name) as source:
        message = clock_mismatch(source, duration, praats.xmax)
    assert f"{abs(praats.xmax - duration) * 1000:.0f} ms" in message and "encoder delay" in message


@pytest.mark.parametrize(
    ("name", "end"),
    [("tagged.mp3", end) for end in (2.0368, 2.037, 2.04, 2.03, 2.0, 2.5123, 1.5123)]
    + [("sweep.wav", 2.0612), ("alac.m4a", 2.0612)],
)
def test_rounding_and_other_causes_are_not_blamed_on_the_clock(made, name, end):
    with open_source(made / name) as source:
        assert clock_mismatch(source, 2.0368, end) is None


@pytest.mark.parametrize("container", ["mp4", "webm", "ogg"])
def test_a_tag_that_is_not_utf8_is_no_obstacle(made, tmp_path, container):
    command = ["ffmpeg", "-v", "error", "-i", made / "sweep.wav", "-metadata", b"title=caf\xe9"]
    subprocess.check_call([*command, "-f", container, tmp_path / "x"])
    assert b"caf\xe9" in (tmp_path / "x").read_bytes()
    assert delay(samples(tmp_path / "x"), sweep(48_000)) == 0


def test_any_stretch_of_a_long_mp3_is_exact_and_nothing_is_printed(tmp_path, capfd, rng):
    noise = rng.normal(0, 0.1, 320_000) * np.tile(np.hanning(4000), 80)
    soundfile.write(tmp_path / "x.mp3", noise, 16_000)
    whole = samples(tmp_path / "x.mp3")
    with open_source(tmp_path / "x.mp3") as source, open_recording(source) as recording:
        for start in range(300_000, 0, -9973):
            np.testing.assert_array_equal(
                recording.read(start, start + 999)[:, 0], whole[start:][:999]
            )
    assert (len(whole), capfd.readouterr().err) == (len(noise), "")


@pytest.mark.parametrize("stray", [bytes(700), b"a tagger's leftovers"], ids=["zeros", "text"])
def test_stray_bytes_before_an_mp3_do_not_move_its_clock(made, tmp_path, stray):
    (tmp_path / "x.mp3").write_bytes(stray + (made / "tagged.mp3").read_bytes())
    np.testing.assert_array_equal(samples(tmp_path / "x.mp3"), samples(made / "tagged.mp3"))


@pytest.mark.parametrize("names", [("a.aac", "narrow.aac"), ("narrow.aac", "a.aac")])
def test_joined_aac_of_two_rates_keeps_its_length(made, tmp_path, names):
    (tmp_path / "x.aac").write_bytes(b"".join((made / name).read_bytes() for name in names))
    values, rate = heard(tmp_path / "x.aac")
    lengths = [len(part) / own for part, own in (heard(made / name) for name in names)]
    assert len(values) / rate == pytest.approx(sum(lengths), abs=0.002)
