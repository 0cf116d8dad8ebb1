"""The frames round the chosen ones, for which a table has no rows, as part of its record."""

from dataclasses import replace
from typing import Any

import numpy as np

from codebook_core.files.hdf5 import inconsistent
from codebook_core.files.trajectories import Trajectory

SETTING = "context"


def context_to_settings(value: object) -> dict[str, Any]:
    """Each dataset as one string of numbers, which is far smaller than JSON's lists."""
    if not isinstance(value, Trajectory) or not value.context:
        return {}
    return {SETTING: {name: " ".join(x.ravel().astype(str)) for name, x in value.context.items()}}


def with_stored_context(table: Trajectory) -> Trajectory:
    if not (stored := table.record.settings.get(SETTING)):
        return table
    try:
        rows = len(stored["time"].split())
        context = {
            name: np.array(stored[name].split(), float).reshape(rows, *x.shape[1:])
            for name, x in table.fields.items()
        }
    except (AttributeError, KeyError, TypeError, ValueError):
        raise inconsistent("the context in its record does not match its frames") from None
    return replace(table, context=context)
