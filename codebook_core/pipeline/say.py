"""synth --text: the movement that says some words, with no recording."""

import numpy as np

from codebook_core.ear.alignment import runs
from codebook_core.errors import errors_naming
from codebook_core.inversion.inverting import invert
from codebook_core.inversion.speaker_fit import SIZE_BY_PITCH
from codebook_core.pipeline.codebooks import default_codebook
from codebook_core.pipeline.labels import Labels, tiers_as_labels, with_words
from codebook_core.speech.by_rule import observations_by_rule
from codebook_core.speech.observations import FRAME
from codebook_core.speech.text import WORDS_PER_MINUTE, phone_of, read_script
from codebook_core.synthesis import refuse_long_sound
from codebook_core.tract.speaker import Speaker
from codebook_core.trajectory import Trajectory

SILENCE = 0.2  # s before the first word and after the last
# s, by manner. eSpeak hurries some, which its own sound survives and a tract's does not.
SHORTEST = {"stop": 0.06, "fricative": 0.05, "nasal": 0.05, "approximant": 0.05, "vowel": 0.05}
SHORTEST_PAUSE = 0.08  # s: eSpeak leaves shorter silences between vowels, where speakers do not
USUAL_PITCH = 100.0  # Hz, for a text that is too short or too voiceless to have its own


def say(text: str, language: str | None, words_per_minute: float, speaker: Speaker) -> Trajectory:
    """The phones' formants and gestures are set by rule, and inverted as a recording's would be."""
    with errors_naming("`text`"):
        script = read_script(text, language, with_pitch=True)
    labels, words, seconds, pitches = map(np.array, zip(*script.phones, strict=True))
    spoken = np.flatnonzero(labels != "")
    seconds[: spoken[0]] = seconds[spoken[-1] + 1 :] = 0
    seconds[(labels == "") & (seconds < SHORTEST_PAUSE)] = 0
    seconds = np.maximum(
        seconds,
        [sum(SHORTEST.get(x.manner, 0) for x in phone_of(label)) for label in labels.tolist()],
    )
    # Each phone has a whole number of frames, and at least one.
    counts = np.rint(seconds * WORDS_PER_MINUTE / words_per_minute / FRAME).clip(labels != "")
    refuse_long_sound(FRAME * counts.sum())
    index = np.where(labels != "", np.arange(len(labels)), -1).repeat(counts.astype(int))
    index = np.pad(index, round(SILENCE / FRAME), constant_values=-1)
    time = FRAME * np.arange(len(index))
    tier = runs(time, index, labels.tolist())
    known = np.isfinite(pitches)
    middles = SILENCE + FRAME * (counts.cumsum() - counts / 2)
    pitch = (
        np.interp(time, middles[known], pitches[known])
        if known.any()
        else np.full(len(time), USUAL_PITCH)
    )
    pitch *= speaker.size ** (1 / SIZE_BY_PITCH)
    said = observations_by_rule(
        tier, [phone_of(x) for x in tier.labels.tolist()], pitch, speaker.size
    )
    found = invert(said, default_codebook(), speaker=speaker)
    voice = {name: said.evidence[name] for name in ("pitch", "loudness", "voicing")}
    fields = {
        "time": time,
        "shapes": found.shapes,
        "additions": found.additions,
        "velum": found.velum,
    }
    word_tier = runs(time, np.append(words, -1)[index], script.words)
    annotation = tiers_as_labels(Labels(), tier, word_tier, None).annotation
    assert annotation is not None
    return with_words(Trajectory(fields | voice).with_labels(tier, annotation), word_tier)
