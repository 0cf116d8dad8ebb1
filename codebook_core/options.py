"""Each command's options, which are also the keywords of its function.

The first string of a `setting` is its help. This module is cheap to import.
"""

import os
import re
from dataclasses import dataclass, fields
from typing import Any, ClassVar

from codebook_core.codebook.settings import FEATURE_COUNTS, MAX_POINTS, BuildSettings
from codebook_core.corpus.options import CorpusOptions
from codebook_core.ear.settings import ENCODERS, TeachingConstants
from codebook_core.errors import OptionError
from codebook_core.inversion.settings import DEFAULT_K_GRID, K_LIMITS, METHODS, InversionSettings
from codebook_core.sensors.settings import CalibrationConstants, SensorOptions
from codebook_core.settings import ClusterOptions, Constants, RunOptions, Settings, setting
from codebook_core.speech.settings import ALPHABETS, RATES, TrackSettings
from codebook_core.tract.parameters import LIMIT, PARAMETERS, SoundConstants

FEATURE_KINDS = tuple(FEATURE_COUNTS)
CELL_OPTIONS = ("degree", "split", "boundary", "min_volume", "max_cells")
ALPHABET = "The alphabet of the phone labels, where several would fit."
EAR_MODEL = "A folder that holds the ear's pretrained model, if it is not to be downloaded."
GLOB = "The recordings to take from a folder, if not all."
LANGUAGE = "The text's language, such as en-gb, fr or cmn, if not American English."
FOLDER_LANGUAGE = LANGUAGE + " With 'folder', each recording's folder names it."
SEED = "Seed of whatever is random."
CODEBOOK_FILE: dict[str, Any] = {"accepts": "File | CodebookResult", "is_input": True}
SPEAKER_FILE: dict[str, Any] = {"accepts": "File | Speakers", "is_input": True}
TUNING_FILE: dict[str, Any] = {"accepts": "float | File | CrossValidationResult", "is_input": True}
SENSOR_FILE: dict[str, Any] = {"accepts": "File | Table | Movement", "is_input": True}
LONGEST_VIEW = 60  # s, in the viewer or a comparison
ROWS, SECONDS, SEEDS = (1, 5_000_000), (-1e10, 1e10), (0, 2**32 - 1)


@dataclass(frozen=True)
class LandmarkConstants(Constants):
    """The thresholds by which gestures and their landmarks are found."""

    landmark_threshold: float = setting(
        0.2,
        "A movement starts or ends this share of the way from a minimum of speed to its peak.",
        within=(0.01, 0.9),
    )
    least_peak_speeds: tuple[float, float] = setting(
        (0.2, 0.15),
        "Shares of the highest speed below which a closing, and an opening, are only ripples.",
        within=(0, 1),
    )
    least_gesture_mm: float = setting(
        1.0, "How far a channel in mm must go and return to make a gesture.", within=(1e-3, 100)
    )
    least_gesture: float = setting(0.2, "That distance, in any other unit.", within=(1e-6, 1e6))


@dataclass(frozen=True)
class TableOptions(Settings):
    """How a table's headers are read."""

    column: tuple[Any, ...] = setting(
        (),
        "Say which column of a table is time, F1 and so on. Repeatable.",
        "NAME=HEADER",
        accepts="Mapping[str, str] | Sequence[str] | str",
    )

    def check(self) -> None:
        given: Any = self.column
        if hasattr(given, "items"):
            given = [f"{name}={header}" for name, header in given.items()]
        parts = [str(pair).partition("=") for pair in given]
        pairs = [(name.strip(), header.strip()) for name, _, header in parts]
        names, headers = {name for name, _ in pairs}, {header for _, header in pairs}
        self.refuse("" in names | headers, "`column` needs NAME=HEADER, such as F1=sF1")
        has_repeats = min(len(names), len(headers)) < len(pairs)
        self.refuse(has_repeats, "`column` can use each name and each header only once")
        object.__setattr__(self, "column", tuple(map("=".join, pairs)))


@dataclass(frozen=True)
class LabelOptions(Settings):
    """The TextGrid, tier and labels that choose a trajectory's rows."""

    textgrid: str | None = setting(
        None,
        "A TextGrid, or a folder of them, that chooses and labels the intervals. "
        "If only a tier or labels are given, the one beside each input.",
        "FILE",
    )
    tier: str | None = setting(
        None,
        "The tier, by name or from 1; by default, the phones.",
        "NAME_OR_NUMBER",
        accepts="str | int",
    )
    labels: str | None = setting(
        None, "Keep the rows whose label contains this; ^a$ is exactly a.", "REGEX"
    )
    words: str | None = setting(
        None, "The tier of words, if its name does not say so.", "TIER", accepts="str | int"
    )

    def check(self) -> None:
        try:
            re.compile(self.labels or "")
        except re.error as error:
            raise OptionError(f"`labels` is not a regular expression: {error}") from None


