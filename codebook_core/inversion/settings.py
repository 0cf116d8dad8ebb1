"""The options and constants of an inversion, in Bark and Maeda's units. Cheap to import."""

import math
from dataclasses import dataclass, fields
from typing import Any

from codebook_core.errors import InvalidValue, OptionError
from codebook_core.settings import Constants, Settings, setting
from codebook_core.tract.parameters import ALL_PARAMETERS

ByName = tuple[tuple[str, float], ...]
ForFormants = tuple[float, float, float]

DEFAULT_K = 4.0  # stands for an error of 0.05 Bark
DEFAULT_SEARCH_K = 0.3  # for the paper's cost, and for points
DEFAULT_TOKEN_K = 3.0
DEFAULT_K_GRID = tuple(float(f"{10 ** (half / 2):.3g}") for half in range(-4, 7))
METHODS = ("refine", "dp", "mlp")

K_LIMITS = (1e-6, 1e6)


def named_numbers(argument: str, given: Any) -> ByName:
    """From a mapping or from pairs."""
    try:
        pairs = tuple((str(name), float(value)) for name, value in dict(given).items())
        if all(math.isfinite(value) for _, value in pairs):
            return pairs
    except (TypeError, ValueError):
        pass
    raise OptionError(f"`{argument}` must give a number for each parameter it names, not {given!r}")


def _complete_names(constants: Any) -> None:
    """Check the fields that go by name, and fill in the defaults of those left out."""
    for spec in (spec for spec in fields(constants) if spec.type is ByName):
        values = dict(named_numbers(spec.name, spec.default))
        values |= named_numbers(spec.name, getattr(constants, spec.name))
        for name, value in values.items():
            if name not in ALL_PARAMETERS:
                known = ", ".join(ALL_PARAMETERS)
                raise OptionError(f"`{spec.name}` names {name!r}, and the parameters are {known}")
            if value <= 0:
                raise InvalidValue(spec.name, f"be above 0, not {value:g}")
        object.__setattr__(constants, spec.name, tuple(values.items()))


def _size(default: Any, about: str, least: float = 1e-3) -> Any:
    return setting(default, about, within=(least, 1000))


def _by_name(about: str, **values: float) -> Any:
    return setting(tuple(values.items()), about + " By name; those left out keep their values.")


@dataclass(frozen=True)
class CostConstants(Constants):
    """The terms of the cost, and the frames that it is summed over."""

    flesh_error: float = _size(0.35, "The scale of an error in the expected flesh, in its SDs.")
    rest_scales: ByName = _by_name(
        "The scale of each parameter's distance from rest.",
        **dict.fromkeys(ALL_PARAMETERS, 1.5)
        | {"dorsum_shape": 1.0, "larynx_height": 0.55, "tip_advance": 0.7, "tip_height": 2.0},
    )
    # The larynx is slow: left free, it would chase every wobble of F3.
    acceleration_scales: ByName = _by_name(
        "The scale of each parameter's second difference over 10 ms frames.",
        **dict.fromkeys(ALL_PARAMETERS, 0.2) | {"larynx_height": 0.006},
    )
    flesh_acceleration: float = _size(0.12, "The same for each flesh coordinate, in its SDs.")
    gap_errors_mm: tuple[float, float] = _size(
        (0.22, 0.3), "The scale of a constriction that is too wide, and of an airway too narrow."
    )
    open_gaps_mm: tuple[float, float] = _size(
        (1.4, 2.5), "The least gap away from a constriction: usually, and during a fricative.", -20
    )
    gesture_slack_mm: float = _size(8.0, "How much wider a gesture of half activation may stay.")
    neutral_posteriors: tuple[float, float] = setting(
        (0.15, 0.4),
        "The ear's posteriors above which a frame is evidence for a constriction, and a nasal.",
        within=(0.01, 0.99),
    )
    gesture_persistence: float = setting(
        0.6,
        "The probability that a gesture, or its absence, lasts a frame more.",
        within=(0.1, 0.99),
    )
    velum_opening_and_closing_time: tuple[float, float] = _size(
        (0.16, 0.07), "How long the velum takes before and after a nasal, in s."
    )
    target_gain: float = _size(1.45, "What the phones' flesh targets are multiplied by.", 0)
    formant_flesh_weight: float = _size(
        0.5, "The weight of the flesh that formants predict, against phones' targets."
    )
    ear_flesh_weight: float = _size(
        2.0, "The weight of the flesh that the ear predicts, against phones' targets."
    )
    token_rest_weight: float = _size(
        200.0, "The weight of a token's prior, against that of a frame's rest term."
    )
    flesh_smoothing: tuple[float, float] = _size(
        (2.0, 20.0), "The weights of the expected flesh's squared first and second differences.", 0
    )
    outlier_error: float = _size(0.5, "Errors beyond this count less than their square.")

    def check(self) -> None:
        _complete_names(self)


