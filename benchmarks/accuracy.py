"""make accuracy: every method and feature set against measured articulation and real vowels."""

import sys
from collections import Counter
from itertools import product
from typing import Any

import numpy as np

from benchmarks import conditions, measured
from benchmarks.common import data_folder, print_table, read_config, save_picture
from benchmarks.measured import CHANNELS, Measured, flesh_channels, plain_reading
from codebook_core.bark import hz_to_bark
from codebook_core.codebook.kinds import Codebook
from codebook_core.codebook.settings import FEATURE_COUNTS
from codebook_core.figures import style
from codebook_core.figures.outline import Pose, draw_head, frame_head
from codebook_core.inversion.inverting import Inversion, invert
from codebook_core.inversion.settings import METHODS, InversionSettings
from codebook_core.pipeline.codebooks import default_codebook
from codebook_core.speech.observations import Observations
from codebook_core.tract.geometry import shapes_to_tubes
from codebook_core.tract.simulation import shapes_to_resonances
from codebook_core.tract.speaker import REFERENCE, Speaker

GROUPS = {"m": "men", "w": "women", "c": "children"}
Speakers = list[tuple[str, np.ndarray, Observations]]


def scores(sets: list[Measured], codebook: Codebook, **settings: Any) -> np.ndarray:
    """(sets, 3, 9)."""
    found = (
        invert(one.heard[codebook.features], codebook, InversionSettings(**settings))
        for one in sets
    )
    return np.array([one.score(flesh_channels(x)) for one, x in zip(sets, found, strict=True)])


def share_made(speakers: Speakers, found: list[Inversion]) -> dict[str, float]:
    """The share of tokens whose F1-F3 are all within 0.3 Bark, in all and for each group."""
    made, kinds = [], []
    for (kind, _, tokens), one in zip(speakers, found, strict=True):
        formants = shapes_to_resonances(one.shapes, one.speaker).formants
        made += list(np.abs(hz_to_bark(formants) - hz_to_bark(tokens.values)).max(axis=1) < 0.3)
        kinds += [kind] * len(tokens)
    return {"all": float(np.mean(made))} | {
        kind: float(np.mean(made, where=np.array(kinds) == kind)) for kind in GROUPS
    }


def leave_speakers_out(ema: list[Measured], grid: dict[str, list[Any]]) -> None:
    choices = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    r = np.array(
        [scores(ema, default_codebook(), **choice)[:, 0].mean(axis=1) for choice in choices]
    )
    default, speakers = (
        scores(ema, default_codebook())[:, 0].mean(axis=1),
        np.array([one.speaker for one in ema]),
    )
    left_out, rows = np.zeros(len(ema)), []
    for speaker, count in Counter(speakers.tolist()).items():
        own = speakers == speaker
        best = int(r[:, ~own].mean(axis=1).argmax())
        left_out[own] = r[best, own]
        chosen = ", ".join(f"{name} {value:g}" for name, value in choices[best].items())
        rows.append(
            (speaker, count, f"{default[own].mean():.3f}", f"{left_out[own].mean():.3f}", chosen)
        )
    rows.append(("All", len(ema), f"{default.mean():.3f}", f"{left_out.mean():.3f}", ""))
    print_table(
        ("Speaker", "Utterances", "Defaults", "Left out", "Settings chosen without them"), rows
    )
    by_k = [
        (
            f"`--priors {strength:g}`",
            *(
                f"{r[choices.index({'k': k, 'priors': strength, 'order': 1})].mean():.3f}"
                for k in grid["k"]
            ),
        )
        for strength in (1.0, 0.0)
    ]
    print_table(("Mean r at k =", *(f"{k:g}" for k in grid["k"])), by_k)


def draw_corner_vowels(speakers: Speakers, found: list[Inversion], picture: str) -> None:
    rows = []
    with style.house_style():
        figure = style.new_figure(7.5, 8)
        for row, (kind, group) in zip(figure.subplots(3, 3), GROUPS.items(), strict=True):
            own = [
                (names, one)
                for (k, names, _), one in zip(speakers, found, strict=True)
                if k == kind
            ]
            speaker = Speaker(
                *np.mean([(one.speaker.pharynx, one.speaker.mouth) for _, one in own], axis=0)
            )
            length = np.mean(
                [shapes_to_tubes(one.shapes, one.speaker).lengths.sum(axis=1) for _, one in own]
            )
            rows.append((group, f"{length:.1f}", f"{speaker.pharynx:.2f}", f"{speaker.mouth:.2f}"))
            for axes, (name, symbol) in zip(
                row, (("iy", "i"), ("aa", "ɑ"), ("uw", "u")), strict=True
            ):
                shape = np.vstack([one.shapes[names == name] for names, one in own]).mean(axis=0)
                frame_head(axes, REFERENCE)
                draw_head(axes, Pose(shape, speaker))
                axes.set_title(f"{group}: /{symbol}/")
                axes.set_axis_off()
        save_picture(figure, picture)
    print_table(("Speakers", "Mean tract length (cm)", "Pharynx scale", "Mouth scale"), rows)


def main(config: str, picture: str) -> None:
    data = data_folder()
    if data is None:
        sys.exit("set VTCODEBOOK_DATA to the folder that holds ema/ and vowels/")
    ema, microbeam = measured.read_ema(data, tuple(FEATURE_COUNTS)), [measured.read_microbeam(data)]
    speakers = measured.read_peterson_barney(data)
    plain = [
        np.array([one.score(plain_reading(one.heard["formants"])) for one in sets])
        for sets in (ema, microbeam)
    ]
    rows = [("Plain reading of F1 and F2", *(f"{x[:, 0].mean():.3f}" for x in plain), "")]
    for features, method in product(FEATURE_COUNTS, METHODS):
        codebook, on_tokens = default_codebook(method, features), ("", "")
        if features == "formants":  # the vowel tables have no audio
            made = share_made(speakers, [invert(tokens, codebook) for *_, tokens in speakers])
            shares = f"{made.pop('all'):.1%} ({', '.join(f'{x:.1%}' for x in made.values())})"
            on_tokens = (f"{scores(microbeam, codebook)[:, 0].mean():.3f}", shares)
        rows.append(
            (f"`{method}`, {features}", f"{scores(ema, codebook)[:, 0].mean():.3f}", *on_tokens)
        )
    print_table(
        (
            "Method",
            "EMA, mean r",
            "Microbeam, mean r",
            "Peterson and Barney (men, women, children)",
        ),
        rows,
    )

    ours, tokens = scores(ema, default_codebook()), scores(microbeam, default_codebook())
    columns = (
        ours[:, 0].mean(0),
        plain[0][:, 0].mean(0),
        ours[:, 2].mean(0),
        np.median(ours[:, 1], 0),
        tokens[0, 0],
        plain[1][0, 0],
    )
    header = (
        "Channel",
        "EMA r",
        "Plain",
        "RMS error (mm)",
        "SD over measured",
        "Microbeam r",
        "Plain",
    )
    print_table(
        header,
        [(f"`{name}`", *(f"{x[i]:.2f}" for x in columns)) for i, name in enumerate(CHANNELS)],
    )
    conditions.print_conditions(data, list(conditions.CONDITIONS))
    leave_speakers_out(ema, read_config(config, "settings"))
    draw_corner_vowels(
        speakers, [invert(tokens, default_codebook()) for *_, tokens in speakers], picture
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
