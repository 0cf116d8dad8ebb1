"""A made-up speaker's sensors, and writers of each articulograph's format."""

import numpy as np
import scipy.io

from codebook_core.files.sources import open_source
from codebook_core.sensors.reading import read_sensors
from codebook_core.sensors.settings import SensorOptions
from codebook_core.tract.parameters import FLESH_POINTS
from codebook_core.trajectory import FIELDS

COLUMNS = FIELDS["flesh_points"].columns
LAYOUT = np.array([[-14, -8], [-31, -1], [-46, -2], [9, 4], [7, -22], [-4, -25]], float)
NUMBERED = {name: number for number, name in enumerate(FLESH_POINTS, 2)}


def moving(count=40, rate=200):
    time = np.arange(count) / rate
    waves = np.sin(30 * time[:, None] + np.arange(12)).reshape(count, 6, 2)
    return time, (LAYOUT + 2 * waves).round(3)


def table(time, points):
    columns = zip(COLUMNS, points.reshape(len(points), 12).T, strict=True)
    return ({} if time is None else {"time": time}) | dict(columns)


def turned(points, degrees):
    z = points @ [1, 1j] * np.exp(1j * np.radians(degrees))
    return np.stack([z.real, z.imag], axis=-1)


def read(path, **sensor):
    with open_source(path) as source:
        return read_sensors(source, SensorOptions(sensor))


def z_up(points):
    return np.insert(points, 1, 0.5, axis=2)


def write_table(path, columns):
    np.savetxt(
        path,
        np.column_stack([*columns.values()]),
        "%.6f",
        ",",
        header=",".join(columns),
        comments="",
    )


def write_ag500(path, time, points, channels=12, header=b""):
    values = np.zeros((len(time), channels, 7), "<f4")
    values[:, 1:7, :3] = np.nan_to_num(z_up(points) * np.isfinite(points[..., :1]) * 1.0)
    path.write_bytes(header + values.tobytes())


def write_ag501(path, time, points):
    header = b"AG50xDATA_V003\n00000128\nNumberOfChannels=8\nSamplingFrequencyHz=200\n"
    write_ag500(path, time, points, 8, header.ljust(128, b"\0"))


def write_mview(path, time, points, audio=(16_000, (0.0, 0.0))):
    names, rate = ("TT", "TB", "TR", "UL", "LL", "JAW"), round(1 / (time[1] - time[0]))
    rows = [("audio", audio[0], np.reshape(audio[1], (-1, 1)))]
    rows += [(name, rate, z_up(points)[:, n]) for n, name in enumerate(names)]
    signals = np.array(rows, [(key, object) for key in ("NAME", "SRATE", "SIGNAL")])
    scipy.io.savemat(path, {"utterance": signals}, do_compression=True)


def write_wave(path, time, points):
    names = ["Time[s]", "MeasId", "WavId"]
    for n in range(2, 8):
        names += [
            f"Sensor {n} Id",
            f"Sensor {n} Status",
            "X[mm]",
            "Y[mm]",
            "Z[mm]",
            "Q0",
            "Qx",
            "Qy",
            "Qz",
        ]
    rows = [names]
    for now, frame in zip(time, points, strict=True):
        rows.append([now, 1, 1])
        for x, y in frame:
            rows[-1] += (
                [0, "Missing", *[""] * 7] if np.isnan(x) else [0, "OK", x, y, 0.5, 1, 0, 0, 0]
            )
    path.write_text("".join("\t".join(map(str, row)) + "\r\n" for row in rows))


def write_est(path, time, points, kind="binary"):
    names = [f"{x}_{axis}" for x in ("tt", "tb", "td", "ul", "ll", "li") for axis in "xy"]
    header = f"EST_File Track\nDataType {kind}\nByteOrder 10\nNumFrames {len(time)}\n"
    header += "NumChannels 12\nBreaksPresent true\n"
    header += "".join(f"Channel_{n} {name}\n" for n, name in enumerate(names)) + "EST_Header_End\n"
    values = np.column_stack([time, np.ones(len(time)), points.reshape(-1, 12)])
    text = "".join(" ".join(map(str, row)) + "\n" for row in values).encode()
    path.write_bytes(
        header.encode() + (values.astype(">f4").tobytes() if kind == "binary" else text)
    )


def write_txy(path, time, points):
    pellets = np.nan_to_num(1000 * points[:, [3, 4, 0, 0, 1, 2, 5, 5]], nan=1e6)
    pellets[:, [3, 7]] = 1e6
    np.savetxt(path, np.column_stack([1e6 * time, pellets.reshape(-1, 16)]), "%.0f", "\t")


# Each file's writer, and the channels that the user has to name.
FORMATS = {
    "ag500.pos": (write_ag500, NUMBERED),
    "ag501.pos": (write_ag501, NUMBERED),
    "mview.mat": (write_mview, {}),
    "wave.tsv": (write_wave, NUMBERED),
    "binary.ema": (write_est, {}),
    "ascii.ema": (lambda *given: write_est(*given, kind="ascii"), {}),
    "beam.txy": (write_txy, {}),
    "ours.csv": (lambda path, *given: write_table(path, table(*given)), {}),
}
