"""Turn the options of track, invert and tune-k into a stage and its inputs, and run them."""

import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click

from codebook_cli.options import binary_output, was_given
from codebook_cli.reporting import build_progress, command_line, progress_bar, say
from codebook_core.files.hdf5 import Record
from codebook_core.files.sources import hold_source, open_source
from codebook_core.files.speakers import Voice, read_voices, write_speakers
from codebook_core.files.trajectories import write_trajectory
from codebook_core.files.tunings import read_best_k
from codebook_core.files.writing import (
    TRAJECTORY_FORMATS,
    keep_newer,
    output_format,
    refuse_overwriting,
)
from codebook_core.inversion.settings import InversionSettings
from codebook_core.pipeline import plan
from codebook_core.pipeline.codebooks import CodebookChoice
from codebook_core.pipeline.corpus import Outcome, Task, here, is_summary, run_corpus, write_summary
from codebook_core.pipeline.listening import Listening
from codebook_core.pipeline.records import record_beside, refuse_replacing_others, write_recorded
from codebook_core.pipeline.stages import Stage, run_stage
from codebook_core.speech.settings import TrackSettings
from codebook_core.workers import Workers

Options = dict[str, Any]
TRACK_OPTIONS = ("ceiling", "channel", "pitch_floor", "pitch_ceiling")


@dataclass(frozen=True)
class Run:
    stage: Stage
    items: list[plan.Item]  # of all shards
    options: Options
    workers: Workers

    @property
    def is_corpus(self) -> bool:
        inputs = self.options["inputs"]
        return (
            len(inputs) != 1
            or bool(self.options["lists"] or self.options["shard"])
            or Path(inputs[0]).is_dir()
        )

    def files_read(self) -> list[str | Path | None]:
        named = [self.options.get(name) for name in ("codebook", "speaker", "k")]
        others = [x for x in named if isinstance(x, str) and x not in ("auto", "reference")]
        config = click.get_current_context().meta.get("config")
        return [
            *(x for item in self.items for x in (item.path, item.textgrid)),
            *others,
            *self.options["lists"],
            config,
        ]

    def load_codebook(self) -> None:
        """Before any worker needs it, so that it is built once, on all cores."""
        if self.stage.name != "track":
            with build_progress("building the default codebook, which is then cached") as progress:
                self.stage.codebook.load(self.workers, progress)
            self.workers.restart()  # new processes inherit it

    def over_corpus(
        self, outputs: Sequence[Path | None], summary: str | Path | None
    ) -> list[Outcome]:
        """This shard's outcomes, in the inputs' order."""
        mine = set(plan.shard(self.items, *(self.options["shard"] or (0, 1))))
        tasks = [
            Task(item, output)
            for item, output in zip(self.items, outputs, strict=True)
            if item in mine
        ]
        is_ours = bool(summary) and not self.options["summary"]  # a name that we chose
        named = [task.output for task in tasks if task.output]
        refuse_replacing_others(named + [Path(summary or "")] * is_ours, is_summary)
        if tasks:
            self.load_codebook()
        finished = {}
        with progress_bar(total=len(tasks), unit="file") as bar:
            for outcome in run_corpus(self.stage, tasks, self.workers, command=command_line()):
                finished[outcome.task.item] = outcome
                if outcome.error:
                    say(outcome.error, always=True)
                bar.update()
        outcomes = [finished[task.item] for task in tasks]
        if summary and is_ours:
            write_recorded(Path(summary), Record(), lambda file: write_summary(file, outcomes))
        elif summary:
            write_summary(summary, outcomes)
        if self.is_corpus:
            counts = Counter(outcome.status for outcome in outcomes)
            tally = ", ".join(
                f"{counts[status]} {status}" for status in ("done", "skipped", "failed")
            )
            say(tally + (f"; see {summary}" if summary else ""))
        return outcomes


@contextmanager
def prepare(name: str, options: Options) -> Iterator[Run]:
    _check_usage(name, options)
    with ExitStack() as stack:
        output = options["output"]
        items = plan.find_items(
            options["inputs"],
            lists=options["lists"],
            glob=options["glob"],
            skip=Path(output) if output else None,
        )
        items = plan.with_textgrids(
            items, options["textgrid"], beside=bool(options["tier"] or options["labels"])
        )
        items = plan.with_speakers(items, options["pool"])
        stage = _stage(name, options, stack)
        yield Run(
            stage,
            items,
            options,
            stack.enter_context(Workers(options["jobs"], options["scheduler"])),
        )


def write_trajectories(name: str, options: Options) -> None:
    """All of track and invert."""
    with prepare(name, options) as run:
        output = options["output"]
        to_folder = run.is_corpus or bool(
            output and (Path(output).is_dir() or output.endswith(("/", os.sep)))
        )
        failed = _into_folder(run) if to_folder or options["summary"] else _into_file(run)
    sys.exit(1 if failed else 0)


