"""The synthesiser's clock and its tuned numbers. Sizes are the reference speaker's."""

from dataclasses import dataclass
from typing import Any

from codebook_core.settings import Constants, setting

RATE = 16_000  # Hz
HOP = 40  # samples from one step of the tract to the next
STEP = HOP / RATE  # s
SIZE = 512  # samples of each step's response; it has died away by then


def _area(default: Any, about: str) -> Any:
    return setting(default, about + ", in cm².", within=(0.01, 10))


def _hz(default: Any, about: str) -> Any:
    return setting(default, about + ", in Hz.", within=(10, 100_000))


def _db(default: Any, about: str) -> Any:
    return setting(default, about + ", in dB.", within=(-100, 100))


@dataclass(frozen=True)
class SoundConstants(Constants):
    open_quotient: float = setting(0.6, "The glottis's open share of a period.", within=(0.1, 1))
    least_voicing: float = setting(
        0.25, "Below this, the folds are too far apart to beat.", within=(0, 0.9)
    )
    voice_band: tuple[float, float] = _hz((90.0, 6500.0), "Outside this, the pulses are softened")
    glottal_areas: tuple[float, float] = _area((0.22, 0.06), "The mean, voiceless and voiced")
    glottal_damping: tuple[float, float] = _hz(
        (400.0, 50.0), "The bandwidth that the glottis adds, voiceless and voiced"
    )
    high_damping: float = _hz(250.0, "The bandwidth that side cavities add at 4 kHz")
    velum_port_area: float = _area(0.6, "The way into the nose, when the velum is fully open")
    nasal_damping: float = _hz(200.0, "The bandwidth that the nose's lining adds")
    between_teeth_area: float = _area(0.13, "What is left open when the lip is on the teeth")
    sublingual_area: float = _area(2.7, "The hollow under a blade that is behind the ridge")
    wall_radiation: float = _db(-7.0, "The share of the walls' movement that is heard")
    breath_level: float = _db(-42.0, "The noise in a voiced vowel, against the vowel")
    aspiration_level: float = _db(-20.0, "The noise of an open glottis, against a vowel")
    aspiration_band: tuple[float, float] = _hz((250.0, 2000.0), "Where that noise is strong")
    friction_level: float = _db(-20.0, "The noise of a jet at full pressure, against a vowel")
    friction_band: tuple[float, float] = _hz((300.0, 3000.0), "Where that noise is strong")
    teeth_gain: float = _db(8.0, "How much louder a jet is that strikes the teeth")
    jet_forming_time: float = setting(
        0.03, "Seconds from a release until the jet is fully formed.", within=(0, 0.2)
    )
    wall_jet_gain: float = _db(8.0, "How much louder the low noise is of one that meets no edge")
    wall_jet_corner: float = _hz(2000.0, "Above this, that noise and a burst's fall away")
    burst_gain: float = _db(3.0, "The noise of a release, against steady friction")
    least_jet_pressure: float = setting(
        0.1, "The share of the lungs' pressure at which a jet turns turbulent.", within=(0, 0.9)
    )
    voice_headroom: float = _db(12.0, "How far `loudness` may raise the voice above its effort")
    noise_headroom: float = _db(6.0, "The same for noise")
    nasal_footroom: float = _db(12.0, "How far it may lower a nasal below its effort")
