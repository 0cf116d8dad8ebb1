"""Run a stage over inputs. Each succeeds, is skipped or fails by itself.

A stage is a function from an input, and what was learnt of its pool, to a Result or to a
dictionary of columns.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from codebook_core.corpus.options import CorpusOptions
from codebook_core.corpus.plan import (
    Corpus,
    Item,
    Outcome,
    pools,
    shard,
    with_outputs,
    with_speakers,
)
from codebook_core.corpus.resuming import finished, stale_results, with_origins, write_result
from codebook_core.corpus.summary import write_summary
from codebook_core.errors import FailedInput, InputError, OptionError, report_progress
from codebook_core.files.seals import sidecar_path
from codebook_core.files.sources import code_page, is_path, paths_of, using_code_page
from codebook_core.files.writing import (
    STANDARD_INPUT_ONCE,
    guard_outputs,
    keep_newer,
    set_aside_stale,
    withdraw,
)
from codebook_core.provenance import fingerprint
from codebook_core.results import Result, whole_paths
from codebook_core.storage import code_digest
from codebook_core.workers import WorkerDied, Workers, spare_cores

Stage = Callable[[Item, Any], Any]
Learner = Callable[[Sequence[Item]], Any]
Narrower = Callable[[Any, Item], Any]
POOLS_AT_ONCE = 128  # bounds memory, since what is learnt of a pool may take a megabyte


def run_corpus(
    stage: Stage,
    items: list[Item],
    options: CorpusOptions,
    *,
    command: str = "",
    settings: object = None,
    always_run: bool = False,
    learn_pool: Learner | None = None,
    narrow: Narrower = lambda learnt, _: learnt,
    prepare: Callable[[], object] = lambda: None,
) -> Corpus:
    """Run a function on each input of a corpus, skipping those whose result is up to date.

    Parameters
    ----------
    stage : Callable[[Item, Any], Result | dict]
        Takes an input and what `learn_pool` gave for its speaker, and returns a result or columns.
    items : list[Item]
        The inputs, from `corpus.plan.find_items`.
    options : CorpusOptions
        The output folder, its format, the pooling, the shard and the workers.
    command : str
        The name that results store. By default, that of `stage`.
    settings : object
        All that decides a result, apart from the inputs and vtcodebook's own code.
    always_run : bool
        Whether to make even those results again that are up to date.
    learn_pool : Callable[[Sequence[Item]], Any], optional
        Takes the inputs of each pooled speaker, before `stage` takes any of them.
    narrow : Callable[[Any, Item], Any]
        Takes what `learn_pool` gave and one input, and returns the part that `stage` needs for it.
    prepare : Callable[[], object]
        Is called once in this process, before any other work.

    Returns
    -------
    Corpus
        Each input's status and, with no output folder, its result.
    """
    # 1. Plan where each output goes.
    items, summary = with_outputs(with_speakers(items, options.pool), options)
    outputs, folder = [item.output for item in items if item.output], Path(options.output or "")
    if outputs:
        items = with_origins(items, folder, command or getattr(stage, "__name__", ""))
    chosen = [Path(summary)] if summary and not options.summary else []  # names of our choosing
    unnamed = [
        *outputs,
        *map(sidecar_path, outputs + chosen),
        getattr(options, "save_speaker", None),
    ]
    read = [*options.inputs(), *paths_of(items)]
    if ("-" in read and options.scheduler) or (len(items) > 1 and "-" in paths_of(items)):
        raise OptionError(STANDARD_INPUT_ONCE)
    with (
        guard_outputs([(summary, Corpus.formats, None)], read, also=unnamed),
        Workers(options.jobs, options.scheduler) as workers,
        spare_cores(options.jobs if len(items) == 1 else 1),
    ):
        # 2. Set aside the results of inputs that have left the corpus.
        everything, items = items, shard(items, *(options.shard or (0, 1)))
        if items:
            prepare()
        if outputs:
            items = _with_cache_keys(items, workers, (settings, always_run and uuid4().hex))
            withdraw(stale_results(items, everything, folder))

        # 3. Run the inputs that are not up to date, and summarise them all.
        done = {}
        for outcome in _outcomes(stage, items, workers, learn_pool, narrow):
            if outcome.result is not None:
                own = whole_paths([*options.inputs(), *paths_of([outcome.item])])
                outcome = replace(outcome, result=replace(outcome.result, files_read=own))
            done[outcome.item.name, outcome.item.path] = _reported(outcome)
            report_progress("inputs", len(done) / len(items))
        outcomes = [done[item.name, item.path] for item in items]
        corpus = Corpus(outcomes, written_to=summary, files_read=whole_paths(read))
        if chosen:
            write_summary(chosen[0], corpus, outputs)
        elif summary:
            corpus.save(summary)
    if len(items) == 1 and items[0].output:  # even if it was skipped
        keep_newer(items[0].output, [x for x in read if is_path(x)])
    return corpus


def _outcomes(
    stage: Stage, items: list[Item], workers: Workers, learn_pool: Learner | None, narrow: Narrower
) -> Iterator[Outcome]:
    stale, members = items, pools(items)
    if any(item.output for item in items):
        known = list(zip(items, workers.map(_with_cwd(finished), items), strict=True))
        yield from (Outcome(item, "skipped", summary) for item, summary in known if summary)
        stale = [item for item, summary in known if not summary]

    speakers = sorted({item.speaker or "" for item in stale})
    for first in range(0, len(speakers), POOLS_AT_ONCE):
        batch, learnt = set(speakers[first : first + POOLS_AT_ONCE]), dict[Item, Any]()
        if learn_pool:  # only for pools that have an output to make
            names = sorted(batch - {""})  # which stands for the inputs that are in no pool
            for n, found in workers.as_finished(_with_cwd(learn_pool), [members[x] for x in names]):
                died = isinstance(found, WorkerDied)
                learnt |= {x: found if died else narrow(found, x) for x in members[names[n]]}
        tasks = [(x, learnt.get(x)) for x in stale if (x.speaker or "") in batch]
        for n, outcome in workers.as_finished(_with_cwd(partial(_attempt, stage)), tasks):
            if isinstance(outcome, WorkerDied):
                outcome = Outcome(tasks[n][0], "failed", error=f"{tasks[n][0].path}: {outcome}")
            yield outcome


def _with_cache_keys(items: list[Item], workers: Workers, settings: object) -> list[Item]:
    """Give each item a key that changes with the settings, our code, its input or its pool's."""
    digests = dict(zip(items, workers.map(_with_cwd(Item.digests), items), strict=True))
    of_pools = {
        name: fingerprint([digests[item] for item in members])
        for name, members in pools(items).items()
    }
    common = (settings, code_digest(), code_page.get())
    keys = (fingerprint(common, digests[x], x.speaker, of_pools.get(x.speaker)) for x in items)
    return [
        replace(item, cache_key=key, origin=replace(item.origin, sha256=digests[item][0]))
        for item, key in zip(items, keys, strict=True)
    ]


