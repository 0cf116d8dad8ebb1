"""Files as articulographs and EMU really save them."""

import numpy as np
import pytest
import scipy.io
from numpy.testing import assert_allclose

import codebook_core as vt
from codebook_core.files.sources import open_source
from codebook_core.sensors.reading import read_trace
from codebook_core.tract.parameters import FLESH_POINTS
from tests.sensors.mouths import NUMBERED, moving, read, table, write_table, z_up

pytestmark = pytest.mark.filterwarnings("error::codebook_core.errors.InputWarning")


@pytest.mark.parametrize("decimal_mark", ".,")
def test_ndis_other_layout_drops_every_state_but_ok(tmp_path, decimal_mark):
    time, points = moving()
    ports = [f"A1-00001-P0{1 + n // 2}-CH{n % 2}" for n in range(6)]
    headers = ("Frame", "State", "Q0", "Qx", "Qy", "Qz", "Tx", "Ty", "Tz")
    rows = [["Wav Time", *(x for port in ports for x in (port, *headers))]]
    for now, frame in zip(time, points, strict=True):
        cells = ((port, 7, "OK", 1, 0, 0, 0, *xy, 1) for port, xy in zip(ports, frame, strict=True))
        rows.append([now, *(x for own in cells for x in own)])
    rows[3][3] = "Bad Fit"  # its coordinates look fine
    rows[5][18:21] = ["-3.697314E28"] * 3
    for row in rows:
        row.insert(41, " ")  # between two control units
    text = "".join("\t".join(map(str, x)) + "\r\n" for x in rows)
    (tmp_path / "a.tsv").write_text(text.replace(".", decimal_mark))
    found = read(tmp_path / "a.tsv", **dict(zip(FLESH_POINTS, ports, strict=True)))
    points[2, 0] = points[4, 1] = np.nan
    assert_allclose(found.points, points)
    assert_allclose(found.time, time)


@pytest.mark.parametrize("separator", "\t;,")
def test_ndis_table_is_read_as_a_spreadsheet_saves_it(tmp_path, separator):
    time, points = moving()
    headers = [x for n in range(6) for x in (f"Sensor {n} Status", "X[mm]", "Y[mm]", "Z[mm]")]
    rows = [["Session 1"], ["Time[s]", "WavId", *headers], [""] * 26]
    for now, frame in zip(time, points, strict=True):
        rows.append([now, 0, *(x for xy in frame for x in (63.0, *xy, 1))])
    (tmp_path / "a.tsv").write_text("\n".join(separator.join(map(str, x)) for x in rows))
    found = read(tmp_path / "a.tsv", **{name: n for n, name in enumerate(FLESH_POINTS)})
    assert_allclose(found.points, points)
    assert_allclose(found.time, time)


def write_carstens_text(path, positions):
    """positions: (n, channels, 3), from channel 2 on."""
    values = np.zeros((len(positions), 9, 7))
    values[:, 1 : 1 + positions.shape[1], :3] = positions
    kinds = ("X", "Y", "Z", "phi", "theta", "RMS", "Extra")
    header = "\t".join(f"Ch{n + 1}_{kind}" for n in range(9) for kind in kinds)
    np.savetxt(path, values.reshape(len(values), -1), "%.3f", "\t", header=header, comments="")


def test_a_table_with_no_time_takes_a_rate(tmp_path):
    time, points = moving(rate=250)
    write_carstens_text(tmp_path / "a.txt", z_up(points))
    with pytest.raises(vt.InputError, match=r"no time column.*sensor_rate"):
        vt.fit(tmp_path / "a.txt", sensor=NUMBERED)
    timed = vt.fit(table(time, points))
    found = vt.fit(tmp_path / "a.txt", sensor=NUMBERED, sensor_rate=250)
    assert_allclose(found.time, timed.time)
    assert_allclose(found.shapes, timed.shapes, atol=1e-3)
    names = [f"{x}_{axis}" for x in ("TT", "TB", "TD", "UL", "LL", "JAW") for axis in "xy"]
    write_table(tmp_path / "b.csv", dict(zip(names, points.reshape(-1, 12).T, strict=True)))
    scores = vt.evaluate(timed, reference=tmp_path / "b.csv", sensor_rate=250)
    assert scores["mean_r"] == pytest.approx(
        vt.evaluate(timed, reference=table(time, points))["mean_r"], abs=1e-4
    )


