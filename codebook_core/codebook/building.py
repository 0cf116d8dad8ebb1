"""Build a polynomial codebook by recursive subdivision (Potard and Laprie, section 4).

1. Examine each new cell: sample the model in it, fit polynomials, and run the acoustic test.
2. Finish the cells that pass, or are too small to split. One that cannot be fitted is rejected.
3. Split the open cells that would gain most, and go back to 1, until none or no budget is left.

`build_polynomial_codebook` is that loop, and `examine` is its first step. A cell's samples are in
its own coordinates, from -1 to 1.
"""

import heapq
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache, partial
from itertools import chain, product

import numpy as np
from scipy.linalg.lapack import dposv

from codebook_core.codebook.kinds import PolynomialCodebook
from codebook_core.codebook.model import CheckedModel, ForwardModel, checked_model
from codebook_core.codebook.polynomials import Rounded, design_matrix, round_polynomials
from codebook_core.codebook.settings import BuildSettings, Plan, count_monomials
from codebook_core.errors import InputError
from codebook_core.tract.scales import scale_of
from codebook_core.workers import Workers

MAX_EXAMINED = 200_000  # cells, most of which only trace the forbidden boundary
BATCHES = 32  # that each round's cells are shared among, for the workers

# Samples for each term of a polynomial: how many a clipped cell seeks, and the fewest it accepts.
WANTED_PER_TERM, LEAST_PER_TERM = 6, 3

CENTRE_RADIUS = 0.25  # how far from the centre the points round it lie
LARGEST_LATTICE = 10_000

# A mostly forbidden cell draws up to this many times the samples it wants, to find allowed ones.
SAMPLE_DRAWS = 32


@dataclass(frozen=True)
class Box:
    """A hypercuboid in the parameters' own units."""

    centre: np.ndarray
    radius: np.ndarray

    @property
    def volume(self) -> float:
        return float(np.prod(2 * self.radius))

    def shapes(self, samples: np.ndarray) -> np.ndarray:
        return self.centre + self.radius * samples

    def halves(self, axis: int) -> tuple["Box", "Box"]:
        shift = np.where(np.arange(len(self.radius)) == axis, self.radius / 2, 0)
        radius = self.radius - shift
        return Box(self.centre - shift, radius), Box(self.centre + shift, radius)


@dataclass(frozen=True)
class CellFit:
    """What examining a cell found."""

    fit: Rounded | None = None  # None if it cannot be kept
    worst_error: float = np.inf  # the acoustic test's value
    benefit: float = np.inf  # of splitting it: squared error times volume
    axis: int | None = None  # along which to split it; None if none of it is allowed


@dataclass(frozen=True)
class _Samples:
    points: np.ndarray  # (samples, dimensions), in the cell's own coordinates
    truth: np.ndarray  # (samples, features)
    design: np.ndarray  # (samples, monomials): the paper's W

    @cached_property
    def gram(self) -> np.ndarray:
        return self.design.T @ self.design


@dataclass
class _Node:
    box: Box
    outcome: CellFit = CellFit()
    child: int | None = None  # the first of two; None at a leaf
    axis: int = 0


