import numpy as np
import pytest

from codebook_core.files.audio import write_wav
from tests.figures.tracks import BURST, RATE


@pytest.fixture(scope="session")
def burst(tmp_path_factory):
    """A recording that is silent but for one tone, whose times are known to a sample."""
    time, path = np.arange(2 * RATE) / RATE, tmp_path_factory.mktemp("burst") / "burst.wav"
    is_on = (time >= BURST[0]) & (time < BURST[1])
    write_wav(path, 0.5 * is_on * np.sin(2 * np.pi * 1000 * time), RATE)
    return path
