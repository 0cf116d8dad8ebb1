"""Where things that are slow to make are kept between runs."""

import hashlib
import os
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    return Path(os.environ.get("VTCODEBOOK_CACHE") or user_cache_path("vtcodebook"))


@cache
def code_digest(*parts: str) -> str:
    """Changes whenever the code or figures in these packages and files do; by default, in any."""
    root, digest = Path(__file__).parent, hashlib.sha256()
    for path in sorted(root.rglob("*")):
        wanted = not parts or path.relative_to(root).parts[0] in parts
        if wanted and path.suffix in (".py", ".json"):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
