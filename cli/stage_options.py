"""The options that track, invert and tune-k share."""

import re
from typing import Any

import click

from codebook_cli.options import Number, common, option, scheduler, textgrid_options, together
from codebook_core.codebook.settings import FEATURE_COUNTS
from codebook_core.inversion.settings import DEFAULT_K_GRID, METHODS
from codebook_core.tract.parameters import LIMIT, PARAMETERS

K = Number(1e-6, 1e6)


def _shard(_: click.Context, __: click.Parameter, value: str | None) -> tuple[int, int] | None:
    if value is None:
        return None
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", value.strip())
    if not match or int(match[1]) >= int(match[2]):
        raise click.BadParameter("give I/N with I from 0 to N - 1, such as 0/8")
    return int(match[1]), int(match[2])


def _fixed(context: click.Context, param: click.Parameter, values: tuple[str, ...]) -> Any:
    fixed = {}
    for value in values:
        name, _, number = (part.strip() for part in value.lower().partition("="))
        if name.replace("-", "_") not in PARAMETERS or not number:
            raise click.BadParameter(f"give NAME=VALUE, with NAME one of {', '.join(PARAMETERS)}")
        fixed[name.replace("-", "_")] = Number(-LIMIT, LIMIT).convert(number, param, context)
    return tuple(sorted(fixed.items()))


def _grid(context: click.Context, param: click.Parameter, value: str) -> tuple[float, ...]:
    grid = sorted({K.convert(number, param, context) for number in value.replace(",", " ").split()})
    if not 1 <= len(grid) <= 200:
        raise click.BadParameter("give 1 to 200 values, such as 0.1,1,10")
    return tuple(grid)


input_options = together(
    click.argument("inputs", nargs=-1, metavar="INPUT..."),
    option(
        "--list",
        "lists",
        metavar="FILE",
        multiple=True,
        help="More inputs: a text file with one path on each line.",
    ),
    option(
        "--glob",
        metavar="PATTERN",
        show_default="recordings",
        help="The files to take from a folder, such as '*.Formant'.",
    ),
    option(
        "--features",
        type=click.Choice(list(FEATURE_COUNTS)),
        show_default="formants, or the codebook's",
        help="What to measure in a recording.",
    ),
    option(
        "--ceiling",
        type=Number(2500, 12_000),
        metavar="HZ",
        show_default="chosen for the speaker",
        help="The frequency below which Praat seeks five formants, 2500 to 12000 Hz.",
    ),
    option(
        "--channel",
        type=click.IntRange(1),
        metavar="N",
        show_default="the one with the speech",
        help="The channel to analyse, from 1.",
    ),
    option(
        "--pitch-floor",
        type=Number(20, 1000),
        metavar="HZ",
        show_default="chosen for the speaker",
        help="The lowest pitch that is sought, 20 to 1000 Hz.",
    ),
    option(
        "--pitch-ceiling",
        type=Number(60, 2000),
        metavar="HZ",
        show_default="chosen for the speaker",
        help="The highest pitch that is sought, 60 to 2000 Hz.",
    ),
    textgrid_options,
    option(
        "--labels-are-speakers",
        is_flag=True,
        help="Fit the ceiling and the speaker to the chosen intervals, not to the whole tier.",
    ),
    option(
        "--pool",
        type=click.Choice(["all", "folder"]),
        show_default="each input is its own speaker",
        help="Take all inputs, or those in each folder, as one speaker.",
    ),
)

inversion_options = together(
    option(
        "--codebook",
        metavar="FILE",
        show_default="built on first use, and cached",
        help="A file from build.",
    ),
    option(
        "--method",
        type=click.Choice(METHODS),
        show_default="refine, or the codebook's",
        help="Refine through polynomials, search points, or descend through networks.",
    ),
    option(
        "--order",
        type=click.IntRange(1, 2),
        default=1,
        help="Penalise speed (1) or acceleration (2).",
    ),
    option(
        "--speaker",
        default="auto",
        metavar="auto|reference|FILE",
        help="Fit the speaker, use Maeda's own, or use one from --save-speaker.",
    ),
    option(
        "--group-by",
        metavar="COLUMN",
        help="The column that names each row's track or, with --tokens, its speaker.",
    ),
    option("--tokens", is_flag=True, help="Take rows as separate vowels, not as frames in time."),
    option(
        "--fix",
        multiple=True,
        metavar="NAME=VALUE",
        callback=_fixed,
        help="Hold a parameter, in standard deviations from -3 to 3, such as jaw=0.5. Repeatable.",
    ),
    option(
        "--priors",
        type=Number(0, 100),
        show_default="1, and 0 in cross-validation",
        metavar="STRENGTH",
        help="Strength of the effort and phonetic priors. 0 leaves only fit and smoothness.",
    ),
    option(
        "--n-best",
        type=click.IntRange(1, 1000),
        default=100,
        metavar="N",
        help="Candidates for each frame with --method dp.",
    ),
    option(
        "--folds",
        type=click.IntRange(2, 100),
        default=5,
        metavar="N",
        help="Interleaved folds in cross-validation.",
    ),
    option(
        "--k-grid",
        default=",".join(f"{k:g}" for k in DEFAULT_K_GRID),
        metavar="K,K,...",
        callback=_grid,
        help="The values of k to cross-validate.",
    ),
)

corpus_options = together(
    option(
        "--summary",
        metavar="FILE",
        help="Where a table of every input's fit or error goes; "
        "summary.tsv in an output folder by default.",
    ),
    option(
        "--shard",
        metavar="I/N",
        callback=_shard,
        help="Do only part I of N of the inputs, with I from 0.",
    ),
    scheduler,
    common(jobs=True),
)

output_options = together(
    option(
        "-o",
        "--output",
        metavar="OUT",
        show_default="HDF5 on standard output",
        help="A .h5, .csv or .tsv file, or a folder for several inputs.",
    ),
    option(
        "--format",
        "form",
        type=click.Choice(["h5", "csv", "tsv"]),
        show_default="h5",
        help="The format in an output folder, or on standard output.",
    ),
)