def build_polynomial_codebook(
    settings: BuildSettings | None = None,
    model: ForwardModel | None = None,
    *,
    workers: Workers | None = None,
    progress: Callable[[float], None] = lambda share: None,
) -> PolynomialCodebook:
    """Divide a model's range into cells, and fit a polynomial for each feature in each cell.

    Parameters
    ----------
    settings : BuildSettings, optional
        The range, the degree, and when and how to split. By default, the shipped codebook's.
    model : ForwardModel, optional
        In place of Maeda's. Its range, features and allowed region replace the settings'.
    workers : Workers, optional
        Processes that examine cells side by side. They do not change the result.
    progress : Callable[[float], None]
        Is told the share of the volume that is finished, or of the budget that is spent.

    Returns
    -------
    PolynomialCodebook
    """
    settings, workers = settings or BuildSettings(), workers or Workers()
    checked = checked_model(model, settings)
    space = checked.space
    plan = Plan(settings, space.dimensions, len(checked.feature_names), space.volume)
    nodes, budget = [_Node(Box(space.centre, space.radius))], plan.budget or np.inf
    waiting: list[tuple[float, float, int]] = []  # a heap of the cells that are still open
    new, cells, volume_done = [0], 0, 0.0  # cells counts the leaves that have a fit
    while new:
        boxes, size = [nodes[index].box for index in new], max(1, len(new) // BATCHES)
        batches = [boxes[start : start + size] for start in range(0, len(boxes), size)]
        fits = chain(*workers.map(partial(_examine_batch, plan, checked), batches))
        for index, outcome in zip(new, fits, strict=True):
            node = nodes[index]
            node.outcome = outcome
            cells += outcome.fit is not None
            if _can_improve(node, plan):
                heapq.heappush(waiting, (-outcome.benefit, -node.box.volume, index))
            else:
                volume_done += node.box.volume
        progress(max(volume_done / plan.volume, cells / budget))
        _check_limits(plan, len(nodes), cells, [nodes[index] for *_, index in waiting])

        new, wave = [], _splits_at_once(plan, len(waiting))
        while waiting and len(new) < wave * plan.pieces:
            replaced = nodes[waiting[0][2]].outcome.fit is not None
            if cells - replaced + len(new) + plan.pieces > budget:
                break
            new += _split(nodes, heapq.heappop(waiting)[2], plan)
            cells -= replaced
    progress(1.0)
    return _to_codebook(_without_dead_branches(nodes), settings, checked)


def _splits_at_once(plan: Plan, open_cells: int) -> int:
    """How many cells to split in one round. The number of cores must not change the codebook."""
    if plan.budget:  # few, so that their halves can compete for the rest of it
        return max(1, min(open_cells // 6, 64))
    return max(1, 2048 // plan.pieces)


def _examine_batch(plan: Plan, model: CheckedModel, boxes: list[Box]) -> list[CellFit]:
    return [examine(plan, model, box) for box in boxes]


def _can_improve(node: _Node, plan: Plan) -> bool:
    outcome = node.outcome
    passes = outcome.fit is not None and outcome.worst_error < plan.settings.tested_threshold
    too_small = node.box.volume / plan.pieces < plan.smallest_volume
    return outcome.axis is not None and not passes and not too_small


def _split(nodes: list[_Node], index: int, plan: Plan) -> list[int]:
    """Give a node its children, and return the new leaves. A hypercube is cut on every axis."""
    outcome = nodes[index].outcome
    assert outcome.axis is not None
    leaves = [index]
    for axis in range(plan.dimensions) if plan.settings.split == "hypercube" else [outcome.axis]:
        first = len(nodes)
        for node in [nodes[leaf] for leaf in leaves]:
            node.axis, node.child, node.outcome = axis, len(nodes), CellFit()
            nodes += map(_Node, node.box.halves(axis))
        leaves = list(range(first, len(nodes)))
    return leaves


def _check_limits(plan: Plan, examined: int, cells: int, still_open: list[_Node]) -> None:
    """Refuse early if even a hopeful forecast of the final count of cells is over the limit."""
    fitted = [node for node in still_open if node.outcome.fit is not None]
    forecast = float(cells - len(fitted))
    if plan.budget is None and fitted:
        excess = (
            np.array([node.outcome.worst_error for node in fitted]) / plan.settings.tested_threshold
        )
        most = np.array([node.box.volume for node in fitted]) / plan.smallest_volume / 2
        # In theory the exponent is dimensions / (degree + 1), but few axes matter at a time.
        forecast += np.minimum(
            excess ** (min(3, plan.dimensions) / (plan.settings.degree + 1)), most
        ).sum()
    if forecast > plan.cell_limit or examined > MAX_EXAMINED:
        raise InputError(
            f"these options need more than the limit of {plan.cell_limit:,} cells kept or "
            f"{MAX_EXAMINED:,} examined: raise `threshold` or `min_volume`, or set `max_cells`"
        )


def _without_dead_branches(nodes: list[_Node]) -> list[_Node]:
    """The same tree, with each branch that only traced the forbidden space made one leaf."""
    alive = [node.outcome.fit is not None for node in nodes]
    for index, node in reversed(list(enumerate(nodes))):
        if node.child:
            alive[index] = alive[node.child] or alive[node.child + 1]
    order, pruned = [0], []
    for index in order:  # grows as it is walked
        node = nodes[index]
        pruned.append(replace(node, child=len(order) if node.child and alive[index] else None))
        if node.child and alive[index]:
            order += [node.child, node.child + 1]
    return pruned


def _to_codebook(
    nodes: list[_Node], settings: BuildSettings, model: CheckedModel
) -> PolynomialCodebook:
    kept = np.array([node.outcome.fit is not None for node in nodes])
    cells = [node for node, keep in zip(nodes, kept, strict=True) if keep]
    if not cells and settings.boundary == "clip":
        raise InputError("almost no shape in the range is allowed")
    if not cells:
        raise InputError(
            "no cell is clear of the forbidden space: lower `min_volume` or raise `max_cells`"
        )
    fits = [cell.outcome.fit for cell in cells if cell.outcome.fit]
    rounded = Rounded(np.array([fit.levels for fit in fits]), np.array([fit.steps for fit in fits]))
    return PolynomialCodebook(
        **model.codebook_fields(settings),
        degree=settings.degree,
        node_axis=np.array([node.axis for node in nodes], np.uint8),
        node_cut=np.array(
            [node.box.centre[node.axis] if node.child else np.inf for node in nodes], np.float32
        ),
        node_child=np.array([node.child or i for i, node in enumerate(nodes)], np.uint32),
        node_cell=np.where(kept, kept.cumsum() - 1, -1).astype(np.int32),
        centres=np.array([cell.box.centre for cell in cells], np.float32),
        radii=np.array([cell.box.radius for cell in cells], np.float32),
        coefficients=rounded.coefficients(settings.degree, model.space.dimensions),
        rounded=rounded,
        worst_error=np.array([cell.outcome.worst_error for cell in cells], np.float32),
    )


def examine(plan: Plan, model: CheckedModel, box: Box) -> CellFit:
    """Sample one cell, fit and round its polynomials, test them, and pick an axis to split."""
    settings = plan.settings
    longest = longest_side(box.radius / model.space.unit)
    if settings.boundary == "reject":
        if not model.is_allowed(box.shapes(corners_and_centre(plan.dimensions))).all():
            return CellFit(axis=longest)
        points = paper_samples(settings.degree, settings.seed, plan.dimensions)
        points, allowed_share = points[model.is_allowed(box.shapes(points))], 1.0
    else:
        points, allowed_share = _allowed_points(plan, model, box)
    samples = _simulate(plan, model, box, points)
    if not len(samples.points):
        return CellFit()

    exact = (_fit_by_svd if settings.boundary == "reject" else _fit_clipped)(plan, samples)
    fitted = samples.design @ exact
    mean_error = np.abs(fitted - samples.truth).mean(axis=0)
    added_error = mean_error * settings.building.rounding_share
    fit = round_polynomials(exact.T, added_error, settings.degree, plan.dimensions)
    as_stored = samples.design @ fit.coefficients(settings.degree, plan.dimensions).T
    worst = float(np.abs(_errors(as_stored, samples.truth, model.features)).max())

    errors = _errors(fitted, samples.truth, model.features) * settings.building.split_weights
    axis, saving = longest, float((errors**2).sum(axis=1).mean())  # at best, all of it is saved
    fails = worst >= settings.tested_threshold
    if fails and settings.split == "lookahead":
        axis, saving = look_ahead(samples.points, samples.design, samples.gram, errors)
    elif fails and settings.split == "perturbation":
        axis = _most_perturbed_axis(plan, model, box, samples)
    return CellFit(fit, worst, saving * allowed_share * box.volume, axis)


def _simulate(plan: Plan, model: CheckedModel, box: Box, points: np.ndarray) -> _Samples:
    """Run the model at the points, and keep those at which it has an answer."""
    truth = model.predict(box.shapes(points))
    known = np.isfinite(truth).all(axis=1)
    design = np.ascontiguousarray(design_matrix(points[known], plan.settings.degree))
    return _Samples(points[known], truth[known], design)


def _errors(fitted: np.ndarray, truth: np.ndarray, features: str) -> np.ndarray:
    return scale_of(features).forward(truth) - scale_of(features).forward(fitted)


def _allowed_points(plan: Plan, model: CheckedModel, box: Box) -> tuple[np.ndarray, float]:
    """Sample points in the cell's allowed part, and that part's share of the cell."""
    wanted = max(plan.settings.building.cell_samples, WANTED_PER_TERM * plan.monomials)
    pool = sobol(SAMPLE_DRAWS * wanted, plan.settings.seed, plan.dimensions)
    allowed = np.empty(0, bool)
    while allowed.sum() < wanted and len(allowed) < len(pool):
        more = pool[len(allowed) : 2 * len(allowed) or wanted]
        allowed = np.append(allowed, model.is_allowed(box.shapes(more)))
    return pool[np.flatnonzero(allowed)[:wanted]], float(allowed.mean())


def _fit_clipped(plan: Plan, samples: _Samples) -> np.ndarray:
    # A sliver with few samples gets a lower degree, so that it cannot swing wildly between them.
    sizes = (count_monomials(n, plan.dimensions) for n in range(plan.settings.degree, 0, -1))
    terms = next((size for size in sizes if LEAST_PER_TERM * size <= len(samples.points)), 1)
    gram, moments = samples.gram[:terms, :terms], (samples.design.T @ samples.truth)[:terms]
    coefficients = np.zeros((plan.monomials, plan.outputs))
    coefficients[:terms] = solve_normal_equations(gram, moments)
    return coefficients


def _fit_by_svd(plan: Plan, samples: _Samples) -> np.ndarray:
    """The paper's Equation 1. One SVD serves every cell that has all its samples."""
    inverse = _paper_inverse(plan)
    if inverse.shape[1] == len(samples.points):
        return inverse @ samples.truth
    return np.linalg.lstsq(samples.design, samples.truth)[0]


@lru_cache(4)
def _paper_inverse(plan: Plan) -> np.ndarray:
    degree, seed = plan.settings.degree, plan.settings.seed
    return np.linalg.pinv(design_matrix(paper_samples(degree, seed, plan.dimensions), degree))


def _most_perturbed_axis(plan: Plan, model: CheckedModel, box: Box, samples: _Samples) -> int:
    """The paper's split. A fit close round the centre stands in for Taylor's polynomial there."""
    near = CENTRE_RADIUS * sobol(4 * plan.monomials, plan.settings.seed, plan.dimensions)
    if not model.space.is_maeda:  # whose acoustics reach a little way past the allowed region
        near = near[model.is_allowed(box.shapes(near))]
    centre = _simulate(plan, model, box, near)
    taylor = samples.design @ np.linalg.lstsq(centre.design, centre.truth)[0]
    distances = np.abs(_errors(taylor, samples.truth, model.features)).max(axis=1)
    return largest_perturbation(samples.points * (box.radius / model.space.unit), distances)


@cache
def sobol(count: int, seed: int, dimensions: int) -> np.ndarray:
    from scipy.stats import qmc  # slow to import, and only building needs it

    points = qmc.Sobol(dimensions, rng=seed).random_base2((count - 1).bit_length())
    return 2 * points[:count] - 1


@cache
def corners_and_centre(dimensions: int) -> np.ndarray:
    """The points that the forbidden-space rule tests (section 4.1)."""
    return np.array([*product((-1.0, 1.0), repeat=dimensions), (0.0,) * dimensions])


@cache
def paper_samples(degree: int, seed: int, dimensions: int) -> np.ndarray:
    """The samples of section 3.2: a lattice of three levels, and points round the centre."""
    if 3**dimensions > LARGEST_LATTICE:
        return np.vstack([corners_and_centre(dimensions), sobol(LARGEST_LATTICE, seed, dimensions)])
    lattice = np.array(list(product((-1.0, 0.0, 1.0), repeat=dimensions)))
    round_centre = CENTRE_RADIUS * np.vstack([np.eye(dimensions), -np.eye(dimensions)])
    # Three levels cannot tell x from x³.
    count = max(1024, 2 * count_monomials(degree, dimensions))
    extra = [sobol(count, seed, dimensions)] if degree >= 3 else []
    return np.vstack([lattice, round_centre, *extra])


def longest_side(radius: np.ndarray) -> int:
    """The paper's basic scheme: the first of the longest sides."""
    return int(np.argmax(radius > radius.max() * (1 - 1e-9)))


def largest_perturbation(offsets: np.ndarray, taylor_error: np.ndarray) -> int:
    """Section 4.3: the axis of the largest s_i = mean of |x_i| / |X| * d(F(X), P(X)).

    offsets: (samples, dimensions) from the centre. taylor_error: (samples,), in Bark.
    """
    distance = np.linalg.norm(offsets, axis=1, keepdims=True)
    direction = np.abs(offsets) / np.maximum(distance, 1e-12)
    return int(np.argmax(taylor_error @ direction))


def solve_normal_equations(gram: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """Least squares, with just enough ridge for samples that fill a sliver of the cell."""
    ridged = np.array(gram, order="F")
    ridged.flat[:: len(gram) + 1] += 1e-9 * (gram[0, 0] + 1)
    return dposv(ridged, moments, overwrite_a=True)[1]


def look_ahead(
    samples: np.ndarray, design: np.ndarray, gram: np.ndarray, residuals: np.ndarray
) -> tuple[int, float]:
    """The axis whose two halves fit the cell's samples best, and the mean squared error saved.

    design: (samples, monomials). gram: its product with itself. residuals: (samples, features).
    """
    moments = design.T @ residuals

    def saving(axis: int) -> float:
        half = samples[:, axis] <= 0
        if 2 * half.sum() > len(half):
            half = ~half  # the smaller half is cheaper, and the other follows by subtraction
        part = design[half]
        part_gram, part_moments = part.T @ part, part.T @ residuals[half]
        halves = ((part_gram, part_moments), (gram - part_gram, moments - part_moments))
        return sum(float(np.vdot(solve_normal_equations(g, m), m)) for g, m in halves)

    savings = [saving(axis) for axis in range(samples.shape[1])]
    return int(np.argmax(savings)), max(savings) / len(samples)
