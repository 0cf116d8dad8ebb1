"""Run a stage over many inputs. Each succeeds, is skipped or fails by itself."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from codebook_core.errors import InputError
from codebook_core.files.hdf5 import TEXT
from codebook_core.files.sources import open_source
from codebook_core.files.speakers import Voice
from codebook_core.files.tables.writing import write_table
from codebook_core.files.writing import Output, output_format
from codebook_core.inversion.scoring import acoustic_fit
from codebook_core.inversion.tuning import Tuning
from codebook_core.pipeline import records
from codebook_core.pipeline.codebooks import code_digest
from codebook_core.pipeline.plan import Item
from codebook_core.pipeline.stages import Pooled, Result, Stage, pool_speaker, run_stage
from codebook_core.tract.speaker import Speaker
from codebook_core.workers import WorkerDied, Workers

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Task:
    item: Item
    output: Path | None = None  # tune-k has none
    pool_digest: str | None = None  # of all the inputs that its speaker is fitted to
    pooled: Pooled | None = None


@dataclass(frozen=True)
class Outcome:
    task: Task
    status: str  # "done", "skipped" or "failed"
    summary: dict[str, Any] = field(default_factory=dict)
    error: str = ""
    tuning: Tuning | None = None

    def voices(self) -> dict[str, Voice]:
        stored = self.summary.get("speakers", {})
        return {
            name or self.task.item.speaker or self.task.item.name: Voice(
                Speaker(pharynx, mouth), ceiling
            )
            for name, (pharynx, mouth, ceiling) in stored.items()
        }


def run_corpus(
    stage: Stage, tasks: Sequence[Task], workers: Workers, *, command: str = ""
) -> Iterator[Outcome]:
    """One outcome for each task, as soon as it is known."""
    for outcome in _outcomes(stage, list(tasks), workers, command):
        if (
            outcome.error
            and outcome.task.output
            and (old := records.set_aside(outcome.task.output))
        ):
            outcome = replace(outcome, error=f"{outcome.error}; its older output is now {old}")
        yield outcome


def _outcomes(stage: Stage, tasks: list[Task], workers: Workers, command: str) -> Iterator[Outcome]:
    if tasks and tasks[0].item.speaker and stage.learns_speaker:
        tasks = _with_pool_digests(tasks, workers)
        # A speaker is fitted only if one of their outputs is out of date.
        finished = workers.map(here(_skip_if_finished, stage), tasks)
        yield from filter(None, finished)
        stale = [task for task, outcome in zip(tasks, finished, strict=True) if outcome is None]
        pools = _pools(tasks)
        needed = sorted({task.item.speaker or "" for task in stale})
        fitted = workers.as_finished(here(pool_speaker, stage), [pools[name] for name in needed])
        pooled = {needed[index]: answer for index, answer in fitted}
        tasks = []
        for task in stale:
            answer = pooled[task.item.speaker or ""]
            if isinstance(answer, WorkerDied):
                yield Outcome(
                    task, "failed", error=f"{task.item.path}: fitting its speaker, {answer}"
                )
            else:
                tasks.append(replace(task, pooled=answer))
    for index, result in workers.as_finished(here(_run_task, stage, command), tasks):
        if isinstance(result, WorkerDied):
            result = Outcome(tasks[index], "failed", error=f"{tasks[index].item.path}: {result}")
        yield result


def here(function: Callable[..., Answer], *arguments: object) -> Callable[..., Answer]:
    """A function that runs in this folder on any worker, so that relative paths hold there."""
    return partial(_in_folder, os.getcwd(), function, *arguments)  # noqa: PTH109


def _in_folder(folder: str, function: Callable[..., Answer], *arguments: object) -> Answer:
    if not Path(folder).is_dir():
        raise InputError(
            "a worker cannot see this folder: workers need a shared file system", folder
        )
    with chdir(folder):
        return function(*arguments)


def _pools(tasks: Sequence[Task]) -> dict[str, list[Item]]:
    pools: dict[str, list[Item]] = {}
    for task in sorted(tasks, key=lambda task: task.item.name):
        pools.setdefault(task.item.speaker or "", []).append(task.item)
    return pools


def _with_pool_digests(tasks: list[Task], workers: Workers) -> list[Task]:
    pools = _pools(tasks)
    digests = dict(zip(pools, workers.map(here(_digest_items), list(pools.values())), strict=True))
    return [replace(task, pool_digest=digests[task.item.speaker or ""]) for task in tasks]


def _digest_items(items: Sequence[Item]) -> str:
    return records.fingerprint(
        [records.file_digest(path) for item in items for path in (item.path, item.textgrid)]
    )


def _fingerprint(stage: Stage, task: Task, input_digest: str | None) -> str:
    settings = stage.settings() | {"codebook": None}  # its digest counts, and not its name
    inputs = (input_digest, records.file_digest(task.item.textgrid))
    return records.fingerprint(
        stage.name, settings, inputs, task.item.speaker, task.pool_digest, code_digest()
    )


def _skip_if_finished(stage: Stage, task: Task, mark: str | None = None) -> Outcome | None:
    if task.output is None:
        return None
    mark = mark or _fingerprint(stage, task, records.file_digest(task.item.path))
    summary = records.finished_summary(task.output, mark)
    return Outcome(task, "skipped", summary) if summary else None


def _run_task(stage: Stage, command: str, task: Task) -> Outcome:
    try:
        with open_source(task.item.path) as source:
            mark = _fingerprint(stage, task, source.sha256)
            if outcome := _skip_if_finished(stage, task, mark):
                return outcome
            result = run_stage(stage, source, task.item, task.pooled)
        summary = _summarise(result, task.item) | {"source": result.trajectory.record.inputs[0]}
        if task.output:
            made = replace(
                result.trajectory, record=replace(result.trajectory.record, command=command)
            )
            records.write_with_record(task.output, made, mark, summary)
        return Outcome(task, "done", summary, tuning=result.tuning)
    except InputError as error:
        return Outcome(task, "failed", error=str(error))
    except Exception as error:  # even a fault of ours must not cost the rest of a corpus
        return Outcome(
            task, "failed", error=str(InputError(f"unexpected {error!r}", task.item.path))
        )


def _summarise(result: Result, item: Item) -> dict[str, Any]:
    summary = acoustic_fit(result.trajectory.fields)
    k = result.tuning.k if result.tuning else result.trajectory.record.settings.get("k")
    speakers = {
        # A name that comes from folders stays out of the output.
        "" if name == (item.speaker or item.name) else name: (
            v.speaker.pharynx,
            v.speaker.mouth,
            v.ceiling,
        )
        for name, v in result.voices.items()
    }
    return summary | {"k": k, "speakers": speakers}


def is_summary(path: Path) -> bool:
    """Whether a table with no record is a summary, as format 1 wrote them."""
    header = "\t".join(_summary_row(Outcome(Task(Item("", "")), ""))) + "\n"
    return path.is_file() and path.read_bytes().startswith(header.encode())


def write_summary(output: Output, outcomes: Sequence[Outcome]) -> None:
    """One row for each input, with its fit or its error."""
    rows = [_summary_row(outcome) for outcome in outcomes]
    names = _summary_row(Outcome(Task(Item("", "")), ""))
    columns = {name: np.array([row[name] for row in rows], TEXT) for name in names}
    write_table(output, [columns], output_format(output, ("tsv", "csv")))


def _summary_row(outcome: Outcome) -> dict[str, str]:
    summary, speakers = outcome.summary, list(outcome.summary.get("speakers", {}).values())
    errors = summary.get("median_error_hz", [None] * 3)
    scales = speakers[0] if len(speakers) == 1 else [None] * 3
    row = {
        "input": outcome.task.item.path,
        "output": None if outcome.status == "failed" else outcome.task.output,
        "status": outcome.status,
        "frames": summary.get("frames"),
        "trusted_frames": summary.get("trusted_frames"),
        "median_misfit": summary.get("median_misfit"),
        **{f"F{n}_median_error_hz": error for n, error in enumerate(errors, 1)},
        "speaker": outcome.task.item.speaker,
        **dict(zip(("pharynx_scale", "mouth_scale", "ceiling_hz"), scales, strict=True)),
        "k": summary.get("k"),
        "error": outcome.error,
    }
    texts = {
        name: "" if x is None else f"{x:.4g}" if isinstance(x, float) else str(x)
        for name, x in row.items()
    }
    return {name: text.encode(errors="backslashreplace").decode() for name, text in texts.items()}
