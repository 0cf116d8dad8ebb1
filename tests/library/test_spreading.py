import os
import sys
import threading
from unittest.mock import Mock

import numpy as np
import pytest

import codebook_core as vt
from codebook_core import workers
from codebook_core.inversion import solver
from codebook_core.speech import recording
from codebook_core.speech.example import RATE, speak_example

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux spreads a recording")


def test_parts_run_elsewhere_and_come_back_in_order():
    with workers.spare_cores(2):
        found = list(workers.parallel_map(lambda n: (n, os.getpid()), range(20), 10**6))
    assert [n for n, _ in found] == list(range(20)) and os.getpid() not in dict(found).values()


def test_brief_parts_run_on_other_threads():
    def place(n):
        return n, os.getpid(), threading.current_thread() is threading.main_thread()

    with workers.spare_cores(2):
        found = list(workers.parallel_map(place, range(20), 10**6, forks=False))
    assert found == [(n, os.getpid(), False) for n in range(20)]


def test_a_parts_error_or_its_workers_death_is_reported():
    with workers.spare_cores(2):
        with pytest.raises(ZeroDivisionError):
            list(workers.parallel_map(lambda n: 1 / n, range(20), 10**6))
        with pytest.raises(vt.InputError, match="died"):
            list(workers.parallel_map(os._exit, range(20), 10**6))


@pytest.mark.parametrize("given", [{"ceiling": 5000}, {}])  # cores also share its choice
def test_one_recording_is_the_same_on_two_cores(codebook, monkeypatch, given):
    monkeypatch.setattr(workers, "LEAST_FRAMES", 1)
    monkeypatch.setattr(solver, "WINDOW", 200)
    monkeypatch.setattr(recording, "LONGEST_SEGMENT", 200)
    samples = np.tile(np.pad(speak_example()[0], 8000), 2)
    one, two = (vt.invert(samples, RATE, jobs=n, **given).value.fields for n in (1, 2))
    np.testing.assert_equal(one, two)


def test_folds_and_films_are_the_same_on_two_cores(monkeypatch, tmp_path):
    monkeypatch.setattr(workers, "LEAST_FRAMES", 1)
    pools = Mock(wraps=workers._process_pool)
    monkeypatch.setattr(workers, "_process_pool", pools)
    walk = vt.synth(walk=60)
    one, two = (vt.tune_k(walk, k_grid=[0.1, 1], folds=3, jobs=n).value.sums for n in (1, 2))
    np.testing.assert_equal(one, two)
    for jobs in (1, 2):
        vt.plot(walk, output=tmp_path / f"{jobs}.gif", jobs=jobs)
    assert (tmp_path / "1.gif").read_bytes() == (tmp_path / "2.gif").read_bytes()
    assert pools.call_count == 2
