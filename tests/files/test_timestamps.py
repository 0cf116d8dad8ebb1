"""Sound stays where its container's timestamps put it, whatever happened to the packets before."""

import io
import tracemalloc

import av
import numpy as np
import pytest
import soundfile
from scipy.signal import chirp, correlate

from codebook_core.errors import InputError
from codebook_core.files.audio import open_recording
from codebook_core.files.sources import open_source

RATE = 48_000
SWEEP = (0.4 * chirp(np.arange(4 * RATE) / RATE, 150, 4, 5000)).astype(np.float32)
OPUS = ("webm", "libopus")
STAMPED = [
    OPUS,
    ("matroska", "aac"),
    ("matroska", "flac"),
    ("mp4", "aac"),
    ("mpegts", "aac"),
    ("mpegts", "ac3"),
    ("asf", "wmav2"),
]


def encoded(container, codec, edit=list):
    """The sweep, with `edit` applied to its list of packets."""
    frame = av.AudioFrame.from_ndarray(SWEEP[None], "fltp", "mono")
    frame.sample_rate, frame.pts = RATE, 0
    # A transport stream would otherwise give several packets one timestamp.
    options = {"pes_payload_size": "0"} if container == "mpegts" else {}
    with av.open(data := io.BytesIO(), "w", container, container_options=options) as file:
        stream = file.add_stream(codec, RATE, layout="mono", bit_rate=96_000)
        file.mux(edit([*stream.encode(frame), *stream.encode(None)]))
    return data.getvalue()


def moved(seconds):
    """An edit that stamps each packet later, by a function of its number."""

    def edit(packets):
        for number, packet in enumerate(packets):
            packet.pts = packet.dts = packet.pts + round(seconds(number) / packet.time_base)
        return packets

    return edit


def losing(count, first=20):
    return lambda packets: packets[:first] + packets[first + count :]


def delay(values, second):
    """By how many samples the sweep is late at that time."""
    start = round(second * RATE)
    return correlate(values, SWEEP[start : start + 4800], "valid").argmax() - start


@pytest.fixture
def read(tmp_path):
    def read(content, last=None):
        (tmp_path / "sound").write_bytes(content)
        with open_source(tmp_path / "sound") as source, open_recording(source) as recording:
            return recording.read(recording.samples - last if last else 0, recording.samples)[:, 0]

    return read


@pytest.mark.parametrize(("container", "codec"), STAMPED)
@pytest.mark.parametrize("count", [1, 3])
def test_lost_packets_move_nothing(read, container, codec, count):
    whole, holed = read(encoded(container, codec)), read(encoded(container, codec, losing(count)))
    assert len(holed) == len(whole)
    assert [delay(holed, time) for time in (0.1, 3)] == [delay(whole, time) for time in (0.1, 3)]


def test_each_of_several_losses_is_silent_in_its_own_place(read):
    lost = [2, 60, 63, 64, 190]
    values = read(encoded(*OPUS, lambda packets: np.delete(np.array(packets, object), lost)))
    packets = values[648 : 648 + 199 * 960].reshape(-1, 960)  # priming shortens the first
    assert list(1 + np.flatnonzero(~packets.any(axis=1))) == lost


@pytest.mark.parametrize("container", ["webm", "mp4"])
@pytest.mark.parametrize("jump", [-0.012, 0.007, 0.33])
def test_a_jump_of_any_length_is_followed(read, container, jump):
    values = read(encoded(container, "libopus", moved(lambda number: jump * (number >= 70))))
    assert delay(values, 1) == 0
    assert delay(values, 3) == pytest.approx(jump * RATE, abs=48)


def test_packets_that_came_twice_are_heard_once(read):
    whole = encoded("mpegts", "ac3")
    starts = [at for at in range(0, len(whole), 188) if whole[at : at + 3] == b"GA\0"]
    values = read(whole[: starts[60]] + whole[starts[54] :])
    assert (len(values), delay(values, 3)) == (len(read(whole)), delay(read(whole), 3))


def test_a_recorders_jitter_changes_nothing(read, rng):
    jitter = moved(lambda number: rng.uniform(-0.009, 0.009) * (number > 0))
    np.testing.assert_array_equal(read(encoded(*OPUS, jitter)), read(encoded(*OPUS)))


def test_vorbis_blocks_of_two_lengths_are_no_jumps(read, rng):
    bursts = rng.normal(0, 0.2, 4 * RATE) * (np.arange(4 * RATE) % 7000 < 300)
    soundfile.write(file := io.BytesIO(), bursts, RATE, format="OGG")
    expected = soundfile.read(io.BytesIO(file.getvalue()))[0]
    np.testing.assert_allclose(read(file.getvalue()), expected, atol=1e-4)


def test_losses_are_followed_on_both_sides_of_a_join(read):
    parts = encoded(*OPUS, losing(2, first=180)), encoded(*OPUS, losing(3, first=100))
    assert len(read(b"".join(parts))) == len(read(2 * encoded(*OPUS)))


def test_a_long_pause_takes_no_memory_and_an_endless_one_is_refused(read):
    content = encoded(*OPUS, moved(lambda number: 600 * (number >= 70)))  # 115 MB as float32
    tracemalloc.start()
    end = read(content, last=RATE)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6
    np.testing.assert_allclose(end[:40_000], SWEEP[-RATE:][:40_000], atol=0.05)
    with pytest.raises(InputError, match="longer than the limit"):
        read(encoded(*OPUS, moved(lambda number: 1e6 * (number >= 70))))


def test_an_ogg_that_lost_a_page_is_refused(read):
    pages = encoded("ogg", "libopus").split(b"OggS")
    with pytest.raises(InputError, match="sound: the recording is damaged: a page is missing"):
        read(b"OggS".join(pages[:4] + pages[5:]))


def test_a_flac_that_lost_a_frame_moves_nothing(read):
    assert delay(read(encoded("flac", "flac", losing(1))), 3) == 0