def _into_file(run: Run) -> bool:
    options, item = run.options, run.items[0]
    output = options["output"] or "-"
    form = output_format(output, TRAJECTORY_FORMATS, options["form"])
    if was_given("form") and options["form"] != form:
        raise click.UsageError(f"--format {options['form']} contradicts the extension of {output}")
    if form == "h5":
        binary_output(output)
    refuse_overwriting([output, options.get("save_speaker")], run.files_read())
    with open_source(item.path) as source:
        if options["scheduler"]:
            run.load_codebook()
            (result,) = run.workers.map(here(run_stage, run.stage, source), [item])
        else:
            # The input is read first, so that a bad one is refused before a codebook is built.
            result = run_stage(run.stage, source, item, before_inverting=run.load_codebook)
    for note in result.tuning.notes() if result.tuning else ():
        say(note)
    record = replace(result.trajectory.record, command=command_line())
    _save_speakers(run, result.voices, record)
    write_trajectory(output, replace(result.trajectory, record=record), form)
    keep_newer(output, run.files_read())
    return False


def _into_folder(run: Run) -> bool:
    options = run.options
    if options["output"] in (None, "-"):
        raise click.UsageError("several inputs, a folder, --shard or --summary need -o FOLDER")
    folder = Path(options["output"])
    if not folder.is_dir() and (folder.exists() or folder.suffix.lower()[1:] in TRAJECTORY_FORMATS):
        raise click.UsageError(
            f"-o {folder} must be a folder here; --format picks the format in it"
        )
    outputs = plan.output_paths(run.items, folder, options["form"] or "h5")
    part = "-{}-of-{}".format(*options["shard"]) if options["shard"] else ""
    summary = options["summary"] or folder / f"summary{part}.tsv"
    output_format(summary, ("tsv", "csv"))
    refuse_overwriting(
        [*outputs, *map(record_beside, outputs), summary, options.get("save_speaker")],
        run.files_read(),
    )
    outcomes = run.over_corpus(outputs, summary)
    if len(outcomes) == 1 and not outcomes[0].error:  # even if it was skipped
        keep_newer(outcomes[0].task.output or folder, run.files_read())
    voices = {name: voice for outcome in outcomes for name, voice in outcome.voices().items()}
    inputs = [outcome.summary["source"] for outcome in outcomes if outcome.summary]
    _save_speakers(run, voices, Record(command_line(), run.stage.settings(), inputs))
    return any(outcome.error for outcome in outcomes)


def _save_speakers(run: Run, voices: dict[str, Voice], record: Record) -> None:
    if run.options.get("save_speaker") and voices:
        write_speakers(run.options["save_speaker"], voices, record)


def _check_usage(name: str, options: Options) -> None:
    tokens, pool = options.get("tokens"), options["pool"]
    streams = [
        *options["inputs"],
        *options["lists"],
        *(options.get(x) for x in ("codebook", "speaker", "k", "textgrid")),
    ]
    mistakes = {
        "give at least one INPUT": not options["inputs"] and not options["lists"],
        "only one input can be standard input": streams.count("-") > 1,
        "shards would overwrite each other's --save-speaker file": options["shard"]
        and options.get("save_speaker"),
        "--pitch-floor must be below --pitch-ceiling": (options["pitch_floor"] or 0)
        >= (options["pitch_ceiling"] or 1e9),
        "--solutions needs --tokens": options.get("solutions", 1) > 1 and not tokens,
        "k weighs movement over time, so it cannot be tuned with --tokens": tokens
        and (name == "tune-k" or options.get("k") == "auto"),
        "with --tokens, --group-by names the speakers, so --pool cannot": tokens
        and pool
        and options["group_by"],
        "standard input cannot be shared with workers: give files": "-" in streams
        and (
            options["scheduler"]
            or (
                "-" in [*options["inputs"], options["textgrid"]]
                and len(options["inputs"]) + len(options["lists"]) > 1
            )
        ),
    }
    for message, made in mistakes.items():
        if made:
            raise click.UsageError(message)


def _stage(name: str, options: Options, stack: ExitStack) -> Stage:
    def listening(features: str) -> Listening:
        track = TrackSettings(features, *(options[name] for name in TRACK_OPTIONS))
        return Listening(
            track,
            options["tier"],
            options["labels"],
            options["labels_are_speakers"],
            options.get("tokens", False),
            options.get("group_by"),
        )

    if name == "track":
        return Stage(name, listening(options["features"] or "formants"))
    source = stack.enter_context(hold_source(options["codebook"])) if options["codebook"] else None
    choice = CodebookChoice.make(source, options["method"], options["features"])
    k, auto_k = options.get("k"), options.get("k") == "auto"
    if isinstance(k, str) and not auto_k:
        with open_source(k) as tuning:
            k = read_best_k(tuning, features=choice.features, order=options["order"])
    inversion = InversionSettings(
        None if auto_k else k,
        options["order"],
        options["fix"],
        options["priors"],
        options["n_best"],
        options.get("solutions", 1),
    )
    voices = read_voices(options["speaker"])
    return Stage(
        name,
        listening(choice.features),
        choice,
        inversion,
        voices,
        auto_k,
        options["folds"],
        options["k_grid"],
    )
