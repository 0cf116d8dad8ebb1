from dataclasses import replace

import numpy as np
import pytest

import codebook_core as vt
from benchmarks.common import read_config
from benchmarks.sigmoid import run_trial
from benchmarks.walk import noisy_walk, true_error
from codebook_core.corpus.plan import Item
from codebook_core.errors import InputError
from codebook_core.inversion.cross_validation import (
    cross_validate,
    fold_speakers,
    hidden_frames,
    make_fold,
)
from codebook_core.inversion.settings import InversionSettings
from codebook_core.inversion.tuning import Tuning
from codebook_core.options import InputOptions
from codebook_core.pipeline.codebooks import default_codebook
from codebook_core.pipeline.job import Job
from codebook_core.pipeline.pooling import pooled_speaker
from tests.helpers import ROOT, observed_path, write_csv


@pytest.mark.parametrize("method", ["refine", "dp", "mlp"])
def test_a_hidden_frame_changes_nothing_in_its_fold(method):
    observed = replace(observed_path(), sibilance=np.zeros(151))

    def paths(observations):
        book, settings = default_codebook(method), InversionSettings()
        speaker = fold_speakers([observations], 5, book, settings)[2]
        hidden = hidden_frames(len(observations), 2, 5)
        fold = make_fold(observations, hidden, book, settings, speaker, [0.1, 1, 10])
        return {k: path.shapes for k, path in fold.paths}

    def spoilt(frame):
        values, weight, sibilance = observed.values.copy(), observed.weight.copy(), np.zeros(151)
        values[frame], weight[frame], sibilance[frame] = [800, 1900, 2900], 0.5, 1
        return replace(observed, values=values, weight=weight, sibilance=sibilance)

    original = paths(observed)
    np.testing.assert_equal(paths(spoilt(42)), original)
    assert not np.array_equal(paths(spoilt(43))[10], original[10])  # a frame that the fold does see


def test_a_pooled_speaker_does_not_see_hidden_frames_of_grouped_tracks(tmp_path):
    observed = observed_path()
    job = Job("tune-k", InputOptions(group_by="id"), {}, speakers={}, folds=5)

    def speakers(scale):
        rows = [
            (0.01 * row, *values * (scale if row % 5 == 0 else 1), name)
            for name, part in (("a", observed.values[:73]), ("b", observed.values[73:]))
            for row, values in enumerate(part)
        ]
        path = write_csv(tmp_path / "t.csv", ["time", "F1", "F2", "F3", "id"], rows)
        return pooled_speaker(job, [Item(str(path), "t")]).by_fold

    plain, changed = speakers(1), speakers(1.2)
    assert plain[0] == changed[0] and plain[1] != changed[1]


def test_the_sigmoid_experiment_finds_the_ratio_of_variances():
    experiment = read_config(str(ROOT / "configs" / "sigmoid.toml"), "experiment")
    trials = [run_trial(experiment, seed) for seed in range(20)]
    assert (
        0.5
        <= np.median([trial.tuning.k for trial in trials])
        / (experiment["step"] / experiment["noise"]) ** 2
        <= 2
    )
    assert np.median([trial.excess for trial in trials]) < 1.1
    assert all((np.diff(trial.tuning.errors[:, 0]) < 0).all() for trial in trials)


@pytest.mark.parametrize("ratio", [0.1, 1, 10])
def test_a_walk_in_seven_dimensions_gives_its_ratio(ratio):
    walks = [noisy_walk(400, 0.1, ratio, seed) for seed in range(5)]
    tunings = [vt.tune_k(walk) for walk in walks]
    assert 1 / 4 <= np.median([x.k for x in tunings]) / ratio <= 4
    chosen = sum(map(true_error, walks, [x.k for x in tunings]))
    assert chosen <= 1.15 * sum(map(true_error, walks, [x.k_minimum for x in tunings]))


def test_one_speakers_sentences_agree_on_k(data):
    found = [vt.tune_k(path) for path in sorted(data.glob("learners/test/00070*.opus"))[:8]]
    chosen = [x.k for x in found]
    assert len(found) == 8 and max(chosen) <= 10 * min(chosen)


def test_too_few_frames_are_refused(codebook):
    with pytest.raises(InputError, match="too few frames for 5 folds"):
        cross_validate([observed_path().take(np.arange(7))], codebook)


def tuning_of(validation):
    """Over k from 0.01 to 1000, and 400 frames, which make the standard error a tenth."""
    sums = np.full((2, 6, 2, 2), 200.0)
    sums[:, :, 1, 0] *= validation
    return Tuning(10.0 ** np.arange(-2, 4), sums)


@pytest.mark.parametrize(
    ("validation", "k", "k_minimum", "at_edge", "flat"),
    [
        ([3, 2, 1, 2, 3, 3], 1, 1, False, False),
        ([3, 1.05, 1.02, 1, 1.05, 1.2], 10, 10, False, True),  # it rises again
        ([3, 1.05, 1.02, 1, 1.05, 1.05], 1, 10, False, True),
        ([3, 1.15, 1.05, 1.02, 1.01, 1], 10, 1000, False, True),
        ([3, 2, 1, 1.01, 1.02, 1.02], 1, 1, False, True),  # never above the minimum
        ([6, 5, 4, 3, 2, 1], 1000, 1000, True, False),
    ],
)
def test_a_level_curves_minimum_is_not_trusted(validation, k, k_minimum, at_edge, flat):
    tuning = tuning_of(validation)
    assert (tuning.k, tuning.k_minimum) == (k, k_minimum)
    assert (tuning.at_edge, tuning.flat, len(tuning.notes())) == (at_edge, flat, at_edge + flat)


@pytest.mark.parametrize("name", ["k.h5", "k.csv"])
def test_a_saved_curve_gives_the_same_choice(tmp_path, name):
    result = vt.CrossValidationResult(tuning_of([3, 1.15, 1.05, 1.02, 1.01, 1]))
    assert (result.report([])["k"], result.report([])["k_minimum"]) == (10, 1000)
    result.save(tmp_path / name)
    assert vt.info(tmp_path / name)["k"] == 10


def test_a_table_without_standard_errors_gives_its_minimum(tmp_path):
    path = write_csv(tmp_path / "k.csv", ["k", "validation_error"], [(1, 1.01), (100, 1)])
    assert vt.info(path)["k"] == 100
