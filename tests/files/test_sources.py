import os

import pytest

from codebook_core.errors import InputError
from codebook_core.files.sources import Source, hold_source, open_source


def test_a_source_is_taken_as_it_is_and_names_its_errors(tmp_path):
    given = Source("the samples", tmp_path / "spool")
    with hold_source(given) as source:
        assert source is given
    with pytest.raises(InputError, match=r"^the samples: too short"), open_source(given):
        raise InputError("too short")


def test_any_path_like_object_opens(tmp_path):
    (tmp_path / "a.csv").write_text("F1,F2")
    (entry,) = os.scandir(tmp_path)
    with open_source(entry) as source:
        assert (source.name, source.kind) == (str(tmp_path / "a.csv"), "text")
