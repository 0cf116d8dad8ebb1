"""Where things that are slow to make are kept between runs."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    return Path(os.environ.get("VTCODEBOOK_CACHE") or user_cache_path("vtcodebook"))