def _attempt(stage: Stage, task: tuple[Item, Any]) -> Outcome:
    item, learnt = task
    try:
        if isinstance(learnt, WorkerDied):
            raise InputError(f"fitting its speaker, {learnt}", item.path)
        made = stage(item, learnt)
        result = made if isinstance(made, Result) else Result(made)
        summary = result.summary() | {"source": next(iter(result.provenance.inputs), {})}
        if not item.output:
            return Outcome(item, "done", summary, result=result)
        write_result(item, result, summary)
        return Outcome(item, "done", summary)
    except InputError as error:
        return Outcome(item, "failed", error=str(error))
    except Exception as error:  # even a fault of ours must not cost the rest of a corpus
        return Outcome(item, "failed", error=str(InputError(f"unexpected {error!r}", item.path)))


def _reported(outcome: Outcome) -> Outcome:
    """Warn of a failure, and set aside the output that it leaves out of date."""
    if outcome.error:
        with suppress(OSError):
            if outcome.item.output and (old := set_aside_stale(outcome.item.output)):
                outcome = replace(outcome, error=f"{outcome.error}; its older output is now {old}")
        warnings.warn(outcome.error, FailedInput, stacklevel=2)
    return outcome


def _with_cwd(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Wrap a function to run on any worker as it would here: in this folder and code page."""
    return partial(_in_folder, Path.cwd(), code_page.get(), function)


def _in_folder(
    folder: Path, encoding: str | None, function: Callable[[Any], Any], argument: object
) -> Any:
    if not folder.is_dir():
        raise InputError("a worker cannot see this folder: it needs a shared file system", folder)
    with nullcontext() if Path.cwd() == folder else chdir(folder), using_code_page(encoding):
        return function(argument)
