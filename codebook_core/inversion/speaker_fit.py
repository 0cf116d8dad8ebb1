"""Fit the lengths of a speaker's pharynx and mouth to what they said.

The estimate is a posterior mean: how likely speech would make these observations at each size
and proportion, whatever the shapes were, times how common such speakers are. Each different
sound counts once, so a single vowel barely moves it from the reference speaker.
"""

from collections.abc import Sequence

from codebook_core.errors import OptionError
from codebook_core.inversion.settings import InversionSettings, checked_settings
from codebook_core.inversion.targets import Features, checked_observations
from codebook_core.inversion.terms import FEATURES
from codebook_core.speech.observations import Observations
from codebook_core.tract.speaker import Speaker


def fit_speaker(
    recordings: Sequence[Observations], settings: InversionSettings | None = None
) -> Speaker:
    """One speaker for all the recordings, or tables of tokens, given."""
    if isinstance(recordings, Observations) or not len(recordings):
        raise OptionError("`recordings` must be a list of at least one Observations")
    tracks = [checked_observations("recordings", one) for one in recordings]
    name, *others = {one.features for one in tracks}
    if others:
        raise OptionError("`recordings` must all have the same features")
    return FEATURES.get(name, Features(name)).fit_speaker(
        tracks, checked_settings(settings).hearing
    )
