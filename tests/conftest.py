import os
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import pytest

from codebook_core.codebook.building import build_polynomial_codebook
from codebook_core.codebook.settings import BuildSettings
from codebook_core.files.audio import write_wav
from codebook_core.files.codebooks import write_codebook
from codebook_core.files.praat import write_textgrid
from codebook_core.pipeline.codebooks import default_codebook
from codebook_core.speech.example import RATE, speak_example
from tests.helpers import observed_path, write_csv


@pytest.fixture(scope="session", autouse=True)
def own_cache(request):
    """Not the user's. It is kept between runs, since its entries are keyed on the code."""
    os.environ["VTCODEBOOK_CACHE"] = str(request.config.cache.mkdir("vtcodebook"))


@pytest.fixture
def rng():
    return np.random.default_rng(2024)


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("VTCODEBOOK_DATA"):
        pytest.skip("VTCODEBOOK_DATA does not name the folder of other people's data")
    return Path(os.environ["VTCODEBOOK_DATA"]).resolve()


@pytest.fixture(scope="session")
def codebook(own_cache):
    return default_codebook()


@pytest.fixture(scope="session")
def small_codebook():
    return build_polynomial_codebook(BuildSettings(degree=2, max_cells=30))


@pytest.fixture(scope="session")
def files(tmp_path_factory, small_codebook):
    """A folder with say.wav, say.TextGrid, path.csv and small.h5. Tests leave it as it is."""
    folder = tmp_path_factory.mktemp("files")
    samples, grid = speak_example()
    write_wav(folder / "say.wav", samples, RATE)
    write_textgrid(folder / "say.TextGrid", grid)
    heard = observed_path()
    write_csv(
        folder / "path.csv",
        ["time", "F1", "F2", "F3"],
        np.column_stack([heard.time, heard.values]).round(3),
    )
    write_codebook(folder / "small.h5", small_codebook)
    return folder
