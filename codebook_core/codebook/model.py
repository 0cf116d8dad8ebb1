"""The model that a codebook stands in for, Maeda's or a user's own, and its allowed space."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from codebook_core.codebook.polynomials import design_matrix
from codebook_core.codebook.settings import (
    FEATURE_NAMES,
    MAX_DIMENSIONS,
    MAX_MAGNITUDE,
    BuildSettings,
    boundary_degrees,
)
from codebook_core.errors import InputError, OptionError
from codebook_core.kernels import blocks_to_rows, rows_to_blocks
from codebook_core.tract.geometry import block_clearance, checked_array
from codebook_core.tract.parameters import LIMIT, PARAMETERS
from codebook_core.tract.simulation import Simulation, in_chunks
from codebook_core.tract.speaker import REFERENCE

CROSSINGS = 2000  # places where the boundary is found by bisection
# Points are drawn this far out and clipped, so that the range's faces get their share: a
# polynomial is freest to swing there.
REACH = 1.15
DEEP = 0.06  # a point is well inside if it can move this far along any axis
STEEPNESS = 10.0  # of the clearance, for each half of the range

NARROWEST = 1e-4  # a range over its distance from 0, which leaves it about a thousand values


@dataclass(frozen=True)
class Space:
    """A model's parameters, their range, and the allowed region within that range."""

    parameters: tuple[str, ...]
    low: np.ndarray  # (dimensions,)
    high: np.ndarray
    is_maeda: bool = False  # his parameters and his acoustics, so that priors and speakers apply
    min_area: float | None = None  # cm², where Maeda's geometry bounds the allowed region
    boundary: np.ndarray | None = None  # a polynomial that stands in for a user's own region

    @property
    def dimensions(self) -> int:
        return len(self.parameters)

    @property
    def centre(self) -> np.ndarray:
        return (self.low + self.high) / 2

    @property
    def radius(self) -> np.ndarray:
        return (self.high - self.low) / 2

    @property
    def volume(self) -> float:
        return float(np.prod(self.high - self.low))

    @cached_property
    def unit(self) -> np.ndarray:
        """A usual movement of each parameter: one of Maeda's SDs, or a sixth of a user's range."""
        return np.ones(self.dimensions) if self.is_maeda else self.radius / LIMIT

    def index(self, name: str, argument: str) -> int:
        """A parameter's place. `argument` is the option to blame if there is no such name."""
        if name not in self.parameters:
            raise OptionError(
                f"`{argument}` names {name!r}, and the parameters are {', '.join(self.parameters)}"
            )
        return self.parameters.index(name)

    def by_name(self, values: tuple[tuple[str, float], ...], default: float = 0.0) -> np.ndarray:
        """(dimensions,), with `default` for each parameter that is not named."""
        return np.array([dict(values).get(name, default) for name in self.parameters], float)

    def checked(self, shapes: np.ndarray) -> np.ndarray:
        return checked_array("shapes", shapes, (None, self.dimensions), finite=False)

    def block_clearance(self, blocks: np.ndarray, margin: float = 1.0) -> np.ndarray:
        """(blocks, walls, LANES): above 1 on the allowed side of each wall.

        A margin above 1 moves the walls inward.
        """
        room = np.empty((len(blocks), 0, blocks.shape[2]), np.float32)
        if self.min_area is not None:
            room = block_clearance(blocks, margin * self.min_area)
        if self.boundary is not None:
            shapes = blocks.swapaxes(1, 2).reshape(-1, self.dimensions)
            degree = boundary_degrees(self.dimensions)[len(self.boundary)]
            points, polynomial = (shapes - self.centre) / self.radius, self.boundary
            own = in_chunks(lambda x: 1 + design_matrix(x, degree) @ polynomial, points) / margin
            room = np.concatenate([room, rows_to_blocks(own[:, None])], axis=1)
        return room

    def clearance(self, shapes: np.ndarray) -> np.ndarray:
        """(n, walls): `block_clearance` for plain rows of shapes."""
        return blocks_to_rows(self.block_clearance(rows_to_blocks(shapes)), len(shapes))

    def is_allowed(self, shapes: np.ndarray, margin: float = 1.0) -> np.ndarray:
        room = self.block_clearance(rows_to_blocks(shapes), margin)
        return (room > 1).all(axis=1).ravel()[: len(shapes)]

    def blank_uncovered(self, values: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        """Set to NaN the rows of shapes that are forbidden, or out of range."""
        low, high = (x.astype(shapes.dtype) for x in (self.low, self.high))
        inside = ((shapes >= low) & (shapes <= high)).all(axis=1)
        values[~(inside & self.is_allowed(shapes))] = np.nan
        return values


def fit_boundary(
    is_allowed: Callable[[np.ndarray], np.ndarray], points: np.ndarray
) -> np.ndarray | None:
    """Fit a polynomial that is positive in the allowed region, or give None if all is allowed.

    A file can hold this polynomial in place of a user's own rule. Where it cannot follow the
    boundary, it errs toward forbidding. Points are in the range's own coordinates, from -1 to 1.
    """
    allowed = is_allowed(_clipped(points))
    if allowed.all():
        return None
    dimensions = points.shape[1]
    inner, outer = _crossings(is_allowed, points[allowed], points[~allowed])
    points, outer = _clipped(np.vstack([points, inner, outer])), _clipped(outer)
    sides = np.concatenate([np.where(allowed, 1, -1), np.repeat([1, -1], CROSSINGS)])
    for degree in boundary_degrees(dimensions).values():  # a needlessly high one leaves specks
        signed = sides[:, None] * design_matrix(points, degree)
        coefficients = _separate(signed)
        if (signed @ coefficients > 0).all():
            break

    def height(at: np.ndarray) -> np.ndarray:
        return design_matrix(at, degree) @ coefficients

    axes = np.eye(dimensions)
    jacobian = [(height(outer + 1e-5 * axis) - height(outer)) / 1e-5 for axis in axes]
    slope = np.median(np.linalg.norm(jacobian, axis=0))
    # It must also stay high well inside the region, or the soft wall would be felt there.
    deep = np.min([height(_clipped(points + step)) for step in DEEP * np.vstack([axes, -axes])], 0)
    least = np.where((deep > 0) & (sides > 0), max(slope * DEEP / 2, 1), 1)
    coefficients = _separate(signed / least[:, None])
    coefficients[0] -= max(np.percentile(height(outer), 99), 0)  # shut out what is forbidden
    return coefficients * STEEPNESS / slope


def _crossings(
    is_allowed: Callable[[np.ndarray], np.ndarray], allowed: np.ndarray, forbidden: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of points close to the boundary: one just inside it, and one just outside."""
    rng = np.random.default_rng(0)
    inner, outer = rng.choice(allowed, CROSSINGS), rng.choice(forbidden, CROSSINGS)
    for _ in range(8):
        middle = (inner + outer) / 2
        inside = is_allowed(_clipped(middle))[:, None]
        inner, outer = np.where(inside, middle, inner), np.where(inside, outer, middle)
    return inner, outer


def _clipped(points: np.ndarray) -> np.ndarray:
    return points.clip(-0.9999, 0.9999)  # a model may have no value at the very end of its range


def _separate(signed: np.ndarray) -> np.ndarray:
    """Weights that take every row to 1 or more: Newton steps on the squared shortfall."""
    weights, ridge = np.zeros(signed.shape[1]), 1e-7
    shares = 0.5 ** np.arange(12)  # of a step: the one that lowers the loss most is taken
    for _ in range(40):
        heights = signed @ weights
        short = signed[heights < 1]
        gram = short.T @ short + ridge * np.eye(len(weights))
        step = np.linalg.solve(gram, short.sum(axis=0)) - weights
        losses = (np.maximum(1 - heights - shares[:, None] * (signed @ step), 0) ** 2).sum(axis=1)
        losses += ridge * ((weights + shares[:, None] * step) ** 2).sum(axis=1)
        weights = weights + shares[losses.argmin()] * step
        if np.abs(step).max() < 1e-6 * np.abs(weights).max():
            break
    return weights


class ForwardModel(Protocol):
    """A smooth map from shapes (n, parameters) to features. Yours needs only what is here.

    It may also have `feature_names`, and `is_allowed(shapes)`, which gives (n,) booleans. One
    with `min_area` and no `parameters` takes Maeda's parameters and his allowed region. The
    simulation and every codebook have `linearise(shapes)` too: the features, and their Jacobian
    (n, features, parameters).
    """

    @property
    def parameters(self) -> tuple[str, ...]: ...

    @property
    def low(self) -> Any:
        """One number for all the parameters, or one for each."""

    @property
    def high(self) -> Any: ...

    @property
    def features(self) -> str:
        """'formants' for F1-F3 in Hz, or any other name."""

    def predict(self, shapes: np.ndarray) -> np.ndarray:
        """Compute the features of each shape.

        Parameters
        ----------
        shapes : ndarray
            (n, parameters), between `low` and `high`.

        Returns
        -------
        ndarray
            (n, features), with NaN for a shape that is forbidden.
        """


@dataclass(frozen=True)
class CheckedModel:
    """A ForwardModel whose description has been validated, and whose answers are checked too."""

    source: Any
    space: Space
    features: str
    feature_names: tuple[str, ...]

    def predict(self, shapes: np.ndarray) -> np.ndarray:
        return _answers(self.source, shapes, len(self.feature_names))

    def is_allowed(self, shapes: np.ndarray) -> np.ndarray:
        allowed = self.space.is_allowed(shapes)
        if not self.space.is_maeda:
            allowed[allowed] = self._own_rule(shapes[allowed])
        return allowed

    def _own_rule(self, shapes: np.ndarray) -> np.ndarray:
        """A user's model allows a shape if its `is_allowed` does, and its features are finite."""
        allowed = _declared_allowed(self.source, shapes)
        allowed[allowed] = np.isfinite(self.predict(shapes[allowed])).all(axis=1)
        return allowed

    def random_shapes(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, float]:
        """`count` shapes uniform over the allowed region, and its share of the range."""
        space, kept, found, drawn = self.space, [], 0, 0
        batch = 100_000 if space.is_maeda else 10_000  # a user's model may be slow
        while found < count:
            shapes = rng.uniform(space.low, space.high, (batch, space.dimensions))
            kept.append(shapes[self.is_allowed(shapes)])
            found, drawn = found + len(kept[-1]), drawn + batch
            if found < drawn / 2000:
                raise InputError("almost no shape in the range is allowed")
        return np.concatenate(kept)[:count], found / drawn

    def simulate(
        self, count: int, seed: Any, jobs: int = 1
    ) -> tuple[np.ndarray, np.ndarray, float]:
        """Random allowed shapes and their features, both float32, and the allowed share."""
        shapes, share = self.random_shapes(count, np.random.default_rng(seed))
        shapes = shapes.astype(np.float32)
        values = in_chunks(self.predict, shapes, jobs).astype(np.float32)
        known = np.isfinite(values).all(axis=1)
        return shapes[known], values[known], share

    def codebook_fields(self, settings: BuildSettings) -> dict[str, Any]:
        """The fields that every kind of Codebook has.

        A user's model will be absent when the file is read, so it also leaves held-out shapes and
        a polynomial for its allowed region.
        """
        fields = {name: getattr(self, name) for name in ("space", "features", "feature_names")}
        fields["threshold"] = settings.reported_threshold
        if self.space.is_maeda:
            return fields
        shapes, values, share = self.simulate(settings.building.held_out_shapes, [settings.seed, 2])
        return fields | {
            "space": replace(self.space, boundary=self._boundary(shapes, settings)),
            "held_shapes": shapes,
            "held_values": values,
            "allowed_share": share,
        }

    def _boundary(self, allowed_shapes: np.ndarray, settings: BuildSettings) -> np.ndarray | None:
        centre, radius = self.space.centre, self.space.radius
        rng = np.random.default_rng([settings.seed, 3])
        points = rng.uniform(-REACH, REACH, (settings.building.held_out_shapes, len(centre)))
        # With a few that are known to be allowed, in case the region is small.
        points = np.vstack([points, (allowed_shapes[:100] - centre) / radius])
        points = points[self.space.is_allowed(centre + radius * points)]
        return fit_boundary(lambda x: self._own_rule(centre + radius * x), points)


def checked_model(model: ForwardModel | None, settings: BuildSettings) -> CheckedModel:
    """Validate a user's model or, with None, make Maeda's over the range in `settings`."""
    source: Any = model
    if model is None:
        source = Simulation(
            settings.features, REFERENCE, settings.low, settings.high, settings.min_area
        )
    if isinstance(source, type):
        raise OptionError(f"`model` must be an object, not a class: give {source.__name__}()")
    needed = ["low", "high", "features", "predict"]
    if not hasattr(source, "min_area"):
        needed.append("parameters")
    if missing := [name for name in needed if not hasattr(source, name)]:
        raise OptionError(f"`model` lacks {', '.join(missing)}")
    space, features = _space_of(source), source.features
    if not isinstance(features, str) or not features:
        raise OptionError(
            "`model`'s features must be one name, such as 'formants': list each in feature_names"
        )
    names = FEATURE_NAMES[features] if space.is_maeda else _feature_names(source, space)
    return CheckedModel(source, space, features, names)


def _feature_names(source: Any, space: Space) -> tuple[str, ...]:
    """The names of a user's features, checked against a trial run of the model."""
    features = source.features
    probes = np.random.default_rng(0).uniform(space.low, space.high, (4099, space.dimensions))
    probes = probes[space.is_allowed(probes) & _declared_allowed(source, probes)]
    values = _answers(source, probes, None)
    if not np.isfinite(values).all(axis=1).any():
        raise OptionError("`model` allows almost no shape in its range")
    count = values.shape[1]
    usual = FEATURE_NAMES.get(features, ())
    numbered = [f"{features}_{i + 1}" for i in range(count)] if count > 1 else [features]
    names = _names(source, "feature_names", usual if len(usual) == count else numbered)
    if len(names) != count or (features == "formants" and count != len(usual)):
        wanted = "F1-F3" if features == "formants" else ", ".join(names)
        raise OptionError(f"`model`'s predict gives {count} features, and it should give {wanted}")
    if shared := set(names) & set(space.parameters):
        raise OptionError(f"`model` has both a parameter and a feature called {min(shared)!r}")
    return names


def _space_of(source: Any) -> Space:
    names = _names(source, "parameters", PARAMETERS)
    if len(names) > MAX_DIMENSIONS:
        raise OptionError(f"`model` has more than the limit of {MAX_DIMENSIONS} parameters")
    try:
        low, high = (np.full(len(names), x, float) for x in (source.low, source.high))
    except (TypeError, ValueError):
        raise OptionError(
            f"`model`'s low and high must each be one number, or {len(names)}: one for a parameter"
        ) from None
    reach = np.maximum(np.abs(low), np.abs(high))
    if not ((low < high) & (reach < MAX_MAGNITUDE)).all():
        raise OptionError(
            f"`model`'s low must be below its high, and both within ±{MAX_MAGNITUDE:g}"
        )
    if (too_narrow := high - low < NARROWEST * reach).any():
        raise OptionError(
            f"`model`'s range of {names[too_narrow.argmax()]!r} is too narrow for single "
            "precision: measure it from its middle"
        )
    is_maeda = type(source) is Simulation and source.speaker == REFERENCE
    min_area = getattr(source, "min_area", None) if names == PARAMETERS else None
    return Space(names, low, high, is_maeda, float(min_area) if min_area else None)


def _names(source: Any, attribute: str, default: Any) -> tuple[str, ...]:
    names = getattr(source, attribute, default)
    names = tuple(names) if np.iterable(names) and not isinstance(names, str) else (names,)
    if not names or not all(isinstance(x, str) and x for x in names) or len({*names}) < len(names):
        raise OptionError(f"`model`'s {attribute} must be names, all different, not {names!r}")
    return tuple(map(str, names))


def _declared_allowed(source: Any, shapes: np.ndarray) -> np.ndarray:
    if not hasattr(source, "is_allowed") or not len(shapes):
        return np.ones(len(shapes), bool)
    allowed = np.array(source.is_allowed(shapes.astype(float)), bool)
    if allowed.shape != (len(shapes),):
        raise OptionError(
            f"`model`'s is_allowed must give one boolean for each shape, not {allowed.shape}"
        )
    return allowed


def _answers(source: Any, shapes: np.ndarray, count: int | None) -> np.ndarray:
    """(n, count) from the model's `predict`. With no count, any number of features will do."""
    if not len(shapes):
        return np.empty((0, count or 0))
    values = np.asarray(source.predict(shapes.astype(float)))  # a copy, which it may change
    if values.dtype.kind in "cSU":
        raise OptionError("`model`'s predict must give real numbers, not text or complex ones")
    values = (values[:, None] if values.ndim == 1 else values).astype(float)
    if values.ndim != 2 or values.shape != (len(shapes), count or values.shape[1] or 1):
        raise OptionError(
            f"`model`'s predict must give a row of features for each shape: it gave "
            f"{values.shape} for {len(shapes)} shapes"
        )
    if (np.isfinite(values) & (np.abs(values) >= MAX_MAGNITUDE)).any():
        raise OptionError(f"`model`'s predict gave a value over the limit of {MAX_MAGNITUDE:g}")
    return values