def test_a_palate_is_the_one_channel_that_moves(tmp_path):
    x = np.linspace(-50, -5, 30)
    probe = np.column_stack([x, 0 * x, 12 - (x + 35) ** 2 / 70])
    reference = np.tile([20.0, 1, 60], (30, 1)) + 0.1 * np.sin(x)[:, None]
    write_carstens_text(tmp_path / "p.txt", np.stack([reference, probe], axis=1))
    with open_source(tmp_path / "p.txt") as source:
        assert_allclose(read_trace(source), probe, atol=1e-3)
    write_carstens_text(tmp_path / "p.txt", np.stack([probe + 9, probe], axis=1))
    with pytest.raises(vt.InputError, match="no one channel"), open_source(tmp_path / "p.txt") as x:
        read_trace(x)


def write_ssff(path, columns, machine="IBM-PC"):
    header = f"SSFF -- (c) SHLRC\nMachine {machine}\nRecord_Freq 200\nStart_Time 0.5\n"
    header += "".join(f"Column {name}  FLOAT 1\n" for name in columns) + 17 * "-" + "\n"
    values = np.column_stack([*columns.values()]).astype(">f4" if machine == "SPARC" else "<f4")
    path.write_bytes(header.encode() + values.tobytes())


@pytest.fixture
def emu(tmp_path):
    files = {
        "t_tip": "tt",
        "t_mid": "tm",
        "t_back": "tb",
        "upper_lip": "ulip",
        "ll": "ll",
        "j": "jaw",
    }
    (folder := tmp_path / "emu").mkdir()
    for (suffix, name), own in zip(files.items(), z_up(moving()[1]).swapaxes(0, 1), strict=True):
        columns = {f"{name}_pos{axis}": x for axis, x in zip("xyz", own.T, strict=True)}
        columns |= {f"{name}_ori{axis}": 0 * own[:, 0] + 1 for axis in "xyz"}
        write_ssff(folder / f"a[1].{suffix}", columns, "SPARC" if name == "jaw" else "IBM-PC")
    write_ssff(folder / "a[1].f0", {"F0": np.full(9, 100)})
    return folder


def test_any_ssff_file_brings_its_siblings(emu):
    time, points = moving()
    for suffix in ("t_back", "j"):
        found = read(emu / f"a[1].{suffix}")
        assert_allclose(found.points, points, atol=1e-4)
        assert_allclose(found.time, time + 0.5)
    (path := emu / "a[1].ll").write_bytes(path.read_bytes()[:-3])
    with pytest.raises(vt.InputError, match=r"a\[1\].ll: it is cut short"):
        read(emu / "a[1].t_tip")


def test_a_folder_of_ssff_is_fitted_again_when_a_sibling_changes(emu, tmp_path):
    def tally():
        return vt.fit(emu, output=tmp_path / "out").tally()

    assert [tally(), tally()] == ["1 done, 0 skipped, 0 failed", "0 done, 1 skipped, 0 failed"]
    (emu / "a[1].j").unlink()
    assert tally() == "1 done, 0 skipped, 0 failed"


def test_an_mview_file_may_have_signals_at_other_rates(tmp_path):
    (time, points), fast = moving(), z_up(moving(90, 400)[1])
    rows = [(x, 200, z_up(points)[:, n]) for n, x in enumerate(("TT", "TB", "TR", "UL", "LL"))]
    rows += [("JAW", 400, fast[:, 5]), ("EMG", 1000, np.ones((50, 2)))]
    signals = np.array(rows, [(key, object) for key in ("NAME", "SRATE", "SIGNAL")])
    scipy.io.savemat(tmp_path / "a.mat", {"a": signals})
    found = read(tmp_path / "a.mat")
    assert_allclose(found.points, points)
    assert_allclose(found.time, time)


def test_a_table_of_something_else_is_told_which_columns_are_needed(tmp_path):
    text = "Time of frame\tPrompt\tX0 Tongue\tY0 Tongue\n" + "0.1\tsay it\t40\t30\n" * 3
    (tmp_path / "a.tsv").write_text(text)
    with pytest.raises(vt.InputError, match="tongue_tip_x"):
        vt.fit(tmp_path / "a.tsv")
