"""Tables as other programs write them, and `column` for the rest."""

import numpy as np
import openpyxl
import pytest

import codebook_core as vt
from codebook_core.errors import InputError, InputWarning
from codebook_core.files.sources import open_source
from codebook_core.files.table_contents import read_observations

FORMANTS = [[500, 1500, 2500], [300, 2200, 2900]]


@pytest.fixture
def read(tmp_path):
    def read(text, *columns):
        path = tmp_path / "table"
        if text:
            path.write_text(text)
        with open_source(path) as source:
            return read_observations(source.with_columns(columns), tokens=True)

    return read


def table(*headers):
    return ",".join(headers) + "\n500,1500,2500\n300,2200,2900\n"


@pytest.mark.parametrize(
    "form",
    ["F{}_mid", "f{}.50", "F{}@50%", "mid_F{}_Hz", "sF{}", "praat_f{}", "F{} (midpoint)", "fm{}"],
)
def test_one_set_of_formants_is_found_under_any_tag(read, form):
    assert read(table(*map(form.format, "123"))).fields["observed"].tolist() == FORMANTS


@pytest.mark.parametrize("form", ["coef{}", "T{}", "F{}_lobanov", "F{}_bw", "Spalte {}"])
def test_other_numbered_columns_are_no_formants_until_the_user_says_so(read, form):
    headers = list(map(form.format, "123"))
    with pytest.raises(InputError, match=f"`column`.*{headers[2]}"):
        read(table(*headers))
    named = [f"F{n}={header}" for n, header in enumerate(headers, 1)]
    assert read(table(*headers), *named).fields["observed"].tolist() == FORMANTS


@pytest.mark.parametrize(
    ("form", "points"),
    [("f{}{}", ("2", "10")), ("F{}_{}%", ("20", "80")), ("{1}_F{0}", ("onset", "mid"))],
)
def test_wide_form_gives_a_row_for_each_point_in_order(read, form, points):
    headers = [form.format(n, point) for n in (1, 2) for point in points[::-1]]
    text = f"vowel;{';'.join(headers)}\na;710,5;700;1210;1200\ni;310;300;;2200\n"
    found = read(text)
    expected = [[700, 1200], [710.5, 1210], [300, 2200], [310, np.nan]]
    np.testing.assert_array_equal(found.fields["observed"][:, :2], expected)
    assert {name: x.tolist() for name, x in found.text.items()} == {
        "token": list("1122"),
        "point": list("1212"),
        "point_name": [*points, *points],
        "vowel": list("aaii"),
    }
    one = read(text, f"F1={headers[0]}").fields["observed"]
    np.testing.assert_array_equal(one[:, :2], expected[1::2])


def test_rival_trackers_are_named_and_one_column_chooses(read):
    text = "sF1,sF2,pF1,pF2\n500,1500,510,1510\n"
    with pytest.raises(InputError, match=r"sF1, pF1 could each be F1.*`column`"):
        read(text)
    assert read(text, "F1=pF1").fields["observed"][0, :2].tolist() == [510, 1510]
    with pytest.raises(InputError, match="no column 'qF1'"):
        read(text, "F1=qF1")


def test_a_named_column_keeps_its_unit_and_displaces_its_namesake(read):
    text = "Zeit (ms),F1,F2,better [kHz]\n10,1,1500,0.5\n"
    found = read(text, "time=zeit (ms)", "F1=better [kHz]")
    assert found.fields["time"][0] == 0.01 and found.fields["observed"][0, 0] == 500
    assert found.text["F1_input"][0] == "1"


@pytest.mark.parametrize(
    "header",
    [
        "sl_rowIdx,labels,start,end,times_orig,T1,T2",
        "SL ROWIDX,Labels,Start,End,Times Orig,t1,t2",
        "Filename,Label,seg_Start,seg_End,t_ms,sF1,sF2",
    ],
)
def test_segments_become_intervals_and_a_shared_frame_counts_once(tmp_path, codebook, header):
    rows = [f"1,a,100,120,{t},700,1200" for t in (100, 110, 120)]
    rows += [f"2,a,120,150,{t},700,1200" for t in (120, 130, 140)]
    (tmp_path / "t.csv").write_text("\n".join([header, *rows]))
    movement = vt.invert(tmp_path / "t.csv")
    assert movement.time.tolist() == [0.1, 0.11, 0.12, 0.13, 0.14]
    found = vt.export(movement, intervals=True)
    assert found.duration.tolist() == [0.02, 0.03] and found["next"].tolist() == ["a", ""]


def test_a_workbook_is_read_from_the_sheet_that_has_the_formants(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on F1"])
    for name in ("vowels", "pilot"):
        sheet = book.create_sheet(name)
        for row in (
            ["Study 2"],
            [],
            ["speaker", "F1", "F2"],
            [12, 500.125, 1500],
            [13, 300, "#N/A"],
        ):
            sheet.append(row)
    book.save(tmp_path / "table")
    with pytest.warns(InputWarning, match="'vowels' is read, and not 'pilot'"):
        found = read(None)
    np.testing.assert_array_equal(found.fields["observed"][:, :2], [[500.125, 1500], [300, np.nan]])
    assert found.text["speaker"].tolist() == ["12", "13"]
    (tmp_path / "table").write_bytes((tmp_path / "table").read_bytes()[:900])
    with pytest.raises(InputError, match="spreadsheet"):
        read(None)


def test_column_is_a_mapping_or_pairs(codebook):
    data = {"Erster": [500.0], "Zweiter": [1500.0]}
    for column in ({"F1": "Erster", "F2": "Zweiter"}, ["F1=Erster", "F2 = Zweiter"]):
        assert vt.invert(data, tokens=True, column=column).F2_observed == 1500
    for wrong in ("F1", ["F1=Erster", "F2=Erster"]):
        with pytest.raises(InputError, match="`column`"):
            vt.invert(data, tokens=True, column=wrong)


@pytest.mark.parametrize(
    ("name", "rows", "first"),
    [
        ("fasttrack_agg.csv", 60, [669, 2008, 2671]),
        ("emur.csv", 14, [628, 1306, 2410]),
        ("voicesauce.txt", 148, [804.801, 1396.675, 3715.588]),
        ("mid.csv", 12, [671, 1992, 2659]),
        ("vowels.xlsx", 1, [500, 1500, 2500]),
    ],
)
def test_real_tables(data, name, rows, first):
    with open_source(data / "faults" / name) as source:
        observed = read_observations(source, tokens=True).fields["observed"]
    assert len(observed) == rows and observed[0].tolist() == first


def test_every_command_that_reads_a_table_takes_column():
    made = vt.synth(walk=30)
    shapes, column = made.to_dataframe().rename(columns={"apex": "tip"}), "apex=tip"
    np.testing.assert_allclose(vt.synth(shapes, column=column).F1, made.F1, rtol=1e-5)
    np.testing.assert_allclose(vt.export(shapes, column=column).apex, made.apex)
    assert vt.plot(shapes, column=column, at=0.1).axes
    sensors = {"time": made.time, "JAWz": made.jaw_y}
    assert vt.evaluate(made, reference=sensors, column="jaw_y=JAWz")["mean_r"] > 0.999
    sensors |= {name: made[name] for name in made.columns() if name[-2:] in ("_x", "_y")}
    del sensors["jaw_y"]
    assert vt.plot(made, reference=sensors, column="jaw_y=JAWz").axes