@dataclass(frozen=True)
class InputOptions(LabelOptions):
    """How an input of speech is read: its labels or text, its table's layout, and its analysis."""

    phones: str | None = setting(
        None,
        "The tier whose phone labels guide the consonants: a name, a number, auto, or their file. "
        "It drops no frames.",
        "TIER",
        accepts="File | int",
    )
    alphabet: str | None = setting(None, ALPHABET, among=tuple(ALPHABETS))
    text: str | None = setting(
        None, "What was said, in ordinary spelling or as IPA between slashes.", "TEXT"
    )
    transcripts: bool = setting(
        False,
        "Read the text from NAME.txt, subtitles or CHAT beside each recording, or a corpus's list.",
    )
    language: str | None = setting(None, FOLDER_LANGUAGE, "CODE")
    labels_are_speakers: bool = setting(
        False, "Analyse only the chosen intervals, not the whole tier."
    )
    tokens: bool = setting(False, "Take rows as separate vowels, not as frames in time.")
    group_by: str | None = setting(
        None, "The column that names each row's track or, with `tokens`, its speaker.", "COLUMN"
    )
    table: TableOptions = TableOptions()
    track: TrackSettings = TrackSettings()

    def check(self) -> None:
        super().check()
        self.require(("text", "transcripts"), "language")
        self.require("phones", "alphabet")
        for name in ("text", "transcripts"):
            self.exclude(
                name, "phones", "textgrid", "tier", "words", "labels_are_speakers", "tokens"
            )
        self.exclude("text", "transcripts")
        self.exclude("phones", "tokens")
        self.refuse(self.phones == "", "`phones` needs a tier's name or number")
        # `phones` may name a file. A plain word is a tier, even if a file has that name.
        name = self.phones or ""
        is_path = re.search(r"[./\\]", name) and os.path.exists(name)  # noqa: PTH110
        if is_path or name.lower().endswith(".textgrid"):
            cause = "`phones` names a file, and so does `textgrid`: give `phones` a tier, or auto"
            self.refuse(self.textgrid not in (None, name), cause, "textgrid")
            vars(self).update(textgrid=name, phones="auto")


@dataclass(frozen=True)
class TrackOptions(CorpusOptions):
    omitted: ClassVar[tuple[str, ...]] = ("tokens", "group_by", "column")
    features: str | None = setting(
        None, "What to measure in a recording: formants, or the codebook's.", among=FEATURE_KINDS
    )
    ear: Any = setting(
        "default",
        "The model that predicts flesh points and consonants from a recording. large is slower "
        "and truer, none needs no download, and FILE is from teach.",
        "default|large|none|FILE",
        accepts="File | Ear | None",
        is_input=True,
    )
    ear_model: str | None = setting(None, EAR_MODEL, "FOLDER")
    speaker: Any = setting(
        "auto", "A speaker file, for its ceiling and its calibration.", "FILE", **SPEAKER_FILE
    )
    reading: InputOptions = InputOptions()


@dataclass(frozen=True)
class TuneOptions(TrackOptions):
    omitted: ClassVar[tuple[str, ...]] = ("k", "solutions", "text", "transcripts", "language")
    codebook: Any = setting(None, "A file from build, if not the default.", "FILE", **CODEBOOK_FILE)
    method: str | None = setting(
        None,
        "refine: Gauss-Newton on polynomials. dp: dynamic programming over points. mlp: networks.",
        among=METHODS,
    )
    speaker: Any = setting(
        "auto",
        "Fit the speaker, use Maeda's, or one from `save_speaker` or calibrate.",
        "auto|reference|FILE",
        **SPEAKER_FILE,
    )
    fix: Any = setting(
        None,
        "Hold a parameter, such as jaw=0.5. Repeatable.",
        "NAME=VALUE",
        accepts="Mapping[str, float]",
    )
    folds: int = setting(5, "Interleaved folds in cross-validation.", within=(2, 100))
    k_grid: tuple[float, ...] = setting(
        DEFAULT_K_GRID, "The values of k to cross-validate.", "K,K,...", within=K_LIMITS
    )
    terms: tuple[Any, ...] = setting(
        (),
        "Functions from a Situation to one more term of the cost.",
        accepts="Sequence[TermFactory]",
    )
    inversion: InversionSettings = InversionSettings()

    def check(self) -> None:
        super().check()
        self.refuse(not all(map(callable, self.terms)), "`terms` must be a list of functions")
        self.refuse(not 1 <= len(self.k_grid) <= 200, "`k_grid` needs 1 to 200 values")
        if self.reading.tokens:
            self.refuse(self.tunes_k, "k weighs movement, so it cannot be tuned with `tokens`")
            self.exclude("group_by", "pool")  # each would name the speakers

    @property
    def tunes_k(self) -> bool:
        """Whether k is cross-validated: always by tune_k, and by invert if `k` is auto."""
        return isinstance(k := getattr(self, "k", "auto"), str) and k == "auto"


