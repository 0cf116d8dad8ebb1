"""Maeda's coefficients as arrays, in cm. The figures and their credit are in maeda.json."""

import json
from importlib.resources import files

import numpy as np

from codebook_core.tract.parameters import DIMENSIONS

_FIGURES = json.loads(files(__package__).joinpath("maeda.json").read_text("utf-8"))


def _affine(variables: list[dict], parameters: list[int]) -> np.ndarray:
    """(variables, 8): each variable's slope along the seven parameters, then its mean."""
    rows = np.zeros((len(variables), DIMENSIONS + 1), np.float32)
    for row, variable in zip(rows, variables, strict=True):
        row[parameters] = variable["sd_cm"] * np.array(variable["loadings"])
        row[-1] = variable["mean_cm"]
    return rows


def _per_line(name: str) -> np.ndarray:
    return np.array([line[name] for line in _FIGURES["tongue"]], np.float32)


TONGUE = _affine(_FIGURES["tongue"], [0, 1, 2, 3])  # distance along each of 25 grid lines
LIPS = _affine(_FIGURES["lips"], [0, 4, 5])  # protrusion, height, width
LARYNX = _affine(_FIGURES["larynx"], [0, 6])  # front x, front y, back x, back y

WALL = _per_line("wall_cm")
GRID_ORIGINS = _per_line("origin_cm")
_ANGLES = np.radians(_per_line("degrees"))
GRID_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])

UPPER_LIP = np.array(_FIGURES["upper_lip_cm"], np.float32)
UPPER_LIP[1] += _FIGURES["incisor_to_lip_cm"]
SIZE_CORRECTION = np.float32(_FIGURES["size_correction"])

# A section's area is ALPHA * width ** BETA.
ALPHA = 1.4 * np.array(_FIGURES["section_alpha"], np.float32)
BETA = np.array(_FIGURES["section_beta"], np.float32)
