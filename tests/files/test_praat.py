import numpy as np
import parselmouth
import pytest
from parselmouth.praat import call

from codebook_core.errors import InputError, InputWarning
from codebook_core.files.sources import open_source
from codebook_core.files.table_contents import read_observations
from codebook_core.files.textgrids import read_intervals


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
    [("word", "give `tier` a number"), ("marks", "points"), ("9", "its tiers are 1 'marks'")],
)
def test_a_tier_that_cannot_be_used_is_explained(grid, tier, cause):
    with pytest.raises(InputError, match=cause):
        intervals(grid, tier)


def write_grid(path, tiers, form="short", end=2.0):
    """By hand, since Praat would not hold faulty intervals."""
    heads = [f'"IntervalTier" "{name}" 0 {end}' for name in tiers]
    if form == "chronological":
        lines = ['"Praat chronological TextGrid text file"', f"0 {end} ! 2 times", len(tiers)]
        lines += heads
        for number, rows in enumerate(tiers.values(), 1):
            lines += [f'{number} {a} {b}\n"{label}"' for a, b, label in rows]
    else:
        style = 'intervals [1]:\nxmin = {}\nxmax = {}\ntext = "{}"'
        style = style if form == "long" else '{}\n{}\n"{}"'
        lines = ['File type = "ooTextFile"\nObject class = "TextGrid"', 0, end, "<exists>"]
        lines += [len(tiers)]
        for head, rows in zip(heads, tiers.values(), strict=True):
            lines += [head, len(rows), *(style.format(*row) for row in rows)]
    path.write_text("\n".join(map(str, lines)) + "\n", "utf-8")
    return path


def listed(tier):
    return list(zip(tier.numbers, tier.starts, tier.ends, tier.labels, strict=True))


every_form = pytest.mark.parametrize("form", ["long", "short", "chronological"])


@pytest.mark.parametrize("form", ["text", "short text", "chronological text", "binary"])
def test_what_praat_writes_comes_back(tmp_path, form):
    grid = call("Create TextGrid", -1, 1, "marks phones", "marks")
    call(grid, "Insert point", 1, 0.3, "é")
    call(grid, "Insert boundary", 2, 1e-5)
    for number, label in enumerate(['! "a" = 1\n2', "ə😀"], 1):
        call(grid, "Set interval text", 2, number, label)
    call(grid, f"Save as {form} file", str(tmp_path / "x"))
    assert listed(intervals(tmp_path / "x")) == [(1, -1, 1e-5, '! "a" = 1\n2'), (2, 1e-5, 1, "ə😀")]


@every_form
def test_instants_repeats_and_rounding_lose_no_interval(tmp_path, form):
    rows = [(0, 0.5, "a"), (0.5, 0.5, "sp"), (0.5, 1.001, "b"), (0.5, 1.001, "b")]
    rows += [(1, 1.7, ""), (1, 1.5, "ə")]
    with pytest.warns(InputWarning, match="interval 2 .'sp'.* no length"):
        tier = intervals(write_grid(tmp_path / "x", {"phones": rows}, form))
    assert listed(tier) == [
        (1, 0, 0.5, "a"), (3, 0.5, 1, "b"), (6, 1, 1.5, "ə"), (5, 1.5, 1.7, ""), (7, 1.7, 2, "")
    ]  # fmt: skip


@every_form
@pytest.mark.parametrize("span", [(0.5, 0.7), (0.2, 0.7), (0.2, 1.5), (1.2, 1.9), (1.9, 1.6)])
def test_nested_overlapping_and_reversed_intervals_are_named(tmp_path, form, span):
    tiers = {"phones": [(0.2, 1.5, "long"), (*span, "odd")], "words": [(0, 2, "w")]}
    with pytest.raises(InputError, match=r"tier 'phones'.*interval 2 .'odd'"):
        intervals(write_grid(tmp_path / "x", tiers, form))
    assert listed(intervals(tmp_path / "x", "words")) == [(1, 0, 2, "w")]


def test_intervals_past_the_stated_size_are_not_dropped(tmp_path):
    path = write_grid(tmp_path / "x", {"phones": [(0, 1, "a")]})
    path.write_text(path.read_text() + '1 2 "b"\n')
    with pytest.raises(InputError, match="more intervals"):
        intervals(path)


WORD, PHONES = [(0, 1, "word")], [(0, 0.5, "a"), (0.5, 1, "b")]


@pytest.mark.parametrize(
    "name",
    ["Phoneme", "PHONEMES", "phonetic", "phon", "segments", "MAU", "Ann - phones", "phones_A",
     "Lautschrift", "phonèmes", "PhonTier", "phones2"],
)  # fmt: skip
def test_the_default_tier_is_that_of_the_phones(tmp_path, name):
    tiers = {"phonation": WORD, "ORT-MAU": WORD, "phone": [(0, 2, "")], name: PHONES}
    assert intervals(write_grid(tmp_path / "x", tiers)).labels[0] == "a"


@pytest.mark.parametrize(("shift", "label"), [(0, "a"), (1, "word")])
def test_words_give_way_only_to_a_tier_that_divides_them(tmp_path, shift, label):
    tiers = {"words": WORD, "x": [(a + shift, b + shift, text) for a, b, text in PHONES]}
    assert intervals(write_grid(tmp_path / "x", tiers)).labels[0] == label


def test_of_two_speakers_the_first_is_taken_aloud(tmp_path):
    tiers = {"A - phones": PHONES, "B - phones": [(1, 2, "o")]}
    with pytest.warns(InputWarning, match="only tier 1 .*'B - phones'"):
        assert intervals(write_grid(tmp_path / "x", tiers)).labels[0] == "a"
