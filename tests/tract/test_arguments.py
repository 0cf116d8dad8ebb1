from functools import partial

import numpy as np
import pytest

from codebook_core.errors import OptionError
from codebook_core.tract import geometry, simulation
from codebook_core.tract.flesh import shapes_to_flesh_points
from codebook_core.tract.gaps import shapes_to_gaps
from codebook_core.tract.sound import speak

OF_SHAPES = [
    geometry.shapes_to_outline,
    geometry.shapes_to_tubes,
    geometry.is_allowed,
    simulation.shapes_to_resonances,
    partial(simulation.shapes_to_transfer, hz=[500]),
    simulation.shapes_to_cepstra,
    shapes_to_flesh_points,
    shapes_to_gaps,
]
WRONG = [np.zeros((2, 6)), np.zeros((2, 8)), np.zeros(7), np.full((2, 7), np.nan), "jaw"]


@pytest.mark.parametrize("function", [*OF_SHAPES, partial(speak, [0, 0.01])])
def test_wrong_shapes_are_named(function):
    for shapes in WRONG:
        with pytest.raises(OptionError, match="`shapes`"):
            function(shapes)


@pytest.mark.parametrize("function", OF_SHAPES)
def test_lists_and_no_rows_are_taken(function):
    for shapes in (np.zeros((0, 7)), [[0] * 7], np.zeros((0, 12)), [[1] * 12]):
        answer = function(shapes)
        first = answer if isinstance(answer, np.ndarray) else next(iter(vars(answer).values()))
        assert len(first) == len(shapes)


def test_other_arguments_are_named():
    with pytest.raises(OptionError, match="`count`"):
        simulation.shapes_to_resonances(np.zeros((1, 7)), count=0)
    with pytest.raises(OptionError, match=r"`tubes\.lengths`"):
        simulation.tubes_to_resonances(geometry.Tubes(np.ones((1, 5)), np.ones((1, 4))))
    with pytest.raises(OptionError, match="`time`"):
        speak(np.zeros(3), np.zeros((2, 7)))
