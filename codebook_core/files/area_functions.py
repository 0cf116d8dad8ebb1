"""Tables of area functions."""

import numpy as np

from codebook_core.errors import InputError
from codebook_core.files.sources import Source
from codebook_core.files.tables.reading import read_table

MAX_SECTIONS = 2000


def read_area_functions(source: Source) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """Areas and lengths (functions, sections), and the columns that name the functions.

    One row is one section, glottis first. A function ends where the section number restarts or,
    with no such column, where another column changes.
    """
    table = read_table(source, ("area", "length", "section"))
    areas = table.numbers("area") / (100 if table.unit("area").startswith("mm") else 1)
    lengths = table.numbers("length") / (10 if table.unit("length") == "mm" else 1)
    table.refuse(np.isnan(areas + lengths), "the area or the length is missing")
    table.refuse(~((areas >= 0) & (areas <= 100)), "the area is {}, not 0 to 100 cm²", areas)
    table.refuse(
        ~((lengths > 0) & (lengths <= 40)), "the length is {}, not above 0 and up to 40 cm", lengths
    )
    text = table.others(("area", "length", "section"))
    changes = {name: column[1:] != column[:-1] for name, column in text.items()}
    if table.header("section"):
        section = table.numbers("section")
        new = section[1:] == section[0]
        steps = np.diff(section)
        wrong = ~(new | ((steps > 0) & np.isclose(steps, steps[:1])))
        table.refuse(np.append(False, wrong), "the sections do not count up evenly")
    else:
        naming = [change for change in changes.values() if not change.all()]
        new = np.any(naming, axis=0) if naming else np.zeros(len(table) - 1, bool)
    starts = np.flatnonzero(np.append(True, new))
    counts = np.diff(starts, append=len(table))
    if counts.max() > MAX_SECTIONS:
        raise InputError(f"an area function has too many sections: the limit is {MAX_SECTIONS}")
    if counts.max() * len(starts) > 20 * len(table) + 10**6:
        raise InputError("its functions differ too much in their number of sections: split it")
    totals = np.add.reduceat(lengths, starts)
    table.refuse(
        np.repeat((totals > 60) | (totals < 2), counts),
        "this tube is {} cm long, not 2 to 60",
        np.repeat(totals, counts),
    )
    # Short functions are padded at the lips with sections of no length.
    places = np.arange(counts.max())
    rows = starts[:, None] + np.minimum(places, counts[:, None] - 1)
    names = {
        name: column[starts] for name, column in text.items() if not (changes[name] & ~new).any()
    }
    return areas[rows], lengths[rows] * (places < counts[:, None]), names