@dataclass(frozen=True)
class InvertOptions(TuneOptions):
    omitted: ClassVar[tuple[str, ...]] = ()
    k: Any = setting(
        None,
        "The weight of acoustic fit (Bark²) against movement, for 10 ms frames: by default 4, "
        "3 for tokens, and 0.3 with `priors` 0. auto cross-validates it, and FILE is from tune-k.",
        "NUMBER|auto|FILE",
        **TUNING_FILE,
    )
    save_speaker: str | None = setting(None, "Save the speakers, as HDF5, for `speaker`.", "FILE")

    def check(self) -> None:
        super().check()
        self.exclude("shard", "save_speaker")  # each shard would replace the file
        self.require("tokens", "solutions")


@dataclass(frozen=True)
class StreamOptions(InvertOptions):
    omitted = (
        *(spec.name for spec in fields(CorpusOptions) if spec.name not in ("command", "config")),
        *(spec.name for spec in fields(InputOptions) if spec.name != "track"),
        *("features", "codebook", "method", "priors", "n_best", "solutions", "column"),
        *("terms", "folds", "k_grid", "save_speaker", "declipping_steps"),
    )
    k: Any = setting(
        None,
        "The weight of acoustic fit (Bark²) against movement: by default 4. FILE is from tune-k.",
        "NUMBER|FILE",
        **TUNING_FILE,
    )
    look_ahead: float = setting(
        0.08,
        "How long a frame waits for what follows it. Longer is truer; 0.03 is the least it takes.",
        "SECONDS",
        within=(0, 1),
    )

    def check(self) -> None:
        self.refuse(self.tunes_k, "a stream cannot cross-validate `k`: give a number, or a file")


@dataclass(frozen=True)
class StreamFileOptions(StreamOptions):
    omitted = tuple(x for x in StreamOptions.omitted if x not in ("output", "save_speaker"))
    rate: int | None = setting(
        None, "The input is raw signed 16-bit little-endian mono, at this rate.", "HZ", within=RATES
    )


@dataclass(frozen=True)
class LiveOptions(RunOptions):
    omitted = ("output",)
    text: str | None = setting(
        None, "The first word to practise, in ordinary spelling or as IPA between slashes.", "TEXT"
    )
    word_list: str | None = setting(
        None, "A file with a word or a phrase to practise on each line.", "FILE", is_input=True
    )
    language: str | None = setting(None, LANGUAGE, "CODE")
    port: int = setting(0, "The port on 127.0.0.1, or 0 for any that is free.", within=(0, 65_535))
    no_browser: bool = setting(False, "Only print the page's address, and do not open it.")
    ear_model: str | None = setting(None, EAR_MODEL, "FOLDER")


@dataclass(frozen=True)
class TeachOptions(RunOptions):
    glob: str | None = setting(None, GLOB, "PATTERN")
    textgrid: str | None = setting(None, "A folder of the TextGrids, if not beside them.", "FOLDER")
    phones: str = setting("auto", "The tier of phones; auto goes by the tiers' names.", "TIER")
    alphabet: str | None = setting(None, ALPHABET, among=tuple(ALPHABETS))
    transcripts: bool = setting(False, "Align each recording's text, if it has no TextGrid.")
    language: str | None = setting(None, FOLDER_LANGUAGE, "CODE")
    from_scratch: bool = setting(
        False, "Align first with an ear taught on those that have TextGrids, and not the default."
    )
    ear_model: str | None = setting(None, EAR_MODEL, "FOLDER")
    seed: int = setting(0, SEED, within=SEEDS)
    encoder: str = setting("tiny", "The size of Whisper that the ear reads.", among=tuple(ENCODERS))
    teaching: TeachingConstants = TeachingConstants()

    def check(self) -> None:
        self.require("transcripts", "language", "from_scratch")


