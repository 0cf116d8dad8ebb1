import io

import numpy as np
import pandas
import pytest

import codebook_core as vt
from codebook_core.errors import InputError, InputWarning
from codebook_core.files import tables as table_reading
from codebook_core.files.sources import open_source
from codebook_core.files.table_cells import (
    escape_formula,
    parse_numbers,
    unescape_formula,
    write_table,
)
from codebook_core.files.table_contents import (
    read_area_functions,
    read_observations,
    read_trajectory,
)
from codebook_core.options import InputOptions
from codebook_core.pipeline.labels import checked_groups
from codebook_core.speech.intervals import TEXT
from codebook_core.tract.parameters import PARAMETERS
from codebook_core.tract.scales import hz_to_bark

CLEAN = (
    "time,F1,F2,F3,label\n0.01,500.5,1500,2500,é\n0.02,510,1510.25,,é\n0.03,520,1520,2520,Müller\n"
)
FORMANTS = [[500.5, 1500, 2500], [510, 1510.25, np.nan], [520, 1520, 2520]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SPACED = CLEAN.replace(",,", ",NA,").replace(",", "   ")
FORMS = {
    "clean": CLEAN.encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16, no mark": CLEAN.encode("utf-16-be"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac lines": CLEAN.replace("\n", "\r").encode(),
    "decimal commas": GERMAN.encode(),
    "decimal commas, tabs": GERMAN.replace(";", "\t").encode(),
    "thousands": GERMAN.replace("1500", "1.500,0").replace("2500", "2 500").encode(),
    "quoted thousands": CLEAN.replace("1500", '"1,500"').encode(),
    "sep line": ("sep=;\n" + GERMAN).encode(),
    "spaces": SPACED.encode(),
    "spaces, units apart": SPACED.replace("F1", "F1 (Hz)").replace("time", "time (s)").encode(),
    "title": ("Time and F1 F2 F3, speaker 2\n\n,,,,\n" + CLEAN).encode(),
    "title like a MATLAB file's": ("MATLAB export\n" + CLEAN).encode(),
    "title with an open quote": ('"Vowels\n' + CLEAN).encode(),
    "wrapped headings": CLEAN.replace("F1,F2", '"F1\n(Hz)","F2\n(Hz)"').encode(),
    "heading with an open quote": CLEAN.replace("label", '"label').encode(),
    "units row": CLEAN.replace("label\n", "label\nms,Hz,Hz,Hz,\n")
    .replace("0.01", "10")
    .replace("0.02", "20")
    .replace("0.03", "30")
    .encode(),
    "row commented out": CLEAN.replace("\n0.02", "\n#0.015,1,2,3,x\n0.02").encode(),
    "fenced": f"```csv\n{CLEAN}```\n".encode(),
    "blank rows": CLEAN.replace("\n", "\n\n,,,,\n").encode(),
    "comments": CLEAN.replace("\n0.02", "\n# checked\n0.02").encode(),
    "trailing separators": CLEAN.replace("\n", ",,\n").encode(),
    "no last newline": CLEAN.strip().encode(),
    "padded": CLEAN.replace(",", " , ").encode(),
    "praat's headers": CLEAN.replace("time,F1,F2,F3", "time(s),F1(Hz),F2(Hz),F3(Hz)")
    .replace(",,", ",--undefined--,")
    .encode(),
    "other headers": CLEAN.replace("time,F1,F2,F3", "Time_s,f1_hz,Formant 2,f3")
    .replace(",,", ",0,")
    .encode(),
    "milliseconds": CLEAN.replace("time", "time_ms")
    .replace("0.01", "10")
    .replace("0.02", "20")
    .replace("0.03", "30")
    .encode(),
    "r's write.csv": (
        '"","time","F1","F2","F3","label"\n'
        + "".join(
            f'"{n}",{row}\n' for n, row in enumerate(CLEAN.replace(",,", ",NA,").split()[1:], 1)
        )
    ).encode(),
    "r's write.table": (
        '"time" "F1" "F2" "F3" "label"\n'
        + "".join(f'"{n}" {row}\n' for n, row in enumerate(SPACED.splitlines()[1:], 1))
    ).encode(),
}


@pytest.fixture
def read(tmp_path):
    def read(content, reader=read_observations):
        (tmp_path / "table.csv").write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        with open_source(tmp_path / "table.csv") as source:
            return reader(source)

    return read


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_values(read, form):
    table = read(FORMS[form])
    np.testing.assert_allclose(table.fields["time"], [0.01, 0.02, 0.03])
    np.testing.assert_array_equal(table.fields["observed"], FORMANTS)
    np.testing.assert_array_equal(table.fields["weight"], 1)
    assert table.text["label"].tolist() == ["é", "é", "Müller"]


@pytest.mark.parametrize("label", ["ə", "ɑ̃ː", "−", "ʃ ŋ", "ˈɔɪ", "č", "我"])
@pytest.mark.parametrize("rows", [1, 40])
def test_ipa_in_utf8_is_never_taken_for_a_code_page(read, label, rows):
    assert read("F1,F2,label\n" + f"500,1500,{label}\n" * rows).text["label"][0] == label


@pytest.mark.parametrize(
    "text",
    [
        'time_ms,F1,F2\n"1,000",270,"2,290"\n',
        "time;F1;F2\n1,0;270;2.290\n",
        "time\tF1\tF2\n1,000\t270,000\t2290,000\n",
        '"time" "F1" "F2"\n"i" 1 270 2290\n',
    ],
)
def test_the_whole_table_tells_thousands_from_decimals_and_names_from_numbers(read, text):
    fields = read(text).fields
    assert (fields["time"][0], *fields["observed"][0, :2]) == (1, 270, 2290)


def test_a_tokens_own_columns_stay_its_own(read):
    text = (
        "label,time,weight,F0,F1,F2,note\n#,00:01:12,0,110,270,2290\na,00:01:13,1,120,730,1090,x\n"
    )
    columns = read(text, lambda source: read_observations(source, tokens=True)).columns()
    assert [
        columns[name][0] for name in ("label", "time", "weight_input", "F0", "weight", "pitch")
    ] == ["#", "00:01:12", "0", "110", 1, 110]


def test_stated_units_are_converted_and_f3_may_be_absent(read):
    table = read(f"time,F1 (kHz),F2_Bark\n0,0.5,{hz_to_bark(1500.0)}\n")
    np.testing.assert_allclose(table.fields["observed"], [[500, 1500, np.nan]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time,F1,F2\n0,0.5,1.5\n", "line 2: F1 is 0.5, which cannot be Hz"),
        ("time,F1,F2\n0,500,1500\n0.01,4.9,11.1\n", "line 3: F1 is 4.9"),
        ("time,F1,F2\n0,-1.2,0.3\n", "cannot be Hz"),
        ("time\tF1\tF2\n0\t500\t1,500\n", "thousands"),
        ("time,F1_mel,F2_mel\n0,600,1300\n", "mel"),
        ("time,F1,F2\ns,semitones,Hz\n0,60,1500\n", "line 2: F1 is 'semitones'"),
        ("time,F1,F2\n0,1500,500\n", "out of order"),
        ("time,F1,F2\n0,500,1500\n0.01,5oo,1500\n", "line 3: F1 is '5oo'"),
        ("time,F1,F2\n0,500,inf\n", "not a number"),
        ("time,F1,F2\n0,500,1500\n0,01,500,1500\n", "line 3 has 4 cells"),
        ("time,F1,F2,F3\n0,500,1500,2500\n0.01,500,150", "truncated"),
        ('time,F1,F2,x\n0,500,1500,"a\n1,500,1500,b\n2,500,1500,c\n', "quote"),
        ("time,F1,f1,F2\n0,500,510,1500\n", "could both be F1"),
        ("time,F1\n0,500\n", "no column F2"),
        ("time,F1,F2\n", "no rows"),
        ("0,500,1500\n", "no header"),
        (b"\x00\x01\x02\xff\x00" * 50, "not text"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(read, text, cause):
    with pytest.raises(InputError, match=f"table.csv: .*{cause}"):
        read(text)


def test_a_rare_row_out_of_order_is_set_aside_aloud(read):
    rows = [f"{n / 100},500,1500" for n in range(9)] + ["0.09,1500,500"]
    with pytest.warns(InputWarning, match="line 11"):
        assert read("\n".join(["time,F1,F2", *rows])).fields["weight"].tolist() == [1] * 9 + [0]


def test_an_export_is_read_by_its_observations(read):
    table = read("time,F1,F2,F1_observed,F2_observed,F3_observed,weight\n0,1,2,500,1500,,0.25\n")
    np.testing.assert_array_equal(table.fields["observed"], [[500, 1500, np.nan]])
    assert table.fields["weight"].tolist() == [0.25]


def test_a_speakers_weight_in_kilograms_is_only_carried(read):
    columns = read("time,F1,F2,weight,weight_input\n0,500,1500,71,x\n").columns()
    assert [columns[name][0] for name in ("weight", "weight_input", "weight_input_input")] == [
        1,
        "x",
        "71",
    ]


def test_tracks_whose_time_restarts_are_split_or_refused(read):
    table = read("time,F1,F2,ID\n0,500,1500,a\n0.01,500,1500,a\n0,300,900,b\n0.01,300,900,b\n")
    with pytest.raises(InputError, match=r"row 3 .*`group_by`"):
        checked_groups(table, InputOptions())
    assert {
        name: rows.tolist()
        for name, rows in checked_groups(table, InputOptions(group_by="id")).items()
    } == {"a": [0, 1], "b": [2, 3]}


def test_shapes_are_read_by_name_and_checked(read):
    header = ";".join(name.replace("_", " ").title() for name in reversed(PARAMETERS))
    assert read(f"{header}\n0;0;0;0;0;−1,5;0,5\n", read_trajectory).fields["shapes"].tolist() == [
        [0.5, -1.5, 0, 0, 0, 0, 0]
    ]
    for row, cause in (
        ("0;0;0;3,5;0;0;0", "apex is 3.5, outside"),
        ("0;0;0;;0;0;0", "apex is missing"),
    ):
        with pytest.raises(InputError, match=cause):
            read(f"{header}\n{row}\n", read_trajectory)
    with pytest.raises(InputError, match="lacks the columns dorsum_position"):
        read("jaw,apex\n0,0\n", read_trajectory)


def test_area_functions_of_different_lengths(read):
    areas, lengths, names = read(
        "vowel,length_mm,area_cm2\na,90,1\na,80,6\ni,170,3\n", read_area_functions
    )
    assert (areas.tolist(), lengths.tolist(), names["vowel"].tolist()) == (
        [[1, 6], [3, 3]],
        [[9, 8], [17, 0]],
        ["a", "i"],
    )


@pytest.mark.parametrize(
    "label", ["@", "@U", "@r", "-", "+", "-1.5", "-1e-05", "+voice", "{", "a=b", "'a", "$", "r\\`"]
)
def test_phone_labels_and_numbers_are_written_unchanged(label):
    assert escape_formula(label) == unescape_formula(label) == label


@pytest.mark.parametrize(
    "formula", ["=1+1", " =A1", "+1+1", "-2+3", "@SUM(A1)", "-cmd|x!A0", "'=1+1"]
)
def test_formulas_stay_text_and_come_back(formula):
    assert (
        escape_formula(formula) == "'" + formula
        and unescape_formula(escape_formula(formula)) == formula
    )


@pytest.mark.parametrize("suffix", ["csv", "tsv", "h5"])
def test_any_text_survives_a_round_trip(read, tmp_path, rng, suffix):
    table = read(CLEAN)
    for _ in range(30):
        labels = [
            "x".join(
                [
                    "".join(rng.choice(list("=@'+-ə$\"a/."), 2)),
                    "".join(rng.choice(list(',;\t" %|'), 3)),
                    "y",
                ]
            )
            for _ in range(4)
        ]
        table.text.clear()
        table.text[labels[3]] = np.array(labels[:3], TEXT)
        vt.Movement.of(table).save(tmp_path / f"out.{suffix}")
        with open_source(tmp_path / f"out.{suffix}") as source:
            again = read_observations(source)
        assert {name: x.tolist() for name, x in again.text.items()} == {labels[3]: labels[:3]}
        np.testing.assert_array_equal(again.fields["observed"], FORMANTS)


@pytest.mark.parametrize("style", ["{:.3f}", "{:,.2f}", "{:.6e}"])
@pytest.mark.parametrize("marks", [".,", ",."])
def test_numbers_in_any_style(rng, style, marks):
    values = rng.normal(0, 3000, 50).round(2)
    cells = np.array([style.format(x).translate(str.maketrans(".,", marks)) for x in values], TEXT)
    np.testing.assert_allclose(parse_numbers(cells), values, rtol=1e-6)


def tokens(source):
    return read_observations(source, tokens=True)


@pytest.mark.parametrize(
    "error",
    ["#N/A", "#NV", "#DIV/0!", "#WERT!", "#¡VALOR!", "#¿NOMBRE?", "#Н/Д", "#ЗНАЧ!", "#NOM?",
     "Err:502", "Fehler:522", "#####", "#NENÍ_K_DISPOZICI"],
)  # fmt: skip
def test_a_spreadsheets_errors_are_missing_values(read, error):
    rows = f"{error},1900,ih\n#TODO,,\n#NOTE,check this,\n#300,900,uw\n700,{error},#\n"
    table = read("F1,F2,vowel\n" + rows, tokens)
    np.testing.assert_array_equal(table.fields["observed"][:, :2], [[np.nan, 1900], [700, np.nan]])
    assert table.text["vowel"].tolist() == ["ih", "#"]
    time = read(f"time,F1,F2\n{error},500,1500\n1,500,1500\n").fields["time"]
    np.testing.assert_array_equal(time, [np.nan, 1])


@pytest.mark.parametrize(
    ("row", "count"),
    [(",-,,-,-", 2), (",,ms,,", 2), (",,s,,", 2), ("-,-,-,,", 2), ("-,s,-,Hz,Hz", 2),
     ("[text],[s],[-],[Hz],[Hz]", 2), ("---,---,---,---,---", 2), (",–,–", 2),
     ("iy,,,-,-", 3), ("s,,,,", 3), ("z,-,-,-,-", 3), (",0.5,,,", 3), ("NA,NA,NA,NA,NA", 3)],
)  # fmt: skip
def test_a_row_of_units_is_no_token_but_one_without_formants_is(read, row, count):
    text = f"label,time,duration,F1,F2\n{row}\na,1,80,700,1100\ni,2,90,300,2300\n"
    assert len(read(text, tokens)) == count


def test_a_row_of_units_is_known_though_the_first_token_has_no_formants(read):
    table = read("vowel,F1,F2\n,(kHz),(kHz)\na,NA,NA\ni,0.3,2.3\n", tokens)
    np.testing.assert_array_equal(table.fields["observed"][:, 1], [np.nan, 2300])


def test_a_markdown_table(read):
    table = read("| F1 | F2 |\n|:---|--:|\n| #N/A | 900 |\n| - | - |\n| 300 | 2300 |\n", tokens)
    np.testing.assert_array_equal(table.fields["observed"][:, 1], [900, np.nan, 2300])


SHAPES = np.random.default_rng(1).uniform(-0.5, 0.7, (6, 7)).round(2)


def shapes_table(rows):
    lines = [",".join([name, *(f"{x:.3f}" for x in values)]) for name, values in rows]
    return "\n".join([",".join(["name", *PARAMETERS]), *lines, ""])


@pytest.mark.parametrize("name", ["Total", "Mittelwert", "Итого", "合計"])
@pytest.mark.parametrize("statistic", [np.sum, np.mean])
@pytest.mark.parametrize("place", [0, 6])
def test_a_totals_row_is_no_shape(read, name, statistic, place):
    rows = list(zip(["a", "mean", "i", "u", "o", "total"], SHAPES, strict=True))
    rows.insert(place, (name, statistic(SHAPES, axis=0)))
    with pytest.warns(InputWarning, match=f"left out: line {place + 2}$"):
        table = read(shapes_table(rows), read_trajectory)
    np.testing.assert_array_equal(table.fields["shapes"], SHAPES)


def test_subtotals_and_several_statistics_are_left_out(read):
    rows = []
    for name, group in (("a", SHAPES[:3]), ("i", SHAPES[3:5]), ("u", SHAPES[5:])):
        rows += [*((name, x) for x in group), (f"{name} Average", group.mean(0))]
    rows += [("Grand Average", SHAPES.mean(0)), ("SD", SHAPES.std(0, ddof=1))]
    with pytest.warns(InputWarning, match="line 5, 8, 10, 11, 12"):
        table = read(shapes_table(rows), read_trajectory)
    np.testing.assert_array_equal(table.fields["shapes"], SHAPES)


@pytest.mark.parametrize("last", ["Total,,,", ",487,1433,Mean", "Summe,1460,4300,3", "Total,,,,3"])
def test_totals_of_tokens_and_tracks(read, last):
    text = "time,F1,F2,word\n0.1,700,1100,sum\n0.2,300,2300,mean\n0.3,460,900,all\n"
    if last.count(",") == 4:
        text = "id," + text.replace("\n0", "\nx,0")
    with pytest.warns(InputWarning, match="line 5"):
        assert read(text + last + "\n").text["word"].tolist() == ["sum", "mean", "all"]


def test_the_total_of_an_area_function_is_no_section(read):
    with pytest.warns(InputWarning, match="line 5"):
        areas = read("part,length,area\na,5,1\na,5,6\na,5,2\nSum,15,9\n", read_area_functions)[0]
    assert areas.tolist() == [[1, 6, 2]]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "rows",
    [
        "i,280,2250 ae,690,1660 a,710,1100 u,320,870 schwa,500,1470",
        "i,280,2250 ae,690,1660 a,710,1100 u,320,870 ,500,1470",
        "a,150,500 b,200,600 c,260,750 d,610,1850",
        "mean,300,2300 all,600,900 sum,640,1200",
        "a,700,1100 i,300,2300 mean,310,2250",
        "a,400,1400 mean,500,1500 b,600,1600",
        "sum,640,1200 a,700,1100 i,300,2300 total,,",
        "base,500,1500 a,400,1300 b,600,1700 c,450,1400 d,550,1600",
    ],
)
def test_real_rows_are_not_taken_for_totals(read, rows):
    assert len(read("\n".join(["word,F1,F2", *rows.split(), ""]), tokens)) == len(rows.split())


@pytest.mark.parametrize(("header", "style"), [("time", "1700000000.{}"), ("t_ms", "1700000000{}")])
def test_times_on_any_clock_are_written_as_they_came(read, tmp_path, header, style):
    digits = [f"{n:03}1" for n in range(0, 900, 7)]
    given = [style.format(x if header == "time" else f"{x[:3]}.1") for x in digits]
    table = read(f"{header},F1,F2\n" + "".join(f"{time},500,1500\n" for time in given))
    table.fields["time"][:3] = 0.1 + 0.2, 3600.1 + 0.2, 12
    vt.Movement.of(table).save(tmp_path / "out.csv")
    written = [line.split(",")[0] for line in (tmp_path / "out.csv").read_text().split()]
    assert written[1:] == ["0.3", "3600.3", "12", *(f"1700000000.{x}" for x in digits[3:])]


@pytest.mark.parametrize("ending", ["\n", "\r", "\r\n"])
@pytest.mark.parametrize("row", ["500,1500", "NA,NA"])
def test_the_limit_on_rows_is_exact(read, monkeypatch, ending, row):
    monkeypatch.setattr(table_reading, "MAX_ROWS", 20)
    assert len(read(f"Speaker 1{ending}F1,F2{ending}" + (row + ending) * 20)) == 20
    with pytest.raises(InputError, match="limit of 20 rows"):
        read(f"F1,F2{ending}" + (row + ending) * 21)


def test_the_limits_on_columns_and_bytes_are_exact(read, monkeypatch):
    def wide(count):
        return "F1,F2," + "".join(f"c{n}," for n in range(count - 2)) + "\n" + "500," * count

    assert len(read(wide(2000)).text) == 1998
    with pytest.raises(InputError, match="2,000 columns"):
        read(wide(2001))
    monkeypatch.setattr("codebook_core.files.sources.MAX_BYTES", len(CLEAN.encode()))
    assert len(read(CLEAN)) == 3
    with pytest.raises(InputError, match="larger than the limit"):
        read(CLEAN + "\n")


@pytest.mark.parametrize("suffix", ["csv", "tsv"])
def test_only_our_own_table_may_have_no_rows(read, tmp_path, suffix):
    empty = read(CLEAN).plus({"shapes": SHAPES[:3]}).take(np.arange(0))
    vt.Movement.of(empty).save(tmp_path / f"out.{suffix}")
    again = read((tmp_path / f"out.{suffix}").read_bytes(), read_trajectory)
    assert (len(again), list(again.columns())) == (0, list(empty.columns()))
    with pytest.raises(InputError, match="no rows"):
        read(shapes_table([]), read_trajectory)


@pytest.mark.parametrize(("kind", "digits"), [(np.float32, 7), (np.float64, 10)])
def test_numbers_are_written_as_python_rounds_them(rng, kind, digits):
    any_size = rng.uniform(-1, 1, 3000) * 10.0 ** rng.integers(-7, 7, 3000)
    below_tens = np.outer(10.0 ** np.arange(-6, 6), [1, 1 - 1e-16, 1 - 3e-11, 1 - 3e-8]).ravel()
    ties = np.arange(1, 200, 2) / 2**12
    odd = [0, -0.0, np.inf, np.nan, 10_001, 100.0001]
    values = np.concatenate([any_size, any_size.round(2), below_tens, ties, odd]).astype(kind)
    write_table(written := io.BytesIO(), [{"a": values, "b": -values}], "tsv")
    expected = [f"{x:.{digits}g}\t{-x:.{digits}g}".replace("nan", "") for x in values.tolist()]
    assert written.getvalue().decode().splitlines() == ["a\tb", *expected]


VOWELS = np.array([[700, 1100], [300, 2300], [460, 900], [520, 1800]], float)


@pytest.mark.filterwarnings("ignore:.*no formants")
@pytest.mark.parametrize("row", [[np.nan, np.nan], VOWELS.mean(axis=0)])
@pytest.mark.parametrize("place", [0, 4])
def test_an_array_keeps_its_empty_rows_and_its_means(codebook, row, place):
    given = np.insert(VOWELS, place, row, axis=0)
    np.testing.assert_array_equal(vt.invert(given, tokens=True).observed[:, :2], given)


def test_a_data_frame_keeps_every_row_and_digit():
    frame = pandas.DataFrame(
        {
            "note": ["# one", "a\nb,c,d,e,f", "---", ""],
            "id": 12_345_678_901_234 + np.arange(4),
            "t": [1700000000.01, 1700000000.02, 1700000000.03, 1700000000.04],
            "F1\n(Hz)": VOWELS[:, 0],
            "F2": VOWELS[:, 1],
        }
    )
    read = vt.read(frame)
    assert read.note.tolist() == frame["note"].tolist()
    assert read.id.tolist() == frame["id"].tolist()
    assert read.time.tolist() == frame["t"].tolist() and read.F1.tolist() == [700, 300, 460, 520]
    with pytest.raises(InputError, match="opened for bytes"):
        read.save(io.StringIO(), "csv")
    with pytest.raises(InputError, match="`format` must be one of"):
        read.save(io.BytesIO(), "xlsx")


def test_time_spans_are_seconds_and_impossible_columns_are_refused():
    table = {"time": pandas.to_timedelta([0, 10], "ms"), "F1": [500, 510], "F2": [1500, 1510]}
    assert vt.read(table).time.tolist() == [0, 0.01]
    with pytest.raises(InputError, match="columns of one length"):
        vt.read(table | {"F1": [500, [510, 520]]})
    with pytest.raises(InputError, match="NUL"):
        vt.read(table | {"note": ["a\0b", ""]})
