"""Store in each result what made it, so that a later run can skip it or find that it is stale."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any

from codebook_core.corpus.plan import Item, Origin, common_folder
from codebook_core.files.hdf5 import read_provenance
from codebook_core.files.origins import table_provenance, write_with_sidecar
from codebook_core.files.seals import has_valid_checksum
from codebook_core.files.sources import Source
from codebook_core.files.trajectories import context_to_settings
from codebook_core.provenance import Provenance, absolute, fingerprint, trail_follower, trail_to
from codebook_core.results import Result


def write_result(item: Item, result: Result, summary: dict[str, Any]) -> None:
    """Save a result to its item's output, with its cache key, its summary and its origin."""
    assert item.output
    own = {"fingerprint": item.cache_key, "summary": summary, "origin": asdict(item.origin)}
    settings = result.provenance.settings | own
    provenance, form = replace(result.provenance, settings=settings), item.output.suffix[1:]
    if form == "h5":
        replace(result, provenance=provenance).save(item.output)
    else:
        provenance = replace(provenance, settings=settings | context_to_settings(result.value))
        write_with_sidecar(item.output, provenance, lambda file: result.save(file, form))


def finished(item: Item) -> dict[str, Any] | None:
    """The summary that is stored in an item's output, if that is untouched and up to date."""
    output = Path(item.output or "")
    settings = _provenance(output).settings
    if settings.get("fingerprint") != item.cache_key:
        return None
    is_untouched = has_valid_checksum if output.suffix == ".h5" else table_provenance
    return settings.get("summary") if is_untouched(output) else None


def with_origins(items: list[Item], folder: Path, command: str) -> list[Item]:
    """Give each item its Origin, for outputs in `folder`. The input's checksum is added later."""
    corpus, found = _place(_root(items), folder), []
    for item in items:
        origin = Origin(
            command,
            name=Path(item.path).name,
            trail=trail_to(_route(item.path, folder)),
            place=_place(item.path, folder),
            corpus=corpus,
            output=_checksum(item.name),
        )
        found.append(replace(item, origin=origin))
    return found


def stale_results(shard: Sequence[Item], items: Sequence[Item], folder: Path) -> Iterator[Path]:
    """Find this corpus's results in `folder` whose input has gone, or now has another output.

    `items` are all of the corpus's inputs, and `shard` those whose checksums this job has read.
    """
    if len(items) == 1 and not items[0].found_in:  # one named file tells nothing of other inputs
        return
    root, inputs = _root(items), {x.origin.place: x.origin for x in items}
    present, follow = set(folder.rglob("*")), trail_follower(folder, root)

    @cache
    def former_places() -> set[str]:
        """Where the corpus lay before any move, as the results of its unchanged files tell."""
        digests = {x.origin.sha256 for x in shard}
        return {x.corpus for x in map(_origin, present) if x and x.sha256 in digests}

    for path in sorted(present - {x.output for x in items}):
        # A result that somebody has copied or renamed has no `run_folder`, and is theirs.
        if not (old := _origin(path)) or not (run_folder := _run_folder(path, old)):
            continue
        is_here = run_folder == absolute(folder)
        if is_here and (now := inputs.get(old.place)):
            if now.command == old.command and now.output != old.output:
                yield path
            continue
        # The corpus may have been named by a folder above it, or one speaker at a time.
        mirror = root / path.parent.relative_to(folder)
        places = {_place(x, run_folder) for x in (mirror, *mirror.parents)}
        if old.corpus in places or (is_here and old.corpus in former_places()):
            found = (x for x in follow(old.trail, old.name) if _place(x, run_folder) == old.place)
            if not (mirror / old.name).exists() and not any(found):
                yield path


def _provenance(output: Path) -> Provenance:
    """A result's provenance, even if it was edited. Any other file's is empty."""
    found = None
    if output.suffix in (".csv", ".tsv") and output.is_file():
        found = table_provenance(output, even_if_edited=True)
    elif output.suffix == ".h5" and output.is_file():
        found = read_provenance(Source("", output))
    return found or Provenance()


def _origin(result: Path) -> Origin | None:
    with suppress(KeyError, TypeError):
        return Origin(**_provenance(result).settings["origin"])
    return None


def _run_folder(result: Path, old: Origin) -> Path | None:
    """The output folder of the run that wrote a result, or None if it has been renamed since."""
    name = absolute(result).with_suffix("")
    found = (x for x in name.parents if _checksum(name.relative_to(x).as_posix()) == old.output)
    return next(found, None)


def _root(items: Sequence[Item]) -> Path:
    """The deepest folder that holds all that the user named, or the one file that they named."""
    paths = [absolute(item.found_in or item.path) for item in items]
    return common_folder([path for path in paths if path.anchor == paths[0].anchor])


def _route(path: str | Path, folder: Path) -> str:
    """The path from the output folder, which stays the same if both are moved together."""
    with suppress(ValueError):  # on another drive
        return os.path.relpath(path, folder)
    return str(absolute(path))


def _place(path: str | Path, folder: Path) -> str:
    """The checksum of that path."""
    return _checksum(Path(_route(path, folder)).as_posix())


def _checksum(text: str) -> str:
    return fingerprint(text)[:12]