@dataclass(frozen=True)
class ObservationConstants(Constants):
    """The weights of observed features, and the prior on the speaker's anatomy."""

    impossible_bark: tuple[float, float] = _size(
        (0.5, 1.2), "Distance beyond what a mouth can make, for a weight of 1 and of 0.", 0
    )
    leap_bark: tuple[float, float] = _size(
        (1.5, 2.5), "Distance from the median of the frames nearby, for a weight of 1 and of 0.", 0
    )
    formant_mismatch: ForFormants = _size(
        (0.55, 0.45, 0.6), "How far a real mouth's F1-F3 lie from the model's for one gesture."
    )
    token_mismatch: ForFormants = _size(
        (0.55, 0.6, 1.2), "The same among vowels, whose F3 owes more to parts that the model lacks."
    )
    cepstrum_mismatch: float = _size(0.45, "The same for each cepstral coefficient.")
    speaker_size_sd: tuple[float, float] = _size(
        (0.12, 0.08), "Of log size, below and above the reference, which is about a man's."
    )
    speaker_proportion_slope: float = _size(
        0.35,
        "Log pharynx over mouth, for each log size: small speakers are short in the pharynx.",
        0,
    )
    speaker_proportion_sd: float = _size(0.09, "Of log pharynx over mouth, at one size.")

    def check(self) -> None:
        for name in ("impossible_bark", "leap_bark"):
            if getattr(self, name)[0] >= getattr(self, name)[1]:
                raise OptionError(f"`{name}` needs its first value below its second")


@dataclass(frozen=True)
class SearchConstants(Constants):
    """Candidates, refinement and tokens."""

    seed_shapes: int = setting(4096, "Shapes that candidates are drawn from.", within=(64, 10**5))
    refinement_steps: int = _size(40, "The most Gauss-Newton steps for a path.", 0)
    refinement_tolerance: float = _size(1e-3, "It stops when a step saves less than this share.", 0)
    gesture_tolerance: float = _size(0.03, "The same for a path that has the additions.", 0)
    token_tolerance: float = _size(0.29, "A shape makes a token when no feature is further off.")
    token_distinctness: float = _size(1.0, "The least distance between two solutions.")
    # A last misfit is taken up mostly by the larynx, for which nothing but F3 speaks.
    token_give: ByName = _by_name(
        "The prior SD of each parameter in a token's last correction, against 1.",
        jaw=0.8, dorsum_shape=1.2, larynx_height=5.0,
    )  # fmt: skip

    def check(self) -> None:
        _complete_names(self)


@dataclass(frozen=True)
class InversionSettings(Settings):
    """The options of an inversion. `changed` gives a copy with any option or constant set."""

    k: float | None = setting(None, "For 10 ms frames.", within=K_LIMITS)
    order: int | None = setting(
        None,
        "Penalise speed (1) or acceleration (2). By default 2, "
        "and 1 with `priors` 0 or `method` dp.",
        within=(1, 2),
    )
    fixed: tuple[tuple[str, float], ...] = ()  # parameters that are held, and their values
    # Cross-validation's minimum is the paper's ratio of variances only with no priors.
    priors: float | None = setting(
        None,
        "Strength of the priors: the expected flesh points, and rest. 0 leaves only fit and "
        "smoothness, as in the paper. By default 1, and 0 in cross-validation.",
        "STRENGTH",
        within=(0, 100),
    )
    n_best: int = setting(100, "Candidates for each frame with `method` dp.", within=(1, 1000))
    solutions: int = setting(1, "With `tokens`, list up to N shapes for each.", within=(1, 100))
    k_is_tuned: bool = False  # then it knows of the noise, but not of the model's mismatch
    cost: CostConstants = CostConstants()
    observation: ObservationConstants = ObservationConstants()
    search: SearchConstants = SearchConstants()

    def check(self) -> None:
        object.__setattr__(self, "fixed", named_numbers("fixed", self.fixed))


def checked_settings(settings: InversionSettings | None) -> InversionSettings:
    if not isinstance(settings, InversionSettings | None):
        raise OptionError(f"`settings` must be an InversionSettings, not {settings!r}")
    return settings or DEFAULTS


DEFAULTS = InversionSettings()
