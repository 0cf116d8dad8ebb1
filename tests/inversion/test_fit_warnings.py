"""What invert and evaluate say of a poor fit, and the speaker that a file records."""

import numpy as np
import pytest

import codebook_core as vt
from codebook_core.provenance import Provenance
from codebook_core.speakers import SpeakerProfile
from codebook_core.tract.parameters import FLESH_COORDINATES, PARAMETERS
from codebook_core.tract.speaker import Speaker
from tests.helpers import observed_path

pytestmark = pytest.mark.filterwarnings("error::codebook_core.errors.InputWarning")

PATH = observed_path()
CHILD = vt.Speakers({"child": SpeakerProfile(Speaker(0.7, 0.8))}, Provenance())
GIANT = vt.Speakers({"giant": SpeakerProfile(Speaker(1.3, 1.3))}, Provenance())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"k": 1e-4}, "a low `k`"),
        ({"fix": dict.fromkeys(PARAMETERS, 0), "priors": 0}, "`fix`"),
        ({"speaker": GIANT}, "a speaker of another size"),
    ],
)
def test_a_poor_fit_is_blamed_on_its_cause(options, cause):
    with pytest.warns(vt.InputWarning, match=f"fit to the sound is poor .* cause is {cause}"):
        vt.invert(1.2 * PATH.values, time=PATH.time, **options)


def test_noise_is_blamed_where_no_option_is():
    with pytest.warns(vt.InputWarning, match="formants that are noisy"):
        vt.invert(vt.synth(walk=300, noise=1.5), priors=0)


@pytest.mark.parametrize("features", ["formants", "cepstrum"])
def test_a_coarse_codebook_is_blamed(features):
    book = vt.build(degree=0, max_cells=1, features=features)
    with pytest.warns(vt.InputWarning, match="cause is `codebook`, which is itself"):
        vt.invert(vt.synth(walk=100, features=features), codebook=book)


def test_a_fair_codebook_and_ordinary_speech_give_no_warning(files):
    found = vt.invert(files / "say.wav", ear="none", codebook=files / "small.h5")
    assert vt.evaluate(found)["within_0.3_bark"] > 0.5


@pytest.mark.parametrize("name", ["walk.h5", "walk.csv"])
@pytest.mark.parametrize(("speaker", "scales"), [("reference", (1, 1)), (CHILD, (0.7, 0.8))])
def test_a_file_is_inverted_with_the_speaker_that_it_records(tmp_path, name, speaker, scales):
    vt.synth(walk=100, speaker=speaker, output=tmp_path / name)
    np.testing.assert_allclose(vt.invert(tmp_path / name, priors=0).speaker, [scales] * 100, 1e-6)
    grid = {"k_grid": [1, 10], "folds": 2}
    own, told = (vt.tune_k(tmp_path / name, speaker=x, **grid) for x in ("auto", speaker))
    np.testing.assert_allclose(own.validation_error, told.validation_error, rtol=0.01)


def test_each_group_of_tokens_keeps_its_speaker_unless_another_is_given():
    made = [vt.synth(np.zeros((1, 7)), speaker=x) for x in ("reference", CHILD)]
    names = ("F1", "F2", "F3", "pharynx_scale", "mouth_scale")
    table = {name: [x[name][0] for x in made] for name in names} | {"who": ["man", "child"]}
    found = vt.invert(table, tokens=True, group_by="who")
    np.testing.assert_allclose(found.mouth_scale, [1, 0.8], 1e-6)
    assert (vt.invert(table, tokens=True, speaker="reference").mouth_scale == 1).all()


@pytest.mark.parametrize("name", ["walk.h5", "walk.csv"])
def test_a_walks_own_truth_is_never_doubted(tmp_path, name):
    for seed in range(4):  # on some, the estimate hardly moves with the truth
        vt.synth(walk=200, noise=0.1, seed=seed, output=tmp_path / name)
        found = vt.invert(tmp_path / name, priors=0)
        assert vt.evaluate(found, reference=tmp_path / name)["channels"]["jaw"]["frames"] == 200


def test_a_reference_is_doubted_unless_it_holds_the_same_formants():
    walk = vt.synth(walk=200)
    found, table = vt.invert(walk), walk.to_dataframe()
    mirrored = 2 * found.flesh_points.mean(axis=0) - found.flesh_points
    table[list(FLESH_COORDINATES)] = mirrored
    assert vt.evaluate(found, reference=table)["sentence_r"] < -0.9
    table[["F1_observed", "F2_observed", "F3_observed"]] = 1.2 * walk.observed[::-1]
    with pytest.warns(vt.InputWarning, match="is it the same utterance"):
        vt.evaluate(found, reference=table)
