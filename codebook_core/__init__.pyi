# Made by `make stub` from the functions and their options. Do not edit it.
from collections.abc import Callable, Generator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO, Literal, Protocol, TypeAlias, TypedDict, Unpack, overload

import numpy as np
import pandas
from matplotlib.figure import Figure
from numpy import ndarray
from numpy.typing import ArrayLike

from codebook_core import results
from codebook_core.codebook.model import ForwardModel as ForwardModel
from codebook_core.corpus.plan import Corpus as Corpus
from codebook_core.errors import InputError as InputError
from codebook_core.errors import InputWarning as InputWarning
from codebook_core.errors import watching as watching
from codebook_core.inversion.terms import TermFactory
from codebook_core.pipeline import stream as _stream
from codebook_core.results import Ear as Ear
from codebook_core.results import Result as Result
from codebook_core.results import Speakers as Speakers

__version__: str

class _DataFrame(Protocol):
    @property
    def iloc(self) -> Any: ...

File: TypeAlias = str | PathLike[str]
Table: TypeAlias = _DataFrame | Mapping[str, ArrayLike]

class Report(results.Report):
    def __getattr__(self, name: str) -> Any: ...

class CodebookResult(results.CodebookResult):
    parameters: tuple[str, ...]
    def predict(self, shapes: np.ndarray) -> np.ndarray: ...
    def linearise(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...

class CrossValidationResult(results.CrossValidationResult):
    k: float
    k_minimum: float
    k_grid: np.ndarray
    training_error: np.ndarray
    training_sd: np.ndarray
    validation_error: np.ndarray
    validation_sd: np.ndarray
    validation_se: np.ndarray
    at_edge: bool
    flat: bool

class Movement(results.Movement):
    k: float
    order: int
    converged: bool
    time: np.ndarray
    token_row: np.ndarray
    solution: np.ndarray
    shapes: np.ndarray
    additions: np.ndarray
    velum: np.ndarray
    voicing: np.ndarray
    consonant_confidence: np.ndarray
    match: np.ndarray
    parameters: np.ndarray
    formants: np.ndarray
    bandwidths: np.ndarray
    observed: np.ndarray
    predicted: np.ndarray
    features_observed: np.ndarray
    weight: np.ndarray
    misfit: np.ndarray
    shape_sd: np.ndarray
    shape_measured: np.ndarray
    parameter_sd: np.ndarray
    length: np.ndarray
    min_area: np.ndarray
    constriction_place: np.ndarray
    constriction_area: np.ndarray
    gaps: np.ndarray
    places: np.ndarray
    flesh_points: np.ndarray
    flesh_margins: np.ndarray
    speaker: np.ndarray
    pitch: np.ndarray
    loudness: np.ndarray
    sibilance: np.ndarray
    gestures: np.ndarray
    vowel_targets: np.ndarray
    ear: np.ndarray
    ear_flesh: np.ndarray
    ear_phones: np.ndarray
    ear_size: np.ndarray
    sensors_heard: np.ndarray
    cepstrum: np.ndarray
    cepstrum_observed: np.ndarray
    cepstrum_band: np.ndarray
    areas: np.ndarray
    section_lengths: np.ndarray
    jaw: np.ndarray
    dorsum_position: np.ndarray
    dorsum_shape: np.ndarray
    apex: np.ndarray
    lip_height: np.ndarray
    lip_protrusion: np.ndarray
    larynx_height: np.ndarray
    tip_height: np.ndarray
    tip_advance: np.ndarray
    tip_curl: np.ndarray
    body_height: np.ndarray
    lip_tuck: np.ndarray
    F1: np.ndarray
    F2: np.ndarray
    F3: np.ndarray
    F4: np.ndarray
    B1: np.ndarray
    B2: np.ndarray
    B3: np.ndarray
    B4: np.ndarray
    F1_observed: np.ndarray
    F2_observed: np.ndarray
    F3_observed: np.ndarray
    jaw_sd: np.ndarray
    dorsum_position_sd: np.ndarray
    dorsum_shape_sd: np.ndarray
    apex_sd: np.ndarray
    lip_height_sd: np.ndarray
    lip_protrusion_sd: np.ndarray
    larynx_height_sd: np.ndarray
    jaw_measured: np.ndarray
    dorsum_position_measured: np.ndarray
    dorsum_shape_measured: np.ndarray
    apex_measured: np.ndarray
    lip_height_measured: np.ndarray
    lip_protrusion_measured: np.ndarray
    larynx_height_measured: np.ndarray
    lip_aperture: np.ndarray
    tongue_tip_gap: np.ndarray
    tongue_body_gap: np.ndarray
    tongue_tip_place: np.ndarray
    tongue_body_place: np.ndarray
    tongue_tip_x: np.ndarray
    tongue_tip_y: np.ndarray
    tongue_body_x: np.ndarray
    tongue_body_y: np.ndarray
    tongue_dorsum_x: np.ndarray
    tongue_dorsum_y: np.ndarray
    upper_lip_x: np.ndarray
    upper_lip_y: np.ndarray
    lower_lip_x: np.ndarray
    lower_lip_y: np.ndarray
    jaw_x: np.ndarray
    jaw_y: np.ndarray
    tongue_tip_x_margin: np.ndarray
    tongue_tip_y_margin: np.ndarray
    tongue_body_x_margin: np.ndarray
    tongue_body_y_margin: np.ndarray
    tongue_dorsum_x_margin: np.ndarray
    tongue_dorsum_y_margin: np.ndarray
    upper_lip_x_margin: np.ndarray
    upper_lip_y_margin: np.ndarray
    lower_lip_x_margin: np.ndarray
    lower_lip_y_margin: np.ndarray
    jaw_x_margin: np.ndarray
    jaw_y_margin: np.ndarray
    pharynx_scale: np.ndarray
    mouth_scale: np.ndarray
    gesture_labial_stop: np.ndarray
    gesture_labial_fricative: np.ndarray
    gesture_labial_glide: np.ndarray
    gesture_labiodental_fricative: np.ndarray
    gesture_dental_stop: np.ndarray
    gesture_dental_fricative: np.ndarray
    gesture_alveolar_stop: np.ndarray
    gesture_alveolar_fricative: np.ndarray
    gesture_lateral: np.ndarray
    gesture_postalveolar_stop: np.ndarray
    gesture_postalveolar_fricative: np.ndarray
    gesture_retroflex_stop: np.ndarray
    gesture_retroflex_fricative: np.ndarray
    gesture_rhotic: np.ndarray
    gesture_palatal_stop: np.ndarray
    gesture_palatal_fricative: np.ndarray
    gesture_palatal_glide: np.ndarray
    gesture_velar_stop: np.ndarray
    gesture_velar_fricative: np.ndarray
    gesture_velar_glide: np.ndarray
    gesture_uvular_stop: np.ndarray
    gesture_uvular_fricative: np.ndarray
    gesture_pharyngeal_fricative: np.ndarray
    gesture_nasal: np.ndarray
    gesture_vowel: np.ndarray
    target_tongue_tip_x: np.ndarray
    target_tongue_tip_y: np.ndarray
    target_tongue_body_x: np.ndarray
    target_tongue_body_y: np.ndarray
    target_tongue_dorsum_x: np.ndarray
    target_tongue_dorsum_y: np.ndarray
    target_upper_lip_x: np.ndarray
    target_upper_lip_y: np.ndarray
    target_lower_lip_x: np.ndarray
    target_lower_lip_y: np.ndarray
    target_jaw_x: np.ndarray
    target_jaw_y: np.ndarray
    ear_jaw: np.ndarray
    ear_dorsum_position: np.ndarray
    ear_dorsum_shape: np.ndarray
    ear_apex: np.ndarray
    ear_lip_height: np.ndarray
    ear_lip_protrusion: np.ndarray
    ear_larynx_height: np.ndarray
    ear_confidence: np.ndarray
    ear_labial_stop: np.ndarray
    ear_labial_fricative: np.ndarray
    ear_labial_glide: np.ndarray
    ear_labiodental_fricative: np.ndarray
    ear_dental_stop: np.ndarray
    ear_dental_fricative: np.ndarray
    ear_alveolar_stop: np.ndarray
    ear_alveolar_fricative: np.ndarray
    ear_lateral: np.ndarray
    ear_postalveolar_stop: np.ndarray
    ear_postalveolar_fricative: np.ndarray
    ear_retroflex_stop: np.ndarray
    ear_retroflex_fricative: np.ndarray
    ear_rhotic: np.ndarray
    ear_palatal_stop: np.ndarray
    ear_palatal_fricative: np.ndarray
    ear_palatal_glide: np.ndarray
    ear_velar_stop: np.ndarray
    ear_velar_fricative: np.ndarray
    ear_velar_glide: np.ndarray
    ear_uvular_stop: np.ndarray
    ear_uvular_fricative: np.ndarray
    ear_pharyngeal_fricative: np.ndarray
    ear_nasal: np.ndarray
    ear_vowel: np.ndarray
    ear_voicing: np.ndarray
    ear_clarity: np.ndarray
    ear_tongue_tip_x: np.ndarray
    ear_tongue_tip_y: np.ndarray
    ear_tongue_body_x: np.ndarray
    ear_tongue_body_y: np.ndarray
    ear_tongue_dorsum_x: np.ndarray
    ear_tongue_dorsum_y: np.ndarray
    ear_upper_lip_x: np.ndarray
    ear_upper_lip_y: np.ndarray
    ear_lower_lip_x: np.ndarray
    ear_lower_lip_y: np.ndarray
    ear_jaw_x: np.ndarray
    ear_jaw_y: np.ndarray
    ear_phone_pause: np.ndarray
    ear_phone_p: np.ndarray
    ear_phone_b: np.ndarray
    ear_phone_t: np.ndarray
    ear_phone_d: np.ndarray
    ear_phone_ʈ: np.ndarray
    ear_phone_ɖ: np.ndarray
    ear_phone_c: np.ndarray
    ear_phone_ɟ: np.ndarray
    ear_phone_k: np.ndarray
    ear_phone_ɡ: np.ndarray
    ear_phone_q: np.ndarray
    ear_phone_ʔ: np.ndarray
    ear_phone_m: np.ndarray
    ear_phone_n: np.ndarray
    ear_phone_ɲ: np.ndarray
    ear_phone_ŋ: np.ndarray
    ear_phone_β: np.ndarray
    ear_phone_f: np.ndarray
    ear_phone_v: np.ndarray
    ear_phone_θ: np.ndarray
    ear_phone_ð: np.ndarray
    ear_phone_s: np.ndarray
    ear_phone_z: np.ndarray
    ear_phone_ʃ: np.ndarray
    ear_phone_ʒ: np.ndarray
    ear_phone_ɕ: np.ndarray
    ear_phone_ç: np.ndarray
    ear_phone_x: np.ndarray
    ear_phone_ɣ: np.ndarray
    ear_phone_ʁ: np.ndarray
    ear_phone_h: np.ndarray
    ear_phone_r: np.ndarray
    ear_phone_ɾ: np.ndarray
    ear_phone_ɹ: np.ndarray
    ear_phone_l: np.ndarray
    ear_phone_j: np.ndarray
    ear_phone_w: np.ndarray
    ear_phone_i: np.ndarray
    ear_phone_ɪ: np.ndarray
    ear_phone_e: np.ndarray
    ear_phone_ɛ: np.ndarray
    ear_phone_æ: np.ndarray
    ear_phone_a: np.ndarray
    ear_phone_ɑ: np.ndarray
    ear_phone_ʌ: np.ndarray
    ear_phone_ɔ: np.ndarray
    ear_phone_o: np.ndarray
    ear_phone_ʊ: np.ndarray
    ear_phone_u: np.ndarray
    ear_phone_ə: np.ndarray
    ear_phone_ɝ: np.ndarray
    ear_phone_y: np.ndarray
    ear_phone_ø: np.ndarray
    ear_phone_ɨ: np.ndarray
    ear_phone_ɯ: np.ndarray
    ear_phone_nasal_ɛ: np.ndarray
    ear_phone_nasal_ɑ: np.ndarray
    ear_phone_nasal_ɔ: np.ndarray
    heard_tongue_tip_x: np.ndarray
    heard_tongue_tip_y: np.ndarray
    heard_tongue_body_x: np.ndarray
    heard_tongue_body_y: np.ndarray
    heard_tongue_dorsum_x: np.ndarray
    heard_tongue_dorsum_y: np.ndarray
    heard_upper_lip_x: np.ndarray
    heard_upper_lip_y: np.ndarray
    heard_lower_lip_x: np.ndarray
    heard_lower_lip_y: np.ndarray
    heard_jaw_x: np.ndarray
    heard_jaw_y: np.ndarray
    cepstrum_1: np.ndarray
    cepstrum_2: np.ndarray
    cepstrum_3: np.ndarray
    cepstrum_4: np.ndarray
    cepstrum_5: np.ndarray
    cepstrum_6: np.ndarray
    cepstrum_7: np.ndarray
    cepstrum_8: np.ndarray
    cepstrum_9: np.ndarray
    cepstrum_10: np.ndarray
    cepstrum_11: np.ndarray
    cepstrum_12: np.ndarray
    cepstrum_1_observed: np.ndarray
    cepstrum_2_observed: np.ndarray
    cepstrum_3_observed: np.ndarray
    cepstrum_4_observed: np.ndarray
    cepstrum_5_observed: np.ndarray
    cepstrum_6_observed: np.ndarray
    cepstrum_7_observed: np.ndarray
    cepstrum_8_observed: np.ndarray
    cepstrum_9_observed: np.ndarray
    cepstrum_10_observed: np.ndarray
    cepstrum_11_observed: np.ndarray
    cepstrum_12_observed: np.ndarray
    cepstrum_13_observed: np.ndarray
    cepstrum_14_observed: np.ndarray
    cepstrum_15_observed: np.ndarray
    cepstrum_16_observed: np.ndarray
    cepstrum_17_observed: np.ndarray
    cepstrum_18_observed: np.ndarray
    cepstrum_19_observed: np.ndarray
    cepstrum_20_observed: np.ndarray
    cepstrum_21_observed: np.ndarray
    cepstrum_22_observed: np.ndarray
    cepstrum_23_observed: np.ndarray
    cepstrum_24_observed: np.ndarray
    cepstrum_25_observed: np.ndarray
    cepstrum_26_observed: np.ndarray
    cepstrum_27_observed: np.ndarray
    cepstrum_28_observed: np.ndarray
    cepstrum_29_observed: np.ndarray
    cepstrum_30_observed: np.ndarray
    cepstrum_31_observed: np.ndarray
    cepstrum_32_observed: np.ndarray
    cepstrum_33_observed: np.ndarray
    cepstrum_34_observed: np.ndarray
    cepstrum_35_observed: np.ndarray
    cepstrum_36_observed: np.ndarray
    cepstrum_37_observed: np.ndarray
    cepstrum_38_observed: np.ndarray
    cepstrum_39_observed: np.ndarray
    cepstrum_40_observed: np.ndarray
    cepstrum_41_observed: np.ndarray
    cepstrum_42_observed: np.ndarray
    cepstrum_43_observed: np.ndarray
    cepstrum_44_observed: np.ndarray
    cepstrum_45_observed: np.ndarray
    cepstrum_46_observed: np.ndarray
    cepstrum_47_observed: np.ndarray
    cepstrum_48_observed: np.ndarray
    label: np.ndarray
    interval: np.ndarray
    interval_start: np.ndarray
    interval_end: np.ndarray
    heard: np.ndarray

class _TrackConstants(TypedDict, total=False):
    silence_level: float
    declipping_steps: int
    renumbering_doubt: float
    quietest_trusted: float
    trust_above_noise: Sequence[float]
    trust_periodicity: Sequence[float]
    trust_above_hum: Sequence[float]
    voicing_periodicity: Sequence[float]

@overload
def track(speech: list[str] | list[Path], **options: Any) -> Corpus: ...  # type: ignore[overload-overlap]
@overload
def track(
    speech: File | Sequence[File] | ArrayLike | tuple[ndarray, float] = ...,
    rate: float | None = ...,
    *,
    output: File | None = ...,
    jobs: int = ...,
    encoding: str | None = ...,
    scheduler: str | None = ...,
    format: Literal["h5", "csv", "tsv"] | None = ...,
    list: Sequence[File] | File = ...,
    glob: str | None = ...,
    pool: Literal["all", "folder"] | None = ...,
    summary: File | None = ...,
    shard: str | tuple[int, int] | None = ...,
    features: Literal["formants", "cepstrum"] | None = ...,
    ear: File | Ear | None = ...,
    ear_model: File | None = ...,
    speaker: File | Speakers = ...,
    textgrid: File | None = ...,
    tier: str | int | None = ...,
    labels: str | None = ...,
    words: str | int | None = ...,
    phones: File | int | None = ...,
    alphabet: Literal["ipa", "arpabet", "timit", "mocha", "sampa", "x-sampa", "pinyin", "romaji"]
    | None = ...,
    text: str | None = ...,
    transcripts: bool = ...,
    language: str | None = ...,
    labels_are_speakers: bool = ...,
    ceiling: float | None = ...,
    channel: int | None = ...,
    pitch_floor: float | None = ...,
    pitch_ceiling: float | None = ...,
    **constants: Unpack[_TrackConstants],
) -> Movement: ...

class _InvertConstants(TypedDict, total=False):
    silence_level: float
    declipping_steps: int
    renumbering_doubt: float
    quietest_trusted: float
    trust_above_noise: Sequence[float]
    trust_periodicity: Sequence[float]
    trust_above_hum: Sequence[float]
    voicing_periodicity: Sequence[float]
    flesh_error: float
    rest_scales: Sequence[object] | object
    acceleration_scales: Sequence[object] | object
    flesh_acceleration: float
    gap_errors_mm: Sequence[float]
    open_gaps_mm: Sequence[float]
    gesture_slack_mm: float
    neutral_posteriors: Sequence[float]
    gesture_persistence: float
    velum_opening_and_closing_time: Sequence[float]
    target_gain: float
    formant_flesh_weight: float
    ear_flesh_weight: float
    token_rest_weight: float
    flesh_smoothing: Sequence[float]
    outlier_error: float
    impossible_bark: Sequence[float]
    leap_bark: Sequence[float]
    formant_mismatch: Sequence[float]
    token_mismatch: Sequence[float]
    cepstrum_mismatch: float
    speaker_size_sd: Sequence[float]
    speaker_proportion_slope: float
    speaker_proportion_sd: float
    seed_shapes: int
    refinement_steps: int
    refinement_tolerance: float
    gesture_tolerance: float
    token_tolerance: float
    token_distinctness: float
    token_give: Sequence[object] | object

@overload
def invert(speech: list[str] | list[Path], **options: Any) -> Corpus: ...  # type: ignore[overload-overlap]
@overload
def invert(
    speech: File | Sequence[File] | Table | Movement | ArrayLike | tuple[ndarray, float] = ...,
    rate: float | None = ...,
    *,
    time: ArrayLike | None = ...,
    output: File | None = ...,
    jobs: int = ...,
    encoding: str | None = ...,
    scheduler: str | None = ...,
    format: Literal["h5", "csv", "tsv"] | None = ...,
    list: Sequence[File] | File = ...,
    glob: str | None = ...,
    pool: Literal["all", "folder"] | None = ...,
    summary: File | None = ...,
    shard: str | tuple[int, int] | None = ...,
    features: Literal["formants", "cepstrum"] | None = ...,
    ear: File | Ear | None = ...,
    ear_model: File | None = ...,
    speaker: File | Speakers = ...,
    codebook: File | CodebookResult | None = ...,
    method: Literal["refine", "dp", "mlp"] | None = ...,
    fix: Mapping[str, float] | None = ...,
    folds: int = ...,
    k_grid: Sequence[float] | float = ...,
    terms: Sequence[TermFactory] = ...,
    k: float | File | CrossValidationResult | None = ...,
    save_speaker: File | None = ...,
    textgrid: File | None = ...,
    tier: str | int | None = ...,
    labels: str | None = ...,
    words: str | int | None = ...,
    phones: File | int | None = ...,
    alphabet: Literal["ipa", "arpabet", "timit", "mocha", "sampa", "x-sampa", "pinyin", "romaji"]
    | None = ...,
    text: str | None = ...,
    transcripts: bool = ...,
    language: str | None = ...,
    labels_are_speakers: bool = ...,
    tokens: bool = ...,
    group_by: str | None = ...,
    column: Mapping[str, str] | Sequence[str] | str = ...,
    ceiling: float | None = ...,
    channel: int | None = ...,
    pitch_floor: float | None = ...,
    pitch_ceiling: float | None = ...,
    order: int | None = ...,
    priors: float | None = ...,
    n_best: int = ...,
    solutions: int = ...,
    **constants: Unpack[_InvertConstants],
) -> Movement: ...

class _TuneKConstants(TypedDict, total=False):
    silence_level: float
    declipping_steps: int
    renumbering_doubt: float
    quietest_trusted: float
    trust_above_noise: Sequence[float]
    trust_periodicity: Sequence[float]
    trust_above_hum: Sequence[float]
    voicing_periodicity: Sequence[float]
    flesh_error: float
    rest_scales: Sequence[object] | object
    acceleration_scales: Sequence[object] | object
    flesh_acceleration: float
    gap_errors_mm: Sequence[float]
    open_gaps_mm: Sequence[float]
    gesture_slack_mm: float
    neutral_posteriors: Sequence[float]
    gesture_persistence: float
    velum_opening_and_closing_time: Sequence[float]
    target_gain: float
    formant_flesh_weight: float
    ear_flesh_weight: float
    token_rest_weight: float
    flesh_smoothing: Sequence[float]
    outlier_error: float
    impossible_bark: Sequence[float]
    leap_bark: Sequence[float]
    formant_mismatch: Sequence[float]
    token_mismatch: Sequence[float]
    cepstrum_mismatch: float
    speaker_size_sd: Sequence[float]
    speaker_proportion_slope: float
    speaker_proportion_sd: float
    seed_shapes: int
    refinement_steps: int
    refinement_tolerance: float
    gesture_tolerance: float
    token_tolerance: float
    token_distinctness: float
    token_give: Sequence[object] | object

def tune_k(
    speech: File | Sequence[File] | Table | Movement | ArrayLike | tuple[ndarray, float] = ...,
    rate: float | None = ...,
    *,
    time: ArrayLike | None = ...,
    output: File | None = ...,
    jobs: int = ...,
    encoding: str | None = ...,
    scheduler: str | None = ...,
    format: Literal["h5", "csv", "tsv"] | None = ...,
    list: Sequence[File] | File = ...,
    glob: str | None = ...,
    pool: Literal["all", "folder"] | None = ...,
    summary: File | None = ...,
    shard: str | tuple[int, int] | None = ...,
    features: Literal["formants", "cepstrum"] | None = ...,
    ear: File | Ear | None = ...,
    ear_model: File | None = ...,
    speaker: File | Speakers = ...,
    codebook: File | CodebookResult | None = ...,
    method: Literal["refine", "dp", "mlp"] | None = ...,
    fix: Mapping[str, float] | None = ...,
    folds: int = ...,
    k_grid: Sequence[float] | float = ...,
    terms: Sequence[TermFactory] = ...,
    textgrid: File | None = ...,
    tier: str | int | None = ...,
    labels: str | None = ...,
    words: str | int | None = ...,
    phones: File | int | None = ...,
    alphabet: Literal["ipa", "arpabet", "timit", "mocha", "sampa", "x-sampa", "pinyin", "romaji"]
    | None = ...,
    labels_are_speakers: bool = ...,
    tokens: bool = ...,
    group_by: str | None = ...,
    column: Mapping[str, str] | Sequence[str] | str = ...,
    ceiling: float | None = ...,
    channel: int | None = ...,
    pitch_floor: float | None = ...,
    pitch_ceiling: float | None = ...,
    order: int | None = ...,
    priors: float | None = ...,
    n_best: int = ...,
    **constants: Unpack[_TuneKConstants],
) -> CrossValidationResult: ...

class _FitConstants(TypedDict, total=False):
    contact_share: float
    sensor_weight: float

@overload
def fit(sensors: list[str] | list[Path], **options: Any) -> Corpus: ...  # type: ignore[overload-overlap]
@overload
def fit(
    sensors: File | Sequence[File] | Table = ...,
    *,
    output: File | None = ...,
    jobs: int = ...,
    encoding: str | None = ...,
    scheduler: str | None = ...,
    format: Literal["h5", "csv", "tsv"] | None = ...,
    list: Sequence[File] | File = ...,
    glob: str | None = ...,
    pool: Literal["all", "folder"] | None = ...,
    summary: File | None = ...,
    shard: str | tuple[int, int] | None = ...,
    sensor: Mapping[str, str | int] | None = ...,
    sensor_rate: float | None = ...,
    palate: Sequence[File] | File = ...,
    **constants: Unpack[_FitConstants],
) -> Movement: ...

class _CalibrateConstants(TypedDict, total=False):
    contact_share: float
    sensor_weight: float
    calibration_folds: int
    ridge_penalties: Sequence[float] | float
    voice_tolerance: float

def calibrate(
    speech: File | Sequence[File],
    *,
    output: File | None = ...,
    jobs: int = ...,
    encoding: str | None = ...,
    glob: str | None = ...,
    channel: int | None = ...,
    ear_model: File | None = ...,
    sensor: Mapping[str, str | int] | None = ...,
    sensor_rate: float | None = ...,
    palate: Sequence[File] | File = ...,
    **constants: Unpack[_CalibrateConstants],
) -> Speakers: ...

class _TeachConstants(TypedDict, total=False):
    alignments: int
    augmented_copies: float
    words_per_second: float
    synthetic_share: float
    tract_stretch: float
    readout_widths: Sequence[int]
    shape_ridge: float
    epochs: float
    learning_rate: float
    weight_decay: float
    dropout: float

def teach(
    speech: File | Sequence[File],
    *,
    output: File | None = ...,
    jobs: int = ...,
    encoding: str | None = ...,
    glob: str | None = ...,
    textgrid: File | None = ...,
    phones: str = ...,
    alphabet: Literal["ipa", "arpabet", "timit", "mocha", "sampa", "x-sampa", "pinyin", "romaji"]
    | None = ...,
    transcripts: bool = ...,
    language: str | None = ...,
    from_scratch: bool = ...,
    ear_model: File | None = ...,
    seed: int = ...,
    encoder: Literal["tiny", "base", "small"] = ...,
    **constants: Unpack[_TeachConstants],
) -> Ear: ...

class _SynthConstants(TypedDict, total=False):
    open_quotient: float
    glottal_damping: Sequence[float]
    velum_port_area: float
    nasal_damping: float
    sublingual_area: float
    wall_radiation: float
    breath_level: float
    aspiration_level: float
    friction_level: float

def synth(
    shapes: File | Movement | Table | ArrayLike | None = ...,
    *,
    output: File | None = ...,
    jobs: int = ...,
    encoding: str | None = ...,
    random: int | None = ...,
    walk: int | None = ...,
    text: str | None = ...,
    language: str | None = ...,
    speech_rate: float = ...,
    step: float = ...,
    noise: float = ...,
    areas: bool = ...,
    codebook: File | CodebookResult | None = ...,
    features: Literal["formants", "cepstrum"] = ...,
    speaker: File | Speakers = ...,
    audio: File | None = ...,
    seed: int = ...,
    column: Mapping[str, str] | Sequence[str] | str = ...,
    **constants: Unpack[_SynthConstants],
) -> Movement: ...

class _EvaluateConstants(TypedDict, total=False):
    contact_share: float
    sensor_weight: float

def evaluate(
    file: File | CodebookResult | Movement,
    model: ForwardModel | None = ...,
    *,
    output: File | None = ...,
    jobs: int = ...,
    encoding: str | None = ...,
    points: int = ...,
    reference: File | Table | Movement | None = ...,
    all_frames: bool = ...,
    seed: int = ...,
    column: Mapping[str, str] | Sequence[str] | str = ...,
    sensor: Mapping[str, str | int] | None = ...,
    sensor_rate: float | None = ...,
    **constants: Unpack[_EvaluateConstants],
) -> Report: ...

class _ExportConstants(TypedDict, total=False):
    landmark_threshold: float
    least_peak_speeds: Sequence[float]
    least_gesture_mm: float
    least_gesture: float

def export(
    file: File | Sequence[File] | Movement | Table,
    *,
    output: File | None = ...,
    jobs: int = ...,
    encoding: str | None = ...,
    format: Literal["csv", "tsv", "npz", "parquet"] = ...,
    glob: str | None = ...,
    mix: bool = ...,
    intervals: bool = ...,
    points: int | None = ...,
    frame_rate: float | None = ...,
    frame_offset: float = ...,
    common_head: bool = ...,
    velocities: bool = ...,
    landmarks: bool = ...,
    channels: Sequence[str] | str = ...,
    outlines: bool = ...,
    areas: bool = ...,
    audio: File | None = ...,
    no_recording: bool = ...,
    textgrid: File | None = ...,
    tier: str | int | None = ...,
    labels: str | None = ...,
    words: str | int | None = ...,
    column: Mapping[str, str] | Sequence[str] | str = ...,
    **constants: Unpack[_ExportConstants],
) -> pandas.DataFrame | Any: ...

class _PlotConstants(TypedDict, total=False):
    contact_share: float
    sensor_weight: float

def plot(
    file: File | Result,
    second: File | Movement | None = ...,
    *,
    output: File | None = ...,
    jobs: int = ...,
    encoding: str | None = ...,
    at: float | None = ...,
    row: Sequence[int] | int = ...,
    start: float | None = ...,
    end: float | None = ...,
    audio: File | None = ...,
    second_audio: File | None = ...,
    no_recording: bool = ...,
    view: Literal["parameters", "mm"] | None = ...,
    align: Literal["labels", "sound", "time"] | None = ...,
    label_column: str | None = ...,
    axes: Sequence[str] | None = ...,
    title: str | None = ...,
    name: Sequence[str] | str = ...,
    reference: File | Table | Movement | None = ...,
    sensor: Mapping[str, str | int] | None = ...,
    sensor_rate: float | None = ...,
    palate: Sequence[File] | File = ...,
    column: Mapping[str, str] | Sequence[str] | str = ...,
    **constants: Unpack[_PlotConstants],
) -> Figure | Any: ...
def live(
    on_ready: Callable[[str], object] | None = ...,
    *,
    jobs: int = ...,
    encoding: str | None = ...,
    text: str | None = ...,
    word_list: File | None = ...,
    language: str | None = ...,
    port: int = ...,
    no_browser: bool = ...,
    ear_model: File | None = ...,
) -> None: ...

class _StreamConstants(TypedDict, total=False):
    silence_level: float
    renumbering_doubt: float
    quietest_trusted: float
    trust_above_noise: Sequence[float]
    trust_periodicity: Sequence[float]
    trust_above_hum: Sequence[float]
    voicing_periodicity: Sequence[float]
    flesh_error: float
    rest_scales: Sequence[object] | object
    acceleration_scales: Sequence[object] | object
    flesh_acceleration: float
    gap_errors_mm: Sequence[float]
    open_gaps_mm: Sequence[float]
    gesture_slack_mm: float
    neutral_posteriors: Sequence[float]
    gesture_persistence: float
    velum_opening_and_closing_time: Sequence[float]
    target_gain: float
    formant_flesh_weight: float
    ear_flesh_weight: float
    token_rest_weight: float
    flesh_smoothing: Sequence[float]
    outlier_error: float
    impossible_bark: Sequence[float]
    leap_bark: Sequence[float]
    formant_mismatch: Sequence[float]
    token_mismatch: Sequence[float]
    cepstrum_mismatch: float
    speaker_size_sd: Sequence[float]
    speaker_proportion_slope: float
    speaker_proportion_sd: float
    seed_shapes: int
    refinement_steps: int
    refinement_tolerance: float
    gesture_tolerance: float
    token_tolerance: float
    token_distinctness: float
    token_give: Sequence[object] | object

def stream(
    sound: File | BinaryIO,
    *,
    output: File | None = ...,
    ear: File | Ear | None = ...,
    ear_model: File | None = ...,
    speaker: File | Speakers = ...,
    fix: Mapping[str, float] | None = ...,
    k: float | File | CrossValidationResult | None = ...,
    save_speaker: File | None = ...,
    look_ahead: float = ...,
    rate: int | None = ...,
    ceiling: float | None = ...,
    channel: int | None = ...,
    pitch_floor: float | None = ...,
    pitch_ceiling: float | None = ...,
    order: int | None = ...,
    **constants: Unpack[_StreamConstants],
) -> Generator[Movement]: ...

class _BuildConstants(TypedDict, total=False):
    cell_samples: int
    split_weights: Sequence[float] | float
    rounding_share: Sequence[float] | float
    training_shapes: int
    network_rates: Sequence[float] | float
    network_epochs: Sequence[int] | int
    held_out_shapes: int

def build(
    model: ForwardModel | None = ...,
    *,
    output: File | None = ...,
    jobs: int = ...,
    scheduler: str | None = ...,
    range: Sequence[float] = ...,
    points: int | None = ...,
    mlp: bool = ...,
    degree: int = ...,
    threshold: float | None = ...,
    split: Literal["hypercube", "longest", "perturbation", "lookahead"] = ...,
    boundary: Literal["reject", "clip"] = ...,
    min_area: float = ...,
    min_volume: float | None = ...,
    max_cells: int | None = ...,
    features: Literal["formants", "cepstrum"] = ...,
    seed: int = ...,
    **constants: Unpack[_BuildConstants],
) -> CodebookResult: ...
def info(file: File | Result) -> Report: ...
def read(file: File | Table, *, encoding: str | None = ...) -> Any: ...
def constants() -> Result: ...
def prepare(
    *,
    output: File | None = ...,
    jobs: int = ...,
    ear: Literal["default", "large", "none"] = ...,
    ear_model: File | None = ...,
    method: Literal["refine", "dp", "mlp"] = ...,
    features: Literal["formants", "cepstrum"] = ...,
) -> None: ...
def example(
    textgrid: File | None = ..., *, output: File | None = ..., jobs: int = ...
) -> tuple[np.ndarray, int]: ...

class _StreamClassConstants(TypedDict, total=False):
    silence_level: float
    renumbering_doubt: float
    quietest_trusted: float
    trust_above_noise: Sequence[float]
    trust_periodicity: Sequence[float]
    trust_above_hum: Sequence[float]
    voicing_periodicity: Sequence[float]
    flesh_error: float
    rest_scales: Sequence[object] | object
    acceleration_scales: Sequence[object] | object
    flesh_acceleration: float
    gap_errors_mm: Sequence[float]
    open_gaps_mm: Sequence[float]
    gesture_slack_mm: float
    neutral_posteriors: Sequence[float]
    gesture_persistence: float
    velum_opening_and_closing_time: Sequence[float]
    target_gain: float
    formant_flesh_weight: float
    ear_flesh_weight: float
    token_rest_weight: float
    flesh_smoothing: Sequence[float]
    outlier_error: float
    impossible_bark: Sequence[float]
    leap_bark: Sequence[float]
    formant_mismatch: Sequence[float]
    token_mismatch: Sequence[float]
    cepstrum_mismatch: float
    speaker_size_sd: Sequence[float]
    speaker_proportion_slope: float
    speaker_proportion_sd: float
    seed_shapes: int
    refinement_steps: int
    refinement_tolerance: float
    gesture_tolerance: float
    token_tolerance: float
    token_distinctness: float
    token_give: Sequence[object] | object

class Stream(_stream.Stream):
    def __init__(
        self,
        rate: float,
        *,
        ear: File | Ear | None = ...,
        ear_model: File | None = ...,
        speaker: File | Speakers = ...,
        fix: Mapping[str, float] | None = ...,
        k: float | File | CrossValidationResult | None = ...,
        look_ahead: float = ...,
        ceiling: float | None = ...,
        channel: int | None = ...,
        pitch_floor: float | None = ...,
        pitch_ceiling: float | None = ...,
        order: int | None = ...,
        **constants: Unpack[_StreamClassConstants],
    ) -> None: ...
    def push(self, samples: ArrayLike) -> Movement: ...
    def close(self) -> Movement: ...
