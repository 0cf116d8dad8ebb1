"""make match: fit the network behind `match`, and score it on what it was not fitted to.

Two ears are taught, each on half of the languages and half of the learners. Each then hears the
other half: learners with their experts' scores, and native speakers with their texts as they are
and with some phones changed.
"""

import csv
import json
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import logit
from sklearn.neural_network import MLPClassifier

import codebook_core as vt
from benchmarks.common import print_table
from codebook_core.ear.alignment import LEAST_SUPPORT, evidence, judged
from codebook_core.ear.phone_classes import class_features, classes_of
from codebook_core.ear.placing import Sound, overall_support, place
from codebook_core.ear.settings import LOW_MATCH, PHONE_CLASSES
from codebook_core.speech.text import TextPhone, phone_of, pronounce

LEARNERS, LABELLED = "en-us", "librispeech"  # folders
CHANGED_SHARES = (0.23, 0.14)  # of a text's consonants, and of its vowels
UNSAID_SHARE = 0.025  # of texts, which go on after the speech
ADDED_SHARES = (0.015, 0.2)  # how often one is written after a phone, and after the last
DROPPED = [*"ptkbdɡszfvθmnlɹrhəi"]  # what is written there
COMPLEX = ["tʃ", "dʒ", "ts", "aɪ", "aʊ", "eɪ", "oʊ", "ɔɪ"]
LIQUIDS = [*"lrɾɹwjʁ"]
NEARNESS = 0.1  # the odds of each further feature in which a change differs
ANY_CHANGE = 0.012  # and the least, since any sound may be said for any other
# How far a written consonant, and a vowel, is chosen by its frequency. Learners miss rare vowels.
FREQUENCY_EXPONENTS = (0.7, -0.3)
SHORTEST_WORD = 20  # frames
CLEAR_MISTAKES_WEIGHT = 5.0
RIGHT_FLAGGED = 0.043  # of the native phones that are fitted, which sets the odds of a mistake
WIDTHS, PENALTY, EPOCHS = (64,), 0.03, 25


class Heard(NamedTuple):
    group: str  # a language, or a learner
    phones: list[TextPhone]
    posteriors: np.ndarray
    scores: np.ndarray | None  # a learner's, from 0 to 2
    age: int = 0


class Cases(NamedTuple):
    """Phones to be judged."""

    evidence: np.ndarray
    is_right: np.ndarray  # from 0 to 1
    group: np.ndarray
    age: np.ndarray  # 0 for a native speaker


def hear_held_out(folder: Path) -> Iterator[Heard]:
    with (folder / LEARNERS / "scores.tsv").open(encoding="utf-8") as file:
        learners = {x["name"]: x for x in csv.DictReader(file, delimiter="\t")}
    paths = sorted(x for part in folder.iterdir() for x in part.glob("*.opus"))
    groups = {x: learners.get(x.stem, {}).get("speaker", x.parent.name) for x in paths}
    names = sorted(set(groups.values()) - {LABELLED})
    for held_out in (names[::2], names[1::2]):
        taught = [x for x in paths if groups[x] not in held_out]
        ear = vt.teach(taught, transcripts=True, language="folder", alignments=1)
        for path in (x for x in paths if groups[x] in held_out):
            with suppress(vt.InputError):
                text = pronounce(path.with_suffix(".txt").read_text("utf-8"), path.parent.name)
                heard = Heard(groups[path], text.phones, vt.track(path, ear=ear).ear_phones, None)
                if not (row := learners.get(path.stem)):
                    yield heard
                elif row["phones"].split() == [x.label for x in text.phones]:
                    scores = np.array(row["scores"].split(), float)
                    yield heard._replace(scores=scores, age=int(row["age"]))


def mistake_odds(recordings: list[Heard]) -> np.ndarray:
    """(classes, classes and COMPLEX): the odds that each is written where a class was said.

    Most mistakes are in one feature. Pairs such as e and ɛ are none, as letters are used loosely.
    """
    features = class_features()
    is_vowel = features[:, 0] == "vowel"
    features = np.where(np.strings.endswith(features, "mid"), "mid", features)
    features[~is_vowel, 3] = ""  # a consonant's articulator follows from its place
    features[features[:, 2] == "open", 3] = ""  # nor do open vowels differ in backness
    features[np.isin(PHONE_CLASSES, LIQUIDS), 2] = "liquid"
    features[np.strings.endswith(features, "fricative")] = "fricative"
    differences = (features[:, None] != features).sum(axis=2)
    said = [classes_of(x.phone)[0] for one in recordings for x in one.phones]
    usual = np.bincount(said, minlength=len(features)) / len(said)
    usual = (usual / usual.max()).clip(1e-3) ** np.array(FREQUENCY_EXPONENTS)[is_vowel.astype(int)]
    usual[0] = 0
    simple = usual * (NEARNESS ** differences.astype(float) + ANY_CHANGE) * (differences > 0)
    # A complex phone is written where one of its parts, or a sound near that, was said.
    nearest = [differences[:, classes_of(phone_of(x))].min(axis=1) for x in COMPLEX]
    simple *= np.where(is_vowel[:, None] == is_vowel, 1, NEARNESS)
    odds = np.column_stack([simple, NEARNESS ** (1 + 1.5 * np.transpose(nearest))])
    return odds / odds.sum(axis=1, keepdims=True)


