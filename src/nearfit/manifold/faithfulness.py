"""Judge a map from the data alone, for the automatic fits, `embed` and `compare`.

A map is faithful if one linear change of its axes gives every region of the data its own shape, no
region is drawn over another, and nothing is torn. The judge uses no graph that a method chose, so
a method cannot pass by leaving out the edges that it finds awkward. Nor does it use long paths,
which bend around holes.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nearfit.manifold.levels import CENTERS_A_REGION, Level
from nearfit.manifold.regions import grow_regions, region_spectrum
from nearfit.manifold.tears import find_tears
from nearfit.manifold.transport import nearest_orthogonal
from nearfit.neighbors.graph import Graph
from nearfit.neighbors.search import Search
from nearfit.neighbors.space import FeatureSpace
from nearfit.runtime.arrays import Flags, Floats, Ints

MOST_ERROR = 0.13
"""A map with a larger `Verdict.error` is not faithful, unless it shows a curve."""
_STRAIN_WEIGHT, _OVERLAP_WEIGHT, _TEAR_ERROR = 1.5, 3.0, 1.0

# The share of its distortion that counts against the map of a curve.
_BENDS = 0.35

_SAMPLE_SIZE, MOST_UNSAMPLED = 2500, 4000
_COARSE_SIZE, _LEAST_COARSE_SIZE = 500, 150
# An edge is broken if the map stretches it this many times more than it does a typical one.
_BROKEN = 5.0
# A crack narrower than this share of the map's radius does not change its shape.
_WIDE_TEAR = 0.4
_CLOSEST, _MOST_SHORT_CIRCUITS = 8, 0.01
_ALIGNING_ROUNDS = 8
# A map that must be stretched more unevenly than this is measured again once it has been.
_UNEVEN = 1.5
# Limits on `Level.thickness`. Over the first, extra dimensions are the likely cause of a failure.
# Over the second, regions have no tangent space with as few dimensions as the map.
_THICK, _SOLID = 0.3, 0.48
NOISY = 0.08
"""Data with more `Level.thickness` than this have noise that blurs a region."""


class Verdict(NamedTuple):
    """How well a map keeps the shape of the data."""

    distortion: float
    """The share of a region's spread that the map draws wrongly, averaged over regions."""
    overlap: float
    """The share of a row's neighbours in the map that come from another part of the data."""
    is_torn: bool
    thickness: float
    """The data's variance in the first direction that the map lacks, over that in its own."""
    n_clusters: int
    is_curve: bool

    @property
    def error(self) -> float:
        """One number to rank maps of the same data by. Zero is perfect."""
        error = self.distortion + _OVERLAP_WEIGHT * self.overlap
        # Data with more dimensions than the map must be torn or overlaid, and neither is worse.
        return error + _TEAR_ERROR if self.is_torn and self.thickness <= _SOLID else error

    @property
    def is_faithful(self) -> bool:
        if self.is_torn or self.n_clusters > 1:
            return False
        if self.is_curve:
            # No flat map keeps the bends of a curve that winds through many dimensions.
            return _BENDS * self.distortion + _OVERLAP_WEIGHT * self.overlap <= MOST_ERROR
        return self.error <= MOST_ERROR

    @property
    def finding(self) -> str:
        """The verdict in one sentence."""
        if self.is_faithful:
            return "The map is faithful: each part of the data keeps its shape and its neighbours."
        if self.n_clusters > 1:
            reason = (
                f"the data are {self.n_clusters} separate clusters, so the distances between them "
                "mean little, and t-SNE or UMAP draws clusters better"
            )
        elif self.thickness > _THICK:
            reason = (
                "the data have more dimensions than the map, so add axes, or use t-SNE or UMAP, "
                "which draws clusters better"
            )
        elif self.is_torn:
            reason = "it tears the data open, so that some neighbours are drawn far apart"
        elif _OVERLAP_WEIGHT * self.overlap > self.distortion / 2:
            reason = (
                "it draws different parts of the data over each other, as happens when a closed "
                "shape needs another axis, or when noise joins sheets that lie close"
            )
        else:
            reason = "it stretches some parts of the data much more than others"
        return f"The map is not faithful: {reason}."


