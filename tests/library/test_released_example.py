"""The example of the first released Python page, line for line."""

import numpy as np

from codebook_core.inversion.cross_validation import cross_validate
from codebook_core.inversion.inverting import invert
from codebook_core.inversion.settings import InversionSettings
from codebook_core.pipeline.codebooks import default_codebook
from codebook_core.speech.example import RATE, speak_example
from codebook_core.speech.recording import Recording
from codebook_core.speech.tracking import track
from codebook_core.tract.flesh import shapes_to_flesh_points
from codebook_core.tract.simulation import shapes_to_resonances


def test_it_still_runs(capsys):
    print(shapes_to_resonances(np.zeros((1, 7))).formants)  # the neutral vowel, in Hz

    samples, _ = speak_example()
    observations = track(Recording.from_array(samples, RATE)).observations
    found = invert(observations, default_codebook(), InversionSettings(order=2))
    print(found.speaker, shapes_to_flesh_points(found.shapes, found.speaker).shape)
    print(cross_validate([observations], default_codebook(), k_grid=[0.1, 1, 10]).k)
    printed = capsys.readouterr().out
    assert "454." in printed and "Speaker(" in printed