@dataclass(frozen=True)
class CalibrateOptions(RunOptions):
    glob: str | None = setting(None, GLOB, "PATTERN")
    channel: int | None = setting(
        None, "The recordings' channel of speech, from 1.", within=(1, 1000)
    )
    ear_model: str | None = setting(None, EAR_MODEL, "FOLDER")
    sensors: SensorOptions = SensorOptions()
    calibration: CalibrationConstants = CalibrationConstants()


@dataclass(frozen=True)
class ExampleOptions(RunOptions):
    omitted = ("encoding",)


@dataclass(frozen=True)
class PrepareOptions(ExampleOptions):
    ear: str = setting(
        "default", "none leaves out the download.", among=("default", "large", "none")
    )
    ear_model: str | None = setting(None, "Download the ear's model into this folder.", "FOLDER")
    method: str = setting("refine", "Whose default codebook to build.", among=METHODS)
    features: str = setting("formants", "That codebook's features.", among=FEATURE_KINDS)


@dataclass(frozen=True)
class BuildOptions(ClusterOptions):
    omitted = ("low", "high", "encoding")
    range: tuple[float, float] = setting(
        (-LIMIT, LIMIT),
        "The range of every parameter, in standard deviations.",
        "LO HI",
        within=(-LIMIT, LIMIT),
    )
    points: int | None = setting(
        None, "Build a codebook of N points instead, for `method` dp.", within=(16, MAX_POINTS)
    )
    mlp: bool = setting(False, "Build a hierarchy of networks instead, for `method` mlp.")
    cells: BuildSettings = BuildSettings()

    def check(self) -> None:
        self.exclude("points", "mlp")
        for kind in ("points", "mlp"):  # which have no polynomial cells
            self.exclude(kind, *CELL_OPTIONS)


@dataclass(frozen=True)
class SynthOptions(RunOptions):
    random: int | None = setting(None, "Use N random allowed shapes.", within=(1, 15_000_000))
    walk: int | None = setting(
        None, "Use a random walk of 10 ms frames, observed through noise.", "FRAMES", within=ROWS
    )
    text: str | None = setting(
        None, "Say this, in ordinary spelling or as IPA between slashes.", "TEXT"
    )
    language: str | None = setting(None, LANGUAGE, "CODE")
    speech_rate: float = setting(150.0, "The text's words a minute.", "WPM", within=(30, 300))
    step: float = setting(0.1, "The walk's step on each parameter.", "SD", within=(0, 1.5))
    noise: float = setting(
        0.0, "The SD of the noise on the walk's formants.", "BARK", within=(0, 5)
    )
    areas: bool = setting(False, "The input is area functions: sections' length_cm and area_cm2.")
    codebook: Any = setting(
        None, "Answer from a codebook, not from the simulation.", "FILE", **CODEBOOK_FILE
    )
    features: str = setting("formants", "cepstrum adds the model's cepstra.", among=FEATURE_KINDS)
    speaker: Any = setting(
        "auto", "Whose tract to use; auto is the input's.", "reference|FILE", **SPEAKER_FILE
    )
    audio: str | None = setting(
        None, "Also speak the shapes, at 16 kHz, with the input's pitch and loudness.", "OUT.wav"
    )
    seed: int = setting(0, SEED, within=SEEDS)
    table: TableOptions = TableOptions()
    sound: SoundConstants = SoundConstants()

    def check(self) -> None:
        self.require("walk", "step", "noise")
        self.require("text", "language", "speech_rate")
        self.refuse(self.language == "folder", "`language` folder needs recordings: give a code")
        self.exclude("areas", "random", "walk", "text", "codebook", "audio", "speaker", "features")


@dataclass(frozen=True)
class EvaluateOptions(RunOptions):
    omitted = ("palate",)
    points: int = setting(10_000, "Fresh shapes on which to test a codebook.", within=(1, 10**7))
    reference: Any = setting(
        None,
        "Measured sensors, as fit reads them, or true parameters, at any rate and with gaps.",
        "FILE",
        **SENSOR_FILE,
    )
    all_frames: bool = setting(False, "With `reference`, also score frames whose weight is 0.")
    table: TableOptions = TableOptions()
    seed: int = setting(0, SEED, within=SEEDS)
    sensors: SensorOptions = SensorOptions()

    def check(self) -> None:
        self.require("reference", "sensor")


