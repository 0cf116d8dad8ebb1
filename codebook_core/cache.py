"""Where things that are slow to make are kept between runs."""

import hashlib
import os
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    return Path(os.environ.get("VTCODEBOOK_CACHE") or user_cache_path("vtcodebook"))


@cache
def code_digest(*packages: str) -> str:
    """Changes whenever the code or the figures in these packages do; by default, in any."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parent.rglob("*")):
        wanted = not packages or path.stem in ("bark", "kernels") or path.parent.name in packages
        if path.suffix in (".py", ".json") and wanted:
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
