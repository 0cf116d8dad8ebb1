"""Train a readout on the teacher's answers. The same examples and seed give the same one."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice

import numpy as np
from threadpoolctl import threadpool_limits

from codebook_core.ear.network import REACH, Batch, Layers, entropy_gradients, posteriors
from codebook_core.ear.readout import sharpened, smoothed
from codebook_core.ear.settings import ANSWERS, CONTEXTS, PHONE_CLASSES, TeachingConstants
from codebook_core.errors import InputError, report_progress
from codebook_core.tract.parameters import FLESH_COORDINATES

# A batch has so many parts, each of which one thread can take, of so many runs of states.
BATCH_PARTS, PART_RUNS, RUN_STATES = 2, 16, 40
LEAST_STEPS = 200
WARM_UP = 50  # steps over which the learning rate rises. It then falls evenly to 0
REGRESSED_STATES = 500_000  # the most that the linear readout needs
STATE_UNIT = 1 / 8  # of a standardised state, as it is kept in a byte
# Posteriors are divided by this power of each phone's frequency, which differs between languages.
FREQUENCY_EXPONENT = 0.5
# The states show backness, from which the lips follow in all vowels but these.
AGAINST_BACKNESS = "yøɨɯ"
LARGEST_OFFSET = 4.2  # SDs: as far as the teacher's lips go from i to u
PHONE_RIDGE = 20.0  # states that a phone needs for half of its own offset of the lips
FLESH, SIZE = slice(len(FLESH_COORDINATES)), slice(len(FLESH_COORDINATES), None)
LIPS = slice(FLESH_COORDINATES.index("upper_lip_x"), FLESH_COORDINATES.index("jaw_x"))
NO_PHONES = np.empty((0, 0))
f32 = np.float32


@dataclass(frozen=True)
class TrainingExample:
    """One phrase, or a part of one. A NaN is an unknown target."""

    packed: np.ndarray  # (n, features): its states, from `pack`
    linear: np.ndarray  # (n, LINEAR_ANSWERS): flesh in SDs from the mean, and the log of the size
    answers: np.ndarray  # (n, ANSWERS but the confidence), 0 to 1
    phones: np.ndarray  # (n,): each one's class, or a negative number

    def __len__(self) -> int:
        return len(self.packed)

    def take(self, rows: slice) -> "TrainingExample":
        return TrainingExample(*(x[rows].copy() for x in vars(self).values()))


def pack(states: np.ndarray) -> np.ndarray:
    """Quantise states to one byte each, so that hours of them fit in memory."""
    return np.rint(states / STATE_UNIT).clip(-127, 127).astype(np.int8)


def unpack(packed: np.ndarray) -> np.ndarray:
    return packed * f32(STATE_UNIT)


def train(
    examples: Sequence[TrainingExample], constants: TeachingConstants, seed: int, jobs: int = 1
) -> Layers:
    """Train the linear readout and the network.

    Parameters
    ----------
    examples : Sequence[TrainingExample]
    constants : TeachingConstants
    seed : int
    jobs : int
        Threads. They do not change the result.

    Returns
    -------
    Layers
        The network's matrices and biases, and then the linear readout's.
    """
    with threadpool_limits(1):  # more would change the rounding
        # 1. Flesh and size, from the states.
        parts = (regress(_sample(examples, x), constants.shape_ridge, x) for x in (FLESH, SIZE))
        matrix, bias = (np.concatenate(x, axis=-1) for x in zip(*parts, strict=True))

        # 2. The network. Its confidence is a half where the flesh's error is as large as usual.
        squares = [(_flesh_errors(x, matrix, bias) ** 2).sum(axis=1) for x in examples]
        usual = np.nanmedian(np.concatenate(squares))
        confidences = [1 / (1 + x / usual) for x in squares]
        network = _train_network(examples, confidences, constants, seed, jobs)
        network[-1][len(ANSWERS) :] -= FREQUENCY_EXPONENT * np.log(_frequencies(examples))

        # 3. What the lips still lack where rounding goes against backness.
        offsets = _lip_offsets(_sample(examples, LIPS), network, matrix, bias)
    layers = [*network, np.vstack([matrix, offsets]), bias]
    return [x.astype(np.float16).astype(f32) for x in layers]  # as its file holds them


def _sample(examples: Sequence[TrainingExample], columns: slice) -> list[TrainingExample]:
    """An even sample of the examples that have targets in these columns."""
    known = [x for x in examples if np.isfinite(x.linear[:, columns]).all(axis=1).any()]
    if not known:
        raise InputError(
            "no recording has labelled speech that could be used, so there is nothing to teach from"
        )
    return known[:: -(-sum(map(len, known)) // REGRESSED_STATES)]


def regress(
    examples: Sequence[TrainingExample], ridge: float, columns: slice
) -> tuple[np.ndarray, np.ndarray]:
    """A matrix and a bias from states to these columns, by ridge regression."""
    width = examples[0].packed.shape[1]
    pairs = ((smoothed(unpack(x.packed), NO_PHONES), x.linear[:, columns]) for x in examples)
    moments = _moments(np.column_stack([*pair, np.ones(len(pair[0]), f32)]) for pair in pairs)
    mean = moments[-1, :-1] / moments[-1, -1]
    covariance = moments[:-1, :-1] / moments[-1, -1] - np.outer(mean, mean)
    of_states, with_flesh = covariance[:width, :width], covariance[:width, width:]
    penalty = ridge * of_states.diagonal().mean() * np.eye(width)
    matrix = np.linalg.solve(of_states + penalty, with_flesh)
    # A regression shrinks movement, so it is given the teacher's variance back.
    variance = (matrix * (of_states @ matrix)).sum(axis=0)
    matrix *= np.sqrt(covariance.diagonal()[width:].clip(0) / (variance + 1e-12))
    return matrix.astype(f32), (mean[width:] - mean[:width] @ matrix).astype(f32)


def _moments(parts: Iterable[np.ndarray]) -> np.ndarray:
    """The sums of the products of each two columns, over all the rows that have no NaN."""
    known = (x[np.isfinite(x).all(axis=1)] for x in parts)
    blocks = iter(lambda: list(islice(known, 32)), [])  # one product of many rows is quicker
    return np.asarray(sum((x.T @ x).astype(float) for x in map(np.vstack, blocks)))


def _flesh_errors(example: TrainingExample, matrix: np.ndarray, bias: np.ndarray) -> np.ndarray:
    found = smoothed(unpack(example.packed) @ matrix, NO_PHONES) + bias
    return (example.linear - found)[:, FLESH]


def _lip_offsets(
    examples: Sequence[TrainingExample], network: Layers, matrix: np.ndarray, bias: np.ndarray
) -> np.ndarray:
    """(classes, LINEAR_ANSWERS): what each posterior adds to the lips of AGAINST_BACKNESS.

    Least squares would shrink an offset as far as its vowel is often missed.
    """
    vowels = [PHONE_CLASSES.index(x) for x in AGAINST_BACKNESS]

    def rows(example: TrainingExample) -> np.ndarray:
        phones = posteriors(network, unpack(example.packed))[1]
        errors = _flesh_errors(example, matrix, bias)[:, LIPS]
        heard = smoothed(sharpened(phones[:, vowels]), phones)
        return np.hstack([example.phones[:, None] == vowels, heard, errors])

    count, offsets = len(vowels), np.zeros((len(PHONE_CLASSES), matrix.shape[1]))
    heard, errors = np.hsplit(_moments(map(rows, examples))[:count, count:], [count])
    offsets[vowels, LIPS] = np.linalg.solve(heard + PHONE_RIDGE * np.eye(count), errors)
    return offsets.clip(-LARGEST_OFFSET, LARGEST_OFFSET)


def _frequencies(examples: Sequence[TrainingExample]) -> np.ndarray:
    """Each class's frequency over the commonest phone's, at least 0.01. A pause's is 1."""
    phones = np.concatenate([x.phones for x in examples])
    counts = np.bincount(phones[phones >= 0], minlength=len(PHONE_CLASSES))
    return np.append(1, counts[1:] / max(counts[1:].max(), 1)).clip(0.01)


