import shutil
import subprocess

import numpy as np
import pytest
import soundfile

from codebook_core.errors import InputError
from codebook_core.files.audio import open_recording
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
]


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
