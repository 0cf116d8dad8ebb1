"""Many inputs: mirroring, resuming, pooling, shards and Dask."""

import json
import shutil
import subprocess
from functools import partial
from unittest.mock import Mock

import numpy as np
import pytest
import soundfile
from distributed import Client

import codebook_core as vt
from codebook_core.corpus import running
from codebook_core.corpus.options import CorpusOptions
from codebook_core.corpus.plan import find_items
from codebook_core.errors import FailedInput, InputError, InputWarning
from codebook_core.files.audio import write_wav
from codebook_core.pipeline import pooling, speech
from codebook_core.speakers import SpeakerProfile, pick_profile
from codebook_core.speech import tracking
from codebook_core.tract.speaker import Speaker
from tests.helpers import BIN, COMMAND, read_rows, run, wait_until, write_textgrid

pytestmark = pytest.mark.usefixtures("codebook")
NAMES = ["ann/one", "ann/two", "bob/one", "bob/two"]
QUICK = {"ceiling": 5500, "ear": "none"}


@pytest.fixture(autouse=True)
def corpus(files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    samples = soundfile.read(files / "say.wav")[0]
    for name in NAMES:
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        part = samples[:16_000] if "one" in name else samples[12_000:28_000]
        soundfile.write(f"in/{name}.wav", part, 19_000 if "ann" in name else 16_000)


def statuses(folder="out"):
    return [row["status"] for row in read_rows(f"{folder}/summary.tsv")]


def results(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.csv")}


@pytest.mark.parametrize("form", ["h5", "csv"])
def test_a_corpus_is_mirrored_survives_a_bad_file_and_resumes(tmp_path, form):
    invert = partial(vt.invert, "in", output="out", format=form, **QUICK)
    (tmp_path / "in/ann/bad.wav").write_text("not sound")
    with pytest.warns(FailedInput, match="bad.wav"):
        invert()
    summary = read_rows("out/summary.tsv")
    assert statuses() == ["failed"] + ["done"] * 4 and "bad.wav" in summary[0]["error"]
    assert [row["output"] for row in summary[1:]] == [f"out/{name}.{form}" for name in NAMES]

    (tmp_path / "in/ann/bad.wav").unlink()
    shutil.copy("in/bob/one.wav", "in/bob/two.wav")
    damaged = tmp_path / f"out/ann/two.{form}"
    damaged.write_bytes(damaged.read_bytes()[:-100])
    invert()
    assert statuses() == ["skipped", "done", "skipped", "done"]
    assert (
        read_rows("out/summary.tsv")[0]["F1_median_error_hz"]
        == summary[1]["F1_median_error_hz"]
        != ""
    )
    invert(k=2)
    assert statuses() == ["done"] * 4


def test_a_pooled_speaker_is_shared_and_redone_when_any_of_their_files_changes():
    invert = partial(
        vt.invert, "in", output="out", pool="folder", save_speaker="who.h5", ear="none"
    )
    invert()
    scales = [float(row["mouth_scale"]) for row in read_rows("out/summary.tsv")]
    assert scales[0] == scales[1] < 0.92 * scales[2] and scales[2] == scales[3]
    vt.invert("in", output="reused", speaker="who.h5", ear="none")
    assert [float(row["mouth_scale"]) for row in read_rows("reused/summary.tsv")] == scales
    shutil.copy("in/bob/one.wav", "in/bob/two.wav")
    invert()
    assert statuses() == ["skipped", "skipped", "done", "done"]
    assert list(vt.info("who.h5")["speakers"]) == ["ann", "bob"]


def test_a_short_word_is_analysed_once_in_its_pool_with_the_same_result(monkeypatch, tmp_path):
    samples, rate = vt.example()
    for number, gain in enumerate([1, 30]):  # the second is clipped
        word = (gain * samples[number * rate :][:rate]).clip(-1, 1)
        write_wav(tmp_path / f"words/{number}.wav", word, rate)
    analyse, hear = Mock(wraps=tracking.pre_analyse), Mock(wraps=speech.predict)
    monkeypatch.setattr(tracking, "pre_analyse", analyse)
    monkeypatch.setattr(speech, "predict", hear)
    once = vt.invert("words", pool="all", jobs=1).results
    assert analyse.call_count == hear.call_count == 2
    monkeypatch.setattr(pooling, "LONGEST_KEPT", 0)
    assert vt.invert("words", pool="all", jobs=1).results == once and analyse.call_count > 4


def test_pools_that_are_learnt_a_few_at_a_time_each_reach_their_own_inputs(monkeypatch, tmp_path):
    for name in ("a/1", "b/1", "b/2", "c/1", "c/2", "c/3"):
        write_wav(tmp_path / f"many/{name}.wav", np.zeros(10), 16_000)
    monkeypatch.setattr(running, "POOLS_AT_ONCE", 2)
    corpus = running.run_corpus(
        lambda _, learnt: {"learnt": np.array([learnt])},
        find_items(["many"]),
        CorpusOptions(pool="folder", jobs=1),
        learn_pool=len,
        narrow=lambda size, item: 10 * size + int(item.name[-1]),
    )
    assert [x["learnt"].item() for x in corpus.results.values()] == [11, 21, 22, 31, 32, 33]


def test_a_bad_file_has_no_say_in_its_pools_speaker(files, tmp_path):
    shutil.copy(files / "path.csv", "in/good.csv")
    invert = partial(vt.invert, "in", glob="*.csv", pool="all", output="out")
    invert()
    alone = read_rows("out/summary.tsv")[0]["pharynx_scale"]
    (tmp_path / "in/ms.csv").write_text(
        "time,F1,F2,F3\n0,400,3000,3900\n10,950,1500,3300\n20,450,1100,3100\n"
    )
    (tmp_path / "in/gap.csv").write_text("time,F1,F2\n0,400,3000\n,950,1500\n")
    with pytest.warns(FailedInput):
        invert()
    assert statuses() == ["failed", "done", "failed"]
    assert read_rows("out/summary.tsv")[1]["pharynx_scale"] == alone


def test_a_glob_reaches_any_depth(tmp_path):
    (tmp_path / "in/ann/x/y").mkdir(parents=True)
    (tmp_path / "in/ann/x/y/deep.wav").touch()
    assert [item.name for item in find_items(["in"], glob="ann/**/*.wav")] == [
        "ann/one",
        "ann/two",
        "ann/x/y/deep",
    ]


@pytest.mark.parametrize("glob", [".", "**/"])
def test_a_glob_that_is_no_pattern_is_named(glob):
    with pytest.raises(InputError, match="`glob` needs a pattern"):
        find_items(["in"], glob=glob)


def test_a_corpus_is_no_input_but_its_results_are():
    corpus = vt.track("in/ann", **QUICK)
    with pytest.raises(InputError, match="is a corpus"):
        vt.invert(corpus)
    assert [len(vt.invert(x)) for x in corpus.results.values()] == corpus.frames.tolist()


def test_a_name_that_fits_two_speakers_is_refused():
    with pytest.raises(InputError, match="could be '1' or '2'"):
        pick_profile(
            {"1": SpeakerProfile(Speaker()), "2": SpeakerProfile(Speaker(0.8, 0.8))}, "1", "2"
        )


def test_shards_cover_the_corpus_and_keep_speakers_whole():
    for index in range(3):
        vt.track("in", output="out", pool="folder", shard=f"{index}/3", **QUICK)
    speakers = [
        [row["speaker"] for row in read_rows(f"out/summary-{index}-of-3.tsv")] for index in range(3)
    ]
    assert speakers == [["ann", "ann"], ["bob", "bob"], []]


def test_a_list_and_other_cores_give_the_same_results(tmp_path):
    (tmp_path / "list.txt").write_text("".join(f"in/{name}.wav\r\n" for name in reversed(NAMES)))
    vt.invert("in", output="one", format="csv", jobs=1)
    run("invert", "--list", "list.txt", "-o", "two", "--format", "csv", "-j", 2)
    assert (
        results(tmp_path / "one") == results(tmp_path / "two")
        and len(results(tmp_path / "one")) == 4
    )


def test_inputs_that_would_share_an_output_are_refused_before_any_work(tmp_path):
    with pytest.raises(InputError, match="would share"):
        vt.track(["in/ann/two.wav", "in/ann/one.wav", "in/bob/one.wav"], output="out")
    assert not (tmp_path / "out").exists()


def test_tune_k_pools_its_inputs_and_accounts_for_a_bad_one():
    done = run(
        "tune-k", "in", "gone.wav", "--pool", "folder", "--k-grid", "0.01,10", "--json", expect=1
    )
    tuning = json.loads(done.stdout)
    assert tuning["k"] == 10 and tuning["at_edge"] and min(tuning["validation_sd"]) > 0
    assert [bool(one["error"]) for one in tuning["inputs"]] == [False] * 4 + [True]


@pytest.fixture
def processes():
    """Whatever is put here is ended after the test."""
    yield (started := [])
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def cluster(tmp_path, processes):
    """A scheduler and two workers, which stand in another folder than ours."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "cwd": tmp_path / "in"}
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    local += ["--scheduler-file", tmp_path / "dask.json"]
    worker = ["worker", "--no-nanny", "--nthreads", "1"]
    for role in (["scheduler", "--port", "0"], worker, worker):
        processes.append(subprocess.Popen([BIN / "dask", *role, *local], **quiet))
    with Client(scheduler_file=str(tmp_path / "dask.json"), timeout=60) as client:
        client.wait_for_workers(2, timeout=60)
        yield client


def test_dask_gives_a_local_runs_results_though_a_worker_is_killed(tmp_path, cluster, processes):
    address = cluster.scheduler.address
    build = partial(vt.build, degree=1, max_cells=12)
    assert build(scheduler=address).to_dataframe().equals(build().to_dataframe())

    for number in range(8):
        shutil.copy("in/bob/one.wav", f"in/bob/more{number}.wav")
    command = f"invert in -o there --format csv --ceiling 5500 --scheduler {address}"
    processes.append(job := subprocess.Popen([COMMAND, *command.split()]))
    wait_until(lambda: results(tmp_path / "there") and all(cluster.processing().values()))
    processes[1].kill()
    assert len(results(tmp_path / "there")) < 12
    assert job.wait(180) == 0
    vt.invert("in", output="here", format="csv", ceiling=5500)
    assert len(results(tmp_path / "here")) == 12
    assert results(tmp_path / "there") == results(tmp_path / "here")

    write_textgrid("a.TextGrid", phones=[(0, 0.8, "a")])
    with pytest.warns(InputWarning, match="^in/ann/") as caught:
        vt.track("in/ann", textgrid="a.TextGrid", labels="x", scheduler=address, **QUICK)
    assert sum(one.category is InputWarning for one in caught) == 2

    tune = partial(vt.tune_k, "in/ann", k_grid=(1, 10), **QUICK)
    assert tune(scheduler=address).to_dataframe().equals(tune().to_dataframe())