def _train_network(
    examples: Sequence[TrainingExample],
    confidences: list[np.ndarray],
    constants: TeachingConstants,
    seed: int,
    jobs: int,
) -> Layers:
    """Minimise the network's cross-entropy by AdamW."""
    rng, *own_rngs = np.random.default_rng(seed).spawn(1 + BATCH_PARTS)
    sample = np.vstack([x.packed[::8] for x in examples[:: -(-len(examples) // 2000)]]).astype(f32)
    mean, sd = sample.mean(axis=0), sample.std(axis=0) + f32(0.05 / STATE_UNIT)
    network, kept = _initial_layers(examples, constants, rng), 1 - constants.dropout

    def gradients_of(rng: np.random.Generator) -> Iterator[Layers]:
        def drop(x: np.ndarray) -> np.ndarray:
            x *= (rng.integers(0, 256, x.shape, np.uint8) < 256 * kept) * f32(1 / kept)
            return x

        for batch in _batches(examples, confidences, rng):
            states = batch.states - mean
            states /= sd
            yield entropy_gradients(network, batch._replace(states=states), drop, kept)

    parts = list(map(gradients_of, own_rngs))
    # Running means of the gradients, and of their squares.
    moments = [[np.zeros_like(x) for x in network] for _ in range(2)]
    seen = constants.epochs * sum(map(len, examples))
    steps = max(round(seen / (BATCH_PARTS * PART_RUNS * RUN_STATES)), LEAST_STEPS)
    with ThreadPoolExecutor(min(jobs, BATCH_PARTS)) as threads:
        for step in range(1, steps + 1):
            gradients = (sum(x) for x in zip(*threads.map(next, parts), strict=True))
            rate = constants.learning_rate * min(step / WARM_UP, 1) * (1 - step / (steps + 1))
            for layer, gradient, first, second in zip(network, gradients, *moments, strict=True):
                first += 0.1 * (gradient - first)
                second += 0.01 * (gradient**2 - second)
                layer *= 1 - rate * constants.weight_decay * (layer.ndim > 1)
                layer -= rate * first / (np.sqrt(second / (1 - 0.99**step)) + 1e-8)
            report_progress("teaching", step / steps)
    # The scaling is folded into the first layer, so that the file needs nothing else.
    network[1] = network[1] - (mean / sd) @ network[0]
    network[0] = network[0] / (f32(STATE_UNIT) * sd[:, None])
    return network


def _batches(
    examples: Sequence[TrainingExample], confidences: list[np.ndarray], rng: np.random.Generator
) -> Iterator[Batch]:
    """Yield batches of random runs for ever. A run is padded with its example's edge states."""
    ends = np.cumsum(list(map(len, examples)))
    while True:
        runs = []
        for middle in rng.integers(ends[-1], size=PART_RUNS):
            example = examples[number := ends.searchsorted(middle, "right")]
            start = middle - ends[number] + len(example) - RUN_STATES // 2
            start = max(min(start, len(example) - RUN_STATES), 0)
            rows = np.arange(start - REACH, start + RUN_STATES + REACH).clip(0, len(example) - 1)
            own = rows[REACH:-REACH]
            answers = np.column_stack([confidences[number][own], example.answers[own]])
            phones = example.phones[own]
            answers[len(example) :], phones[len(example) :] = np.nan, -1
            runs.append((example.packed[rows], answers, phones))
        yield Batch(*map(np.stack, zip(*runs, strict=True)))


def _initial_layers(
    examples: Sequence[TrainingExample], constants: TeachingConstants, rng: np.random.Generator
) -> Layers:
    narrow, hidden = constants.readout_widths
    widths = (examples[0].packed.shape[1], narrow, hidden, hidden, len(ANSWERS + PHONE_CLASSES))
    layers: Layers = []
    for offsets, inputs, outputs in zip(CONTEXTS[4], widths, widths[1:], strict=False):
        shape = len(offsets) * inputs, outputs
        layers += [rng.normal(0, shape[0] ** -0.5, shape).astype(f32), np.zeros(outputs, f32)]
    # At first, it gives each gesture its usual share.
    answers = np.vstack([x.answers for x in examples[:: -(-len(examples) // 2000)]]).astype(f32)
    usual = np.nansum(answers, axis=0) / np.maximum(np.isfinite(answers).sum(axis=0), 1)
    shares = usual.clip(1e-4, 1 - 1e-4)
    layers[-2] /= 10
    layers[-1][1 : len(ANSWERS)] = np.log(shares / (1 - shares))
    return layers