@dataclass(frozen=True)
class ExportOptions(RunOptions):
    format: str = setting(
        "csv", "The format of a folder's files, or a pipe.", among=("csv", "tsv", "npz", "parquet")
    )
    glob: str | None = setting(None, "The files to take from a folder, such as '*.h5'.", "PATTERN")
    mix: bool = setting(False, "Join files whose settings differ, and say how in a column.")
    intervals: bool = setting(False, "One row for each labelled interval: the frame at its middle.")
    points: int | None = setting(
        None, "With `intervals`, N evenly spaced rows for each.", within=(1, 1000)
    )
    frame_rate: float | None = setting(
        None, "Rows at 0, 1/HZ, 2/HZ and so on, to the recording's end.", "HZ", within=(1, 1000)
    )
    frame_offset: float = setting(
        0.0,
        "With `frame_rate`, the first row's time: 0.0125 for wav2vec2, HuBERT and WavLM.",
        "SECONDS",
        within=(0, 1),
    )
    common_head: bool = setting(False, "Give positions and sizes in the reference speaker's head.")
    velocities: bool = setting(False, "Add velocities, in each column's unit a second.")
    landmarks: bool = setting(
        False, "One row for each gesture or, with `intervals`, columns for each one's gestures."
    )
    channels: tuple[str, ...] = setting(
        (), "A column for landmarks and Praat, if not the gaps and the velum. Repeatable.", "COLUMN"
    )
    outlines: bool = setting(False, "Long form: a row for each point of the outline, in mm.")
    areas: bool = setting(False, "Long form: a row for each section of the tube, in cm and cm².")
    audio: str | None = setting(
        None, "For Praat or MVIEW, the recording if it has moved.", "FILE", is_input=True
    )
    no_recording: bool = setting(False, "For Praat or MVIEW, silence in place of the recording.")
    labelling: LabelOptions = LabelOptions()
    table: TableOptions = TableOptions()
    landmarking: LandmarkConstants = LandmarkConstants()

    def check(self) -> None:
        self.require("textgrid", "tier", "words")
        self.require("frame_rate", "frame_offset")
        self.require("intervals", "points")
        self.exclude("frame_rate", "intervals", "landmarks")
        self.exclude("outlines", "areas", "velocities", "landmarks")
        self.exclude("areas", "velocities", "landmarks")
        if not self.intervals:  # a row for each gesture has its own peak speeds
            self.exclude("landmarks", "velocities")


@dataclass(frozen=True)
class PlotOptions(RunOptions):
    at: float | None = setting(None, "Draw the outline at this time, in s.", "TIME", within=SECONDS)
    row: tuple[int, ...] = setting((), "Draw this token or row. Repeatable.", within=ROWS)
    start: float | None = setting(None, "Draw from this time, in s.", "TIME", within=SECONDS)
    end: float | None = setting(None, "Draw up to this time, in s.", "TIME", within=SECONDS)
    audio: str | None = setting(None, "The recording, if it has moved.", "FILE", is_input=True)
    second_audio: str | None = setting(
        None, "The second input's recording, if it has moved.", "FILE", is_input=True
    )
    no_recording: bool = setting(False, "Leave out the recording and its spectrogram.")
    view: str | None = setting(
        None,
        "A still track's rows: Maeda's parameters, as by default, or flesh points in mm.",
        among=("parameters", "mm"),
    )
    align: str | None = setting(
        None,
        "What matches two tracks' moments. By default labels if they share them, or else sound.",
        among=("labels", "sound", "time"),
    )
    label_column: str | None = setting(
        None, "The column that names tokens, if not label, vowel, phone or name.", "COLUMN"
    )
    axes: tuple[str, str] | None = setting(
        None, f"The plane of a codebook's slice, if not {' '.join(PARAMETERS[1:3])}.", "X Y"
    )
    title: str | None = setting(None, "A title for the picture.", "TEXT")
    name: tuple[str, ...] = setting((), "What to call an input. Repeatable.", "TEXT")
    reference: Any = setting(
        None, "Measured sensors, to draw over the estimate.", "SENSORS", **SENSOR_FILE
    )
    sensors: SensorOptions = SensorOptions()
    table: TableOptions = TableOptions()

    def check(self) -> None:
        self.require("reference", "sensor", "palate")
        names = {name.strip() for name in self.name} - {""}
        self.refuse(len(names) < len(self.name), "each `name` needs a text of its own", "name")
        asked, output = self.given("at", "row", "view"), str(self.output).lower()
        is_film, is_page = output.endswith((".gif", ".mp4")), output.endswith(".html")
        cause = "choose one of `at`, `row`, `view`, a film and a page"
        self.refuse(len(asked) + is_film + is_page > 1, cause, *asked)
        if self.view == "parameters":  # sensors measure no parameter
            self.exclude("view", "reference")


@dataclass(frozen=True)
class FitOptions(CorpusOptions):
    sensors: SensorOptions = SensorOptions()
