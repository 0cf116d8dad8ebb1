import io
from dataclasses import replace

import av
import numpy as np
import pytest
import soundfile
from PIL import Image

import codebook_core as vt
from codebook_core.errors import InputError, InputWarning
from tests.figures.tracks import BURST, lesson, slower, tokens, track
from tests.helpers import ROOT


@pytest.fixture(scope="module")
def result(files):
    found = vt.invert(files / "say.wav", tier="word")
    found.text["label"][found.text["label"] == "away"] = r"$\bad{ə$"
    return found


@pytest.fixture
def draw(tmp_path):
    def draw(what, form, **options):
        vt.plot(what, output=tmp_path / f"out.{form}", **options)
        return (tmp_path / f"out.{form}").read_bytes()

    return draw


def test_a_track_shows_its_spectrogram_labels_and_doubts(result, draw):
    picture = draw(result, "svg").decode()
    for part in (
        "<image",
        r">$\bad{ə$<",
        ">observed<",
        ">estimated<",
        "± 1 SD",
        "not trusted",
        "lip protrusion",
        "gap (mm)",
    ):
        assert part in picture


def test_a_changed_recording_is_not_drawn_as_if_it_were_the_original(result, draw):
    settings = result.provenance.settings | {
        "recording": result.provenance.settings["recording"] | {"sha256": "other"}
    }
    with pytest.warns(InputWarning, match="moved or changed"):
        assert b"<image" not in draw(
            replace(result, provenance=replace(result.provenance, settings=settings)), "svg"
        )


@pytest.mark.filterwarnings("error::codebook_core.errors.InputWarning")
def test_samples_from_python_are_not_said_to_have_moved(files):
    heard = vt.track(*soundfile.read(files / "say.wav", frames=8000), ear="none")
    assert not vt.plot(heard).axes[0].images


def test_a_table_of_ours_knows_its_recording_and_never_replaces_it(files, tmp_path):
    soundfile.write(tmp_path / "a.wav", *soundfile.read(files / "say.wav", frames=8000))
    vt.invert([tmp_path / "a.wav"], ear="none", format="csv", output=f"{tmp_path}/")
    table = tmp_path / "a.csv"
    assert vt.plot(table).axes[0].images
    table.write_text("".join(table.read_text().splitlines(keepends=True)[:-1]))
    assert not vt.plot(table).axes[0].images  # it may now be of any other recording
    for command, option, name in (
        (vt.synth, "audio", "a.wav"),
        (vt.plot, "output", "a.mp4"),
        (vt.export, "output", "a.mat"),
    ):
        (tmp_path / name).write_bytes((tmp_path / "a.wav").read_bytes())
        with pytest.raises(InputError, match="would be lost"):
            command(table, **{option: tmp_path / name})


def test_one_frame_names_the_parts_of_the_mouth(result, draw):
    picture = draw(result, "svg", at=0.2).decode()
    assert all(
        f">{part}<" in picture for part in ("hard palate", "tongue", "lips", "larynx", "area (cm²)")
    )
    with pytest.raises(InputError, match="no frame at 99 s"):
        draw(result, "svg", at=99)


def test_a_gif_runs_in_real_time_and_moves(result, draw):
    film = Image.open(io.BytesIO(draw(result, "gif", start=0.1, end=0.7)))
    first, total = np.array(film.convert("L"))[:, :370], 0
    for frame in range(film.n_frames):
        film.seek(frame)
        total += film.info["duration"]
    assert total == pytest.approx(600, abs=50)
    assert (np.abs(np.array(film.convert("L"))[:, :370].astype(int) - first) > 30).mean() > 0.01


def film_sound(film):
    with av.open(io.BytesIO(film)) as file:
        assert file.streams.video[0].frames == 8
        frames = list(file.decode(audio=0))
        samples = np.hstack([frame.to_ndarray()[0] for frame in frames])
        return frames[0].time + np.arange(len(samples)) / frames[0].rate, samples


def test_an_mp4_keeps_its_sound_in_step_with_its_pictures(draw, burst):
    time, samples = film_sound(draw(track(), "mp4", audio=burst, start=0.5, end=0.805))
    assert 0.5 + time[np.abs(samples) > 0.3][[0, -1]] == pytest.approx(BURST, abs=0.002)
    assert time[-1] == pytest.approx(8 / 25, abs=0.025)


def test_a_film_of_two_plays_each_in_turn_and_flags_a_low_match(tmp_path, burst):
    path, cut = tmp_path / "a.mp4", {"start": 0.8, "end": 0.96, "second_audio": burst}
    first, second = track((0.2, 0.8, 0.97, 1.1, 1.4)), lesson()
    assert vt.plot(first, second, name=["A", "B"], output=path, **cut).voices == ("B",)
    assert b"holds a recorded voice" in path.read_bytes()
    with av.open(path) as file:
        images = [frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)]
    with av.open(path) as file:
        samples = np.hstack([frame.to_ndarray()[0] for frame in file.decode(audio=0)])
    # The second's turn is its stretch from 0.5 s, after the first's 4 or 5 pictures.
    turn = samples[-round(0.32 * 48_000) :]
    assert len(images) in (12, 13) and np.abs(turn).max() == pytest.approx(0.5, abs=0.1)
    assert (np.abs(turn) > 0.05).mean() == pytest.approx(0.1 / 0.32, abs=0.04)
    left, right = np.split(np.abs(images[2] - np.array([198, 40, 40])).max(axis=2) < 20, 2, axis=1)
    assert left.sum() < 50 and right.sum() > 2000
    assert vt.plot(first, second, no_recording=True, output=path, **cut).voices == ()
    assert b"holds a recorded voice" not in path.read_bytes()


def test_a_film_refuses_tokens_beside_a_track(tmp_path):
    with pytest.raises(InputError, match="`second`: it is not one track"):
        vt.plot(slower(), tokens(), output=tmp_path / "a.gif")
    assert not list(tmp_path.iterdir())


def test_a_film_of_a_late_stretch_speaks_only_that_stretch(draw):
    late = track((9000, 9001, 9002, 9003, 9004))
    assert film_sound(draw(late, "mp4", start=9000.5, end=9000.805))[1].std() > 0.01


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("tuning", "chosen: k ="),
        ("polynomial", "largest error"),
        ("points", "largest error"),
        ("networks", "F2 (Hz)"),
        ("speaker", "/u/"),
        ("track", "weight"),
        ("cepstrum_track", "weight"),
        ("synth", "(row 2)"),
    ],
)
@pytest.mark.filterwarnings("ignore::codebook_core.errors.InputWarning")
def test_every_kind_of_file_has_a_picture(draw, name, words):
    assert words in draw(ROOT / "tests" / "released" / "format1" / f"{name}.h5", "svg").decode()


@pytest.mark.parametrize(("form", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF")])
def test_the_extension_picks_the_format(result, draw, form, start):
    assert draw(result, form, at=0.2).startswith(start)
