"""Rows of numbers as text, as "%.10g" gives it, but several times faster.

Each number becomes a cell of 32 bytes, filled four digits at a time from the tables below. Unused
bytes are zero, and are dropped at the end.
"""

import numpy as np

_POWERS = 10 ** np.arange(17)
_PLACES = 16  # of a cell's fraction
_CHARACTERS = (np.arange(10_000)[:, None] // [1000, 100, 10, 1] % 10 + ord("0")).astype(np.uint8)


def _packed(texts: np.ndarray) -> np.ndarray:
    return texts.astype("S4").view(np.uint32)


_GROUPS = _CHARACTERS.view("S4").ravel()  # "0000" to "9999"
_FULL = _packed(_GROUPS)
_FIRST = _packed(np.strings.lstrip(_GROUPS, b"0"))  # without the zeros that would lead
_LAST = _packed(np.strings.rstrip(_GROUPS, b"0"))  # without the zeros that would trail
_ZERO, _POINT, _MINUS = _packed(np.array([b"0", b".", b"\0-"]))


def format_rows(columns: list[np.ndarray], separator: str) -> list[str]:
    """float32 gets 7 significant digits, and the rest 10. NaN is an empty cell."""
    values = np.column_stack(columns).astype(float)
    digits = np.array([7 if column.dtype == np.float32 else 10 for column in columns])
    is_usual = (np.abs(values) >= 1e-4) & (np.abs(values) < 1e6) | (values == 0)
    size = np.where(is_usual, np.abs(values), 0)
    decimals = digits - 1 - np.floor(np.log10(np.maximum(size, 1e-4))).astype(int)
    scaled = size * _POWERS[decimals]
    rounded = np.rint(scaled)
    is_usual &= np.abs(scaled - rounded) < 0.4999  # a tie needs exact arithmetic

    whole = (rounded / _POWERS[decimals]).astype(np.int64)
    fraction = rounded.astype(np.int64) - whole * _POWERS[decimals]
    cells = _cells(whole, fraction * _POWERS[_PLACES - decimals])
    cells[..., 0] = np.signbit(values) * _MINUS
    cells[~is_usual] = 0
    texts = cells.view("S32")[..., 0]
    for row, place in np.argwhere(~is_usual & ~np.isnan(values)).tolist():
        texts[row, place] = "\0" + _format_one(columns[place][row].item(), digits[place])

    first_bytes = cells.view(np.uint8)[..., 0]
    first_bytes[:, 0], first_bytes[:, 1:] = ord("\n"), ord(separator)
    return cells.tobytes().translate(None, b"\0").decode().split("\n")[1:]


def _cells(whole: np.ndarray, fraction: np.ndarray) -> np.ndarray:
    """(..., 8) groups of four bytes: a free one, two of the whole, the point, and four more."""
    cells = np.empty((*whole.shape, 8), np.uint32)
    high = whole // 10_000
    low = whole - high * 10_000
    cells[..., 1] = np.where(whole > 0, _FIRST[high], _ZERO)
    cells[..., 2] = np.where(high > 0, _FULL[low], _FIRST[low])
    cells[..., 3] = (fraction > 0) * _POINT
    for place, power in enumerate((10**12, 10**8, 10**4, 1), 4):
        group = fraction // power
        fraction = fraction - group * power
        cells[..., place] = np.where(fraction > 0, _FULL[group], _LAST[group])
    return cells


def _format_one(value: float, digits: int) -> str:
    """A large number may be a clock's time or someone's ID, and so keeps every digit."""
    if abs(value) >= 1e6 and digits == 10:
        return repr(value).removesuffix(".0")
    return f"{value:.{digits}g}"
