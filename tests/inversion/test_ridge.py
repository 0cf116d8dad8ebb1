"""Alveolars are made on the ridge, and dentals at the teeth."""

import numpy as np
import pytest

from codebook_core.figures.head import head_parts
from codebook_core.pipeline.text import say
from codebook_core.tract.speaker import Speaker


@pytest.mark.parametrize("speaker", [Speaker(0.7, 0.75), Speaker(), Speaker(1.15, 1.1)])
@pytest.mark.parametrize("vowel", "iɑu")
def test_only_a_dental_puts_the_tip_at_the_teeth(speaker, vowel):
    track = say(f"/{vowel.join(['', *'tdnszlɾθ', ''])}/", None, 150, speaker)
    for phone in "tdnszlɾθ":
        rows = np.flatnonzero(track.text["label"] == phone)
        parts = head_parts(track.whole_shapes("a head")[rows[len(rows) // 2]], 0)
        edge = parts["upper tooth"][parts["upper tooth"][:, 1].argmin(), 0]
        beyond = parts["tongue"][:, 0].max() - edge  # mm, in the reference speaker
        assert beyond > 0 if phone == "θ" else beyond < -2, phone
