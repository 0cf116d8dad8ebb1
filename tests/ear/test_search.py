"""The search through a text's slots, on posteriors that are made up so that the answer is known."""

from itertools import combinations_with_replacement, pairwise

import numpy as np
import pytest
from ipapy import UNICODE_TO_IPA

from codebook_core.ear.alignment import align
from codebook_core.ear.phone_classes import PAUSE, classes_of
from codebook_core.ear.placing import Sound
from codebook_core.ear.search import SHORTEST, Chain, fill
from codebook_core.ear.settings import PHONE_CLASSES
from codebook_core.speech.phones import parse_phone
from codebook_core.speech.text import pronounce


def cost_of(edges, chain, costs):
    """By the definition: a run of empty slots between two gaps may be paid for as whole words."""
    totals = [0.0]
    for n, (start, stop) in enumerate(pairwise(edges)):
        filled = (chain.entries[chain.kind[n]] + costs[start:stop].sum(axis=0)).min()
        own = chain.empty[n] if start == stop else filled if stop - start >= SHORTEST else np.inf
        ways = [totals[-1] + own]
        if n + 1 < len(chain.kind) and chain.is_between_words[n + 1]:
            ways += [
                totals[first] + chain.unsaid_words + chain.unsaid[first : n + 1].sum()
                for first in range(n + 1)
                if chain.is_between_words[first] and edges[first] == stop
            ]
        totals.append(min(ways))
    return totals[-1]


def test_the_filling_is_the_cheapest_of_all(rng):
    frames, slots, sounds = 10, 5, 4
    every = [(0, *x, frames) for x in combinations_with_replacement(range(frames + 1), slots - 1)]
    everywhere = np.zeros(frames, int), np.full(frames, slots)
    for _ in range(20):
        costs = 3 * rng.random((frames, sounds), np.float32)
        entries = np.where(rng.random((3, sounds)) < 0.3, np.inf, 2 * rng.random((3, sounds)))
        entries[:, 1] = 1
        kind, between = rng.integers(3, size=slots), rng.random(slots) < 0.6
        chain = Chain(
            entries.astype("f4"), kind, 4 * rng.random(slots), between, rng.random(slots) / 4, 1.0
        )
        best = min(cost_of(x, chain, costs) for x in every)
        assert cost_of(fill(chain, costs, *everywhere).edges, chain, costs) == pytest.approx(
            best, abs=1e-4
        )


def test_every_letter_has_a_class():
    letters = [x for x, sign in UNICODE_TO_IPA.items() if len(x) == 1 and sign.is_letter]
    assert all(min(classes_of(parse_phone(x))) > PAUSE for x in letters)


def aligned(text, said, frames=8):
    """`said` has a letter for each sound of so many frames, and _ for as much silence."""
    classes = np.repeat([PHONE_CLASSES.index(x.strip("_")) for x in said], frames)
    posteriors = 0.9 * np.eye(len(PHONE_CLASSES))[classes] + 0.1 / len(PHONE_CLASSES) / 4
    return align(pronounce(f"/{text}/", None), Sound.of(posteriors), np.arange(len(classes)) / 100)


def pairs(found):
    every = zip(found.phones.labels, found.heard, found.match, strict=True)
    return " ".join(x if match >= 0.5 else f"{x}>{y}" for x, y, match in every if x or y)


@pytest.mark.parametrize(
    ("text", "said", "expected"),
    [
        ("ɹɛd", "__ɹɛd__", "ɹ ɛ d"),
        ("ɹɛd", "__wɛd__", "ɹ>w ɛ d"),
        ("mit", "__mii__", "m i t>∅"),
        ("stu", "__su__", "s t>∅ u"),
        ("su", "__stu__", "s >t u"),
        ("spik", "__ɛspik__", ">ɛ s p i k"),
        ("ɹu", "__ɹyyyyyyyyyy__", "ɹ u>y"),
        ("tʃip", "__mip__", "tʃ>m i p"),
        ("kæt ɪz ðæt", "_kæt____", "k æ t ɪ>∅ z>∅ ð>∅ æ>∅ t>∅"),
    ],
)
def test_each_phone_is_said_replaced_or_left_out_and_others_come_between(text, said, expected):
    assert pairs(aligned(text, said)) == expected


def test_a_phone_that_was_left_out_takes_one_frame_of_the_pause():
    found = aligned("mit sɔ", "_mi__")
    lengths = np.rint(100 * (found.phones.ends - found.phones.starts))
    assert lengths[found.phones.labels != ""].tolist() == [8, 8, 1, 1, 1]


def test_with_no_pause_each_phone_still_has_a_frame_or_else_the_text_is_too_long():
    found = aligned("mi sɔltʃ pæn", "mi")
    assert found.phones.labels.tolist() == ["m", "i", "s", "ɔ", "l", "tʃ", "p", "æ", "n"]
    assert aligned("mi sɔltʃ pæn", "mi", frames=4) is None


def random_words(rng, count):
    syllables = (rng.choice([*"pbkmnfszl"], (count, 2)), rng.choice([*"ieaou"], (count, 2)))
    return [a + b + c + d for (a, c), (b, d) in zip(*syllables, strict=True)]


def test_a_long_text_keeps_its_place_through_unwritten_and_unsaid_passages(rng):
    first, unwritten, second, unsaid, third = (random_words(rng, x) for x in (150, 200, 80, 15, 80))
    said = "_" + "".join(first + unwritten + second + third) + "__"
    found = aligned(" ".join(first + second + unsaid + third), said)
    starts = np.delete(found.words.starts[found.words.labels != ""], np.s_[230:245])
    errors = np.abs(starts - (0.075 + 0.32 * np.r_[:150, 350:510]))
    # The 60 frames that the unsaid words keep are taken from those beside them.
    assert np.mean(errors < 0.02) > 0.93 and errors.max() < 1


def test_another_sentence_is_other_speech_and_a_poor_reading_is_not(rng):
    words, others = random_words(rng, 8), random_words(rng, 8)
    assert aligned(" ".join(words), "_" + "".join(others) + "_") is None
    poor = "".join(
        rng.choice([*"tdʃæɪʊ"]) if n % 3 == 0 else x for n, x in enumerate("".join(words))
    )
    assert aligned(" ".join(words), f"_{poor}_")
