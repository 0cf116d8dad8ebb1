"""Many inputs: mirroring, resuming, pooling, shards and Dask."""

import json
import shutil
import subprocess

import pytest
import soundfile
from distributed import Client

from codebook_core.corpus.plan import find_items
from codebook_core.errors import InputError
from codebook_core.files.speakers import SpeakerProfile, pick_profile
from codebook_core.tract.speaker import Speaker
from tests.helpers import BIN, COMMAND, read_rows, run, wait_until, write_textgrid

pytestmark = pytest.mark.usefixtures("codebook")
NAMES = ["ann/one", "ann/two", "bob/one", "bob/two"]
QUICK = ("--ceiling", 5500, "--ear", "none")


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
    command = ("invert", "in", "-o", "out", "--format", form, *QUICK)
    (tmp_path / "in/ann/bad.wav").write_text("not sound")
    run(*command, expect=1)
    summary = read_rows("out/summary.tsv")
    assert statuses() == ["failed"] + ["done"] * 4 and "bad.wav" in summary[0]["error"]
    assert [row["output"] for row in summary[1:]] == [f"out/{name}.{form}" for name in NAMES]

    (tmp_path / "in/ann/bad.wav").unlink()
    shutil.copy("in/bob/one.wav", "in/bob/two.wav")
    damaged = tmp_path / f"out/ann/two.{form}"
    damaged.write_bytes(damaged.read_bytes()[:-100])
    run(*command)
    assert statuses() == ["skipped", "done", "skipped", "done"]
    assert (
        read_rows("out/summary.tsv")[0]["F1_median_error_hz"]
        == summary[1]["F1_median_error_hz"]
        != ""
    )
    run(*command, "-k", 2)
    assert statuses() == ["done"] * 4


def test_a_pooled_speaker_is_shared_and_redone_when_any_of_their_files_changes():
    command = (
        "invert",
        "in",
        "-o",
        "out",
        "--pool",
        "folder",
        "--save-speaker",
        "who.h5",
        *QUICK[2:],
    )
    run(*command)
    scales = [float(row["mouth_scale"]) for row in read_rows("out/summary.tsv")]
    assert scales[0] == scales[1] < 0.92 * scales[2] and scales[2] == scales[3]
    run("invert", "in", "-o", "reused", "--speaker", "who.h5", *QUICK[2:])
    assert [float(row["mouth_scale"]) for row in read_rows("reused/summary.tsv")] == scales
    shutil.copy("in/bob/one.wav", "in/bob/two.wav")
    run(*command)
    assert statuses() == ["skipped", "skipped", "done", "done"]
    assert list(json.loads(run("info", "who.h5", "--json").stdout)["speakers"]) == ["ann", "bob"]


def test_a_bad_file_has_no_say_in_its_pools_speaker(files, tmp_path):
    shutil.copy(files / "path.csv", "in/good.csv")
    command = ("invert", "in", "--glob", "*.csv", "--pool", "all", "-o", "out")
    run(*command)
    alone = read_rows("out/summary.tsv")[0]["pharynx_scale"]
    (tmp_path / "in/ms.csv").write_text(
        "time,F1,F2,F3\n0,400,3000,3900\n10,950,1500,3300\n20,450,1100,3100\n"
    )
    (tmp_path / "in/gap.csv").write_text("time,F1,F2\n0,400,3000\n,950,1500\n")
    run(*command, expect=1)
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


def test_a_name_that_fits_two_speakers_is_refused():
    with pytest.raises(InputError, match="could be '1' or '2'"):
        pick_profile(
            {"1": SpeakerProfile(Speaker()), "2": SpeakerProfile(Speaker(0.8, 0.8))}, "1", "2"
        )


