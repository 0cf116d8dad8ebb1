"""The statistics of `make contrasts`, and null controls on real speech."""

import numpy as np
import pytest
from scipy import stats

from benchmarks import contrasts, controls
from benchmarks.common import data_folder


def test_a_difference_is_students_and_ignores_each_speakers_own_level(rng):
    values, is_first = rng.normal(size=20), np.arange(20) % 2 == 0
    low, high = stats.ttest_ind(values[is_first], values[~is_first]).confidence_interval()
    found = contrasts.difference(values, is_first, np.zeros(20))
    assert found == pytest.approx(((high + low) / 2, (high - low) / 2))
    # The second speaker sits 50 mm higher, and says most of the first kind.
    speaker, is_first = np.arange(20) >= 10, np.isin(np.arange(20), [0, 1, *range(12, 20)])
    found = contrasts.difference(50.0 * speaker + 2 * is_first, is_first, speaker)
    assert found == pytest.approx((2, 0), abs=1e-9)


@pytest.mark.skipif(data_folder() is None, reason="VTCODEBOOK_DATA is not set")
def test_a_telephone_and_a_thin_microphone_leave_the_mean_mouth_in_place():
    recordings = sorted(data_folder().glob("teaching/test/*.opus"))[:6]
    chosen = [x for name, x in controls.NULL_CONTROLS.items() if "Tele" in name or "thin" in name]
    usual, *changed = (
        np.mean([controls.vowels_flesh(path, x)[0] for path in recordings], axis=0)
        for x in (controls.UNCHANGED, *chosen)
    )
    assert np.abs(np.array(changed) - usual).max(axis=1) == pytest.approx([0, 0], abs=0.7)