class Judge:
    """Judges any number of maps with `dims` axes of one data set."""

    def __init__(self, search: Search, dims: int) -> None:
        self._dims = dims
        self.whole = Level(search, None, dims)
        is_large = len(search.space) > MOST_UNSAMPLED and search.space.is_complete
        self.usual = self.whole.sample(_SAMPLE_SIZE) if is_large else self.whole
        """A picture shows no finer detail than a few thousand rows do."""

    @cached_property
    def thickness(self) -> float:
        """That of the level of detail at which the data look thinnest."""
        if self.usual.thickness <= _THICK:
            return self.usual.thickness
        return min(level.thickness for level in self._levels())

    @property
    def is_flat(self) -> bool:
        """Whether the data have a tangent space as small as the map, at any level of detail."""
        return self.thickness <= _SOLID

    def judge(self, coordinates: Floats) -> Verdict:
        """The verdict on a map of all the nodes, at the level of detail where it looks best."""
        verdicts = []
        for level in self._levels():
            if level is self.usual or level.thickness <= _SOLID:
                verdicts.append(self._judge_at(level, level.take(coordinates)))
                if verdicts[-1].is_faithful:
                    break
        return min(verdicts, key=lambda verdict: (not verdict.is_faithful, verdict.error))

    def _levels(self) -> Iterator[Level]:
        yield self.usual
        if self.usual is not self.whole:
            # A finely wound sheet is a solid in a sample.
            yield self.whole
        search = self.usual.search
        # With no more dimensions than the map, data have no direction in which noise would show.
        may_be_noisy = self.usual.thickness > NOISY or self.usual.thickness == 0
        if (
            may_be_noisy
            and len(search.space) >= 3 * _LEAST_COARSE_SIZE
            and search.space.is_complete
        ):
            # Where noise is as wide as a region, a sparser sample has wider regions.
            yield self._coarse

    @cached_property
    def _coarse(self) -> Level:
        return self.whole.sample(min(_COARSE_SIZE, len(self.usual.search.space) // 3))

    def _judge_at(self, level: Level, points: Floats) -> Verdict:
        fit = _fit_regions(level, points)
        stretches = np.linalg.svd(fit.linear_map, compute_uv=False)
        if self.is_flat and stretches[0] > _UNEVEN * stretches[-1]:
            # An LLE squeezes the long axis of a sheet, which hides the edges that it breaks.
            points = points @ fit.linear_map
            fit = _fit_regions(level, points)
        return Verdict(
            distortion=fit.distortion,
            overlap=_overlap(points @ fit.linear_map, fit.surroundings, level.region_size),
            is_torn=_is_torn(level, points, fit.is_kept),
            thickness=self.thickness,
            n_clusters=self.usual.n_clusters,
            is_curve=self.usual.is_curve,
        )


class _RegionFit(NamedTuple):
    is_kept: Flags
    """Which entries of the level's table of neighbours the map does not break."""
    surroundings: Ints
    """Twice a region's nodes around each centre, found along the kept edges."""
    distortion: float
    linear_map: Floats


def _fit_regions(level: Level, points: Floats) -> _RegionFit:
    size, dims = level.region_size, points.shape[1]
    is_kept = _find_kept_edges(level, points)
    kept = Graph.from_table(*level.table, is_kept)
    surroundings = grow_regions(kept, level.centers, min(len(points), 2 * size))
    regions = surroundings[surroundings[:, size - 1] >= 0, :size][::CENTERS_A_REGION]
    if len(regions) == 0:
        return _RegionFit(is_kept, surroundings, 1.0, np.eye(dims))
    tangents = region_spectrum(level.search.space, regions).coordinates(dims)
    return _RegionFit(is_kept, surroundings, *_align(points[regions], tangents))


def _is_torn(level: Level, points: Floats, is_kept: Flags) -> bool:
    indices, distances = level.table

    def is_wide(tails: Ints, heads: Ints) -> Flags:
        widths = np.linalg.norm(points[tails] - points[heads], axis=1)
        return widths > _WIDE_TEAR * np.sqrt(points.var(axis=0).sum())

    # Short circuits are rare among a node's closest few, however the regions around them lie.
    closest = slice(_n_closest(level))
    tails, ranks = np.nonzero(~is_kept[:, closest] & np.isfinite(distances[:, closest]))
    if (
        is_wide(tails, indices[tails, ranks]).sum()
        > _MOST_SHORT_CIRCUITS * indices[:, closest].size
    ):
        return True
    tears = find_tears(level.search.space, indices, distances, is_kept, is_curve=level.is_curve)
    return bool(is_wide(tears.tails, tears.heads).any())


def _n_closest(level: Level) -> int:
    return min(_CLOSEST, max(1, level.region_size // 2))


def _find_kept_edges(level: Level, points: Floats) -> Flags:
    indices, distances = level.table
    squared = np.zeros(indices.shape)
    for axis in points.T:
        squared += (axis[indices] - axis[:, None]) ** 2
    is_known = np.isfinite(distances)
    known = np.where(is_known, distances, 0.0)
    # Any map jitters a little, so short edges are held to the size of the neighbourhood.
    lengths = np.maximum(known, known[:, : _n_closest(level)].max(axis=1, keepdims=True))
    stretches = np.sqrt(squared) / np.maximum(lengths, 1e-300)
    return is_known & (stretches <= _BROKEN * np.median(stretches[is_known]))


def _align(drawn: Floats, tangents: Floats) -> tuple[float, Floats]:
    """The distortion of the regions, and the linear map of all the axes that makes it least.

    Each region may also shift and turn by itself, so this alternates two Procrustes problems.
    """
    sizes = np.maximum(np.linalg.norm(tangents, axis=(1, 2), keepdims=True), 1e-300)
    drawn, tangents = (drawn - drawn.mean(axis=1, keepdims=True)) / sizes, tangents / sizes
    # A few regions that are drawn far too large must not decide the map for the rest.
    spreads = (drawn**2).sum(axis=(1, 2), keepdims=True)
    weights = 1 / np.maximum(spreads / max(np.median(spreads), 1e-300), 1)
    products = drawn.mT @ tangents
    inverse = np.linalg.pinv((weights * drawn.mT @ drawn).sum(axis=0), hermitian=True)
    values, vectors = np.linalg.eigh(inverse)
    linear_map = vectors * np.sqrt(np.maximum(values, 0))
    for _ in range(_ALIGNING_ROUNDS):
        turns = nearest_orthogonal(products.mT @ linear_map)
        linear_map = inverse @ (weights * products @ turns).sum(axis=0)
    errors = ((drawn @ linear_map - tangents @ turns) ** 2).sum(axis=(1, 2))
    # What a linear map of the region's own would leave is jitter, which averages out. The rest is
    # strain, which adds up across the map and bends it.
    own_maps = np.linalg.pinv(drawn.mT @ drawn, hermitian=True) @ products
    jitters = ((drawn @ own_maps - tangents) ** 2).sum(axis=(1, 2))
    errors = jitters + _STRAIN_WEIGHT * np.maximum(errors - jitters, 0)
    return float(np.minimum(errors, 1).mean()), linear_map


def _overlap(points: Floats, surroundings: Ints, size: int) -> float:
    """The share of each centre's few nearest in the map that are not among its surroundings."""
    points, k = np.ascontiguousarray(points), max(1, size // 8)
    nearest = FeatureSpace(points).nearest(points[surroundings[:, 0]], k + 1)[0]
    is_stranger = ~(nearest[:, :, None] == surroundings[:, None]).any(axis=2)
    return float(is_stranger.sum(axis=1).mean() / k)