def test_shards_cover_the_corpus_and_keep_speakers_whole():
    for index in range(3):
        run("track", "in", "-o", "out", "--pool", "folder", "--shard", f"{index}/3", *QUICK)
    speakers = [
        [row["speaker"] for row in read_rows(f"out/summary-{index}-of-3.tsv")] for index in range(3)
    ]
    assert speakers == [["ann", "ann"], ["bob", "bob"], []]


def test_a_list_and_other_cores_give_the_same_results(tmp_path):
    (tmp_path / "list.txt").write_text("".join(f"in/{name}.wav\r\n" for name in reversed(NAMES)))
    run("invert", "in", "-o", "one", "--format", "csv", "-j", 1)
    run("invert", "--list", "list.txt", "-o", "two", "--format", "csv", "-j", 2)
    assert (
        results(tmp_path / "one") == results(tmp_path / "two")
        and len(results(tmp_path / "one")) == 4
    )


def test_inputs_that_would_share_an_output_are_refused_before_any_work(tmp_path):
    done = run("track", "in/ann/two.wav", "in/ann/one.wav", "in/bob/one.wav", "-o", "out", expect=1)
    assert b"would share" in done.stderr and not (tmp_path / "out").exists()


def test_tune_k_pools_its_inputs_and_accounts_for_a_bad_one():
    done = run(
        "tune-k", "in", "gone.wav", "--pool", "folder", "--k-grid", "0.01,10", "--json", expect=1
    )
    tuning = json.loads(done.stdout)
    assert tuning["k"] == 10 and tuning["at_edge"] and min(tuning["validation_sd"]) > 0
    assert [bool(one["error"]) for one in tuning["inputs"]] == [False] * 4 + [True]


def test_dask_gives_a_local_runs_results_though_a_worker_is_killed(tmp_path):
    for number in range(8):
        shutil.copy("in/bob/one.wav", f"in/bob/more{number}.wav")
    write_textgrid("a.TextGrid", phones=[(0, 0.8, "a")])
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "cwd": tmp_path / "in"}
    local = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        tmp_path / "dask.json",
    ]
    processes = [subprocess.Popen([BIN / "dask", "scheduler", "--port", "0", *local], **quiet)]
    try:
        processes += [
            subprocess.Popen(
                [BIN / "dask", "worker", "--no-nanny", "--nthreads", "1", *local], **quiet
            )
            for _ in range(2)
        ]
        with Client(scheduler_file=str(tmp_path / "dask.json"), timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
            cluster = ["--scheduler", client.scheduler.address]
            build = ("build", "--degree", 1, "--max-cells", 12)
            run(*build, "-o", "there.h5", *cluster)
            job = subprocess.Popen(
                [
                    COMMAND,
                    "invert",
                    "in",
                    "-o",
                    "there",
                    "--format",
                    "csv",
                    "--ceiling",
                    "5500",
                    *cluster,
                ]
            )
            processes.append(job)
            wait_until(lambda: results(tmp_path / "there") and all(client.processing().values()))
            processes[1].kill()
            assert len(results(tmp_path / "there")) < 12
            assert job.wait(180) == 0
            done = run(
                "track",
                "in/ann",
                "--textgrid",
                "a.TextGrid",
                "--labels",
                "x",
                "-o",
                "no",
                *cluster,
                *QUICK,
            )
            assert done.stderr.count(b"vtcodebook: warning: in/ann/") == 2
            tune = ("tune-k", "in/ann", "--k-grid", "1,10", "--json", *QUICK)
            assert run(*tune, *cluster).stdout == run(*tune).stdout
    finally:
        for process in processes:
            process.kill()
            process.wait()
    run("invert", "in", "-o", "here", "--format", "csv", "--ceiling", 5500)
    assert (
        results(tmp_path / "there") == results(tmp_path / "here")
        and len(results(tmp_path / "here")) == 12
    )
    run(*build, "-o", "here.h5")
    assert (
        run("evaluate", "there.h5").stdout.split(b"bytes")[0]
        == run("evaluate", "here.h5").stdout.split(b"bytes")[0]
    )
