import numpy as np
import parselmouth
import pytest
from parselmouth.praat import call

from codebook_core.errors import InputError
from codebook_core.files.praat import read_intervals
from codebook_core.files.sources import open_source
from codebook_core.files.table_contents import read_observations


def observed(path):
    with open_source(path) as source:
        return read_observations(source)


def intervals(path, tier=None):
    with open_source(path) as source:
        return read_intervals(source, tier)


@pytest.mark.parametrize("form", ["TEXT", "SHORT_TEXT", "BINARY"])
def test_formant_files_give_praats_values(files, tmp_path, form):
    formant = parselmouth.Sound(str(files / "say.wav")).to_formant_burg()
    formant.save(str(tmp_path / "x"), form)
    table = observed(tmp_path / "x")
    np.testing.assert_allclose(table.fields["time"], formant.xs(), atol=1e-8)
    np.testing.assert_allclose(
        table.fields["observed"][100],
        [formant.get_value_at_time(n, formant.xs()[100]) for n in (1, 2, 3)],
    )


@pytest.mark.parametrize(
    "name",
    [
        "_long.Formant",
        "_short.Formant",
        "_binary.Formant",
        ".Table",
        "_table.csv",
        "_table.tsv",
        "_table_frame_intensity.tsv",
    ],
)
def test_one_sentence_in_every_form(data, name):
    table, plain = (
        observed(data / "phonetics_files" / f"aew_a0001{x}").fields for x in (name, "_table.csv")
    )
    np.testing.assert_allclose(table["observed"][0], [658.589, 2045.089, 2498.979], atol=1e-3)
    np.testing.assert_allclose(table["observed"], plain["observed"], atol=1e-3)
    np.testing.assert_allclose(table["time"], plain["time"], atol=1e-6)
    assert 0.15 < (table["weight"] == 0).mean() < 0.6  # the unvoiced rows


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("maminka.Formant", (0.0262, 1306.28, 2631.03)),
        ("maminka_short.Formant", (0.0262, 1306.28, 2631.03)),
        ("maminka_UTF16.Formant", (0.0262, 1306.28, 2631.03)),
        ("H.Formant", (0.0273, 339.88, 1533.08)),
        ("praat_editor_listing.txt", (4.4692, 767.27, 1130.54)),
        ("KY25A_1_tracks.csv", (0.0255, 819.51, 3282.96)),
        ("KY25A_1_points.csv", (0.0975, 1217.93, 2082.27)),
    ],
)
def test_real_files_give_their_first_row(data, name, first):
    fields = observed(data / "phonetics_files" / name).fields
    assert (fields["time"][0], *fields["observed"][0, :2]) == pytest.approx(first, rel=2e-3)


def test_real_textgrids_in_every_form(data):
    folder = data / "phonetics_files"
    groups = [
        [folder / f"H{form}.TextGrid" for form in ("", "_short", "_UTF16")],
        [folder / "im_twelve_binary.TextGrid", data / "speech/phonlab/im_twelve.TextGrid"],
    ]
    for first, *others in ([intervals(path) for path in group] for group in groups):
        assert len(first.labels) > 5
        for other in others:
            assert other.labels.tolist() == first.labels.tolist()
            np.testing.assert_allclose(other.starts, first.starts)
    assert "ə" in intervals(data / "speech/praatio/mary.TextGrid").labels.tolist()


@pytest.fixture
def grid(tmp_path):
    grid = call("Create TextGrid", 0, 1, "marks word word twin twin", "marks")
    for tier, label in ((2, "ʃə"), (3, "other"), (5, "only")):
        call(grid, "Insert boundary", tier, 0.5)
        call(grid, "Set interval text", tier, 2, label)
    grid.save(str(tmp_path / "grid"))
    return tmp_path / "grid"


@pytest.mark.parametrize(
    ("tier", "label"), [(None, "ʃə"), ("2", "ʃə"), ("3", "other"), ("TWIN", "only")]
)
def test_tiers_by_name_or_number(grid, tier, label):
    chosen = intervals(grid, tier).matching(None)
    assert chosen.labels.tolist() == [label]
    assert chosen.containing(np.array([0.49, 0.5, 0.99, 1.0])).tolist() == [-1, 0, 0, -1]


@pytest.mark.parametrize(
    ("tier", "cause"),
    [("word", "give --tier a number"), ("marks", "points"), ("9", "its tiers are 1 'marks'")],
)
def test_a_tier_that_cannot_be_used_is_explained(grid, tier, cause):
    with pytest.raises(InputError, match=cause):
        intervals(grid, tier)


def test_a_pattern_that_matches_nothing_lists_the_labels(grid):
    with pytest.raises(InputError, match="the tier has: ʃə"):
        intervals(grid).matching("^x")