def with_mistakes(
    phones: list[TextPhone], odds: np.ndarray, rng: np.random.Generator
) -> tuple[list[TextPhone], np.ndarray]:
    """A text that was not quite said, and which of its phones were."""
    labels, found = [*PHONE_CLASSES, *COMPLEX], []
    for one in phones:
        if rng.random() < CHANGED_SHARES[bool(one.phone[0].quality)]:
            label = labels[rng.choice(len(labels), p=odds[classes_of(one.phone)[0]])]
            found.append((one._replace(label=label), False))
        else:
            found.append((one, True))
        if rng.random() < ADDED_SHARES[one is phones[-1]]:
            found.append((one._replace(label=rng.choice(DROPPED)), False))
    if rng.random() < UNSAID_SHARE:
        unsaid = rng.choice([x.label for x in phones], rng.integers(2, 12))
        found += [(TextPhone(x, phones[-1].word + 1), False) for x in unsaid]
    return [x for x, _ in found], np.array([x for _, x in found], float)


def cases_of(recordings: list[Heard], rng: np.random.Generator) -> Cases:
    odds, cases = mistake_odds(recordings), []
    for one in recordings:
        if one.scores is not None:
            texts = [(one.phones, one.scores / 2, Sound.of(one.posteriors))]
        else:
            texts = [(*with_mistakes(x, odds, rng), sound) for x, sound in whole_and_words(one)]
        for phones, is_right, sound in texts:
            about = (np.full(len(phones), x) for x in (one.group, one.age))
            cases.append((evidence(place(phones, sound).parts, sound), is_right, *about))
    return Cases(*map(np.concatenate, zip(*cases, strict=True)))


def whole_and_words(one: Heard) -> Iterator[tuple[list[TextPhone], Sound]]:
    """A sentence that fits its text, and its longer words, each alone between pauses."""
    parts = place(one.phones, sound := Sound.of(one.posteriors)).parts
    if overall_support(parts.support(sound), sound) < LEAST_SUPPORT:
        return
    yield one.phones, sound
    words = np.array([x.word for x in one.phones])[parts.phone]
    for word in np.unique(words)[::2]:
        start, stop = parts.start[words == word][0], parts.stop[words == word][-1]
        if stop - start > SHORTEST_WORD:
            alone = np.pad(one.posteriors[start:stop], ((20, 20), (0, 0)))
            yield [x for x in one.phones if x.word == word], Sound.of(alone)


def weights_of(cases: Cases) -> tuple[np.ndarray, np.ndarray]:
    """Of each case as a right phone, and as a wrong one."""
    # A learner's clear mistakes are rare, and are weighed up to be as common as the changed phones.
    is_clear = (cases.age > 0) & (cases.is_right < 0.5)
    return cases.is_right, (1 - cases.is_right) * np.where(is_clear, CLEAR_MISTAKES_WEIGHT, 1)


def fit(cases: Cases) -> list[np.ndarray]:
    """The layers, each a matrix and a bias."""
    mean, sd = cases.evidence.mean(axis=0), np.maximum(cases.evidence.std(axis=0), 0.3)
    weights = np.concatenate(weights_of(cases))
    side, row = np.divmod(np.flatnonzero(weights), len(cases.is_right))
    network = MLPClassifier(WIDTHS, alpha=PENALTY, random_state=0)
    standard = (cases.evidence[row] - mean) / sd
    for size in np.geomspace(256, 8192, EPOCHS):  # growing batches settle the weights
        network.set_params(batch_size=int(size))
        network.partial_fit(standard, side == 0, weights[weights > 0], [False, True])
    layers = [x for pair in zip(network.coefs_, network.intercepts_, strict=True) for x in pair]
    layers[:2] = layers[0] / sd[:, None], layers[1] - (mean / sd) @ layers[0]
    right = judged(layers, cases.evidence[(cases.age == 0) & (cases.is_right == 1)])
    layers[-1] = layers[-1] - logit(np.quantile(right, RIGHT_FLAGGED))
    return layers


def report(cases: Cases, match: np.ndarray) -> list[tuple[str, str]]:
    is_low, is_native, score = match < LOW_MATCH, cases.age == 0, cases.is_right

    def flagged(rows: np.ndarray) -> str:
        return "; ".join(f"{is_low[rows & x].mean():.3f}" for x in (score < 0.5, score == 1))

    learners = ~is_native, ~is_native & (cases.age < 16)
    r = "; ".join(f"{np.corrcoef(match[x], score[x])[0, 1]:.3f}" for x in learners)
    return [
        ("Changed texts: wrong phones flagged; right ones", flagged(is_native)),
        ("Learners: wrong phones flagged; right ones", flagged(~is_native)),
        ("Learners: r; for children", r),
    ]


def scored_on_a_quarter(cases: Cases) -> list[tuple[str, str]]:
    """By a network that is fitted to the other languages and learners."""
    is_out = np.isin(cases.group, np.unique(cases.group)[np.arange(len(set(cases.group))) % 8 < 2])
    held_out, rest = (Cases(*(x[rows] for x in cases)) for rows in (is_out, ~is_out))
    return report(held_out, judged(fit(rest), held_out.evidence))


def main(folder: str, output: str) -> None:
    cases = cases_of(list(hear_held_out(Path(folder))), np.random.default_rng(0))
    print_table(("Held out", "Score"), scored_on_a_quarter(cases))
    layers = [x.astype(float).round(4).tolist() for x in fit(cases)]
    Path(output).write_text(json.dumps({"layers": layers}, separators=(",", ":")) + "\n", "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
