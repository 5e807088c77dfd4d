"""Find near copies, such as the frames of a video, which must stay on one side of a split.

No distance marks them in all data. What marks them is a gap: the rows of a group are linked by
steps that are much shorter than the step to any other row. So the groups are read from each class's
single-linkage tree. Rows that merely lie densely, like the views of a turning object, have no such
gap.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import linkage
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import squareform

from nearfit.recognition.encoding import ColumnRanges, Encoding
from nearfit.recognition.folds import members_by_class
from nearfit.runtime.arrays import Floats, Ints, Rows, evenly_spaced
from nearfit.runtime.products import squared_norms
from nearfit.runtime.threads import map_blocks

FEWEST_WIDE_COLUMNS = 32
# A cluster with more of its class than this is the class itself, beside some outliers.
_LARGEST_SHARE = 0.7
_WIDE_ROWS_PER_TREE, _NARROW_ROWS_PER_TREE = 1500, 300
_OVERLAP = 0.05
_ROWS_PER_AXIS = 32
_MOST_RIVALS = 1000


class _Ratios(NamedTuple):
    """How many times longer than a group's links the gaps around it must be."""

    own_class: float
    rivals: float


# Among few columns, close rows and tight clusters are common without any copying.
_NARROW, _WIDE = _Ratios(100.0, 100.0), _Ratios(3.0, 4.0)
# Among many columns, smaller gaps are believed if they group most of the rows.
_PERVASIVE = _Ratios(own_class=1.3, rivals=2.0)


class _Cluster(NamedTuple):
    """Rows of one class that might be near copies."""

    members: Ints
    longest_link: float
    gap: float
    """The distance to the nearest other row of the class."""
    rival_gap: float = np.inf
    """The distance to the nearest row of another class."""

    def is_isolated(self, ratios: _Ratios) -> bool:
        link = self.longest_link
        return self.gap > ratios.own_class * link and self.rival_gap > ratios.rivals * link


def near_copy_groups(rows: Rows, labels: Ints, ranges: ColumnRanges) -> Ints:
    """For each of some distinct rows, the first row of its group. Most are groups of their own."""
    is_wide = len(ranges.varying) >= FEWEST_WIDE_COLUMNS
    ratios = _PERVASIVE if is_wide else _NARROW
    # One column in a huge unit would show gaps that the rows as a whole do not have.
    encoding = Encoding.fit("plain" if ranges.look_like_intensities else "capped", rows, ranges)
    rivals, class_sizes = evenly_spaced(len(labels), _MOST_RIVALS), np.bincount(labels)
    rival_rows = encoding.apply(rows[rivals])

    def find_clusters(part: Ints) -> list[_Cluster]:
        label = labels[part[0]]
        clusters = [
            cluster._replace(members=part[cluster.members])
            for cluster in _isolated_clusters(encoding.apply(rows[part]), ratios.own_class)
            if len(cluster.members) <= _LARGEST_SHARE * class_sizes[label]
        ]
        if not clusters:
            return []
        # Pictures of a person in one light are a cluster too, but others in that light are near.
        firsts = encoding.apply(rows[[cluster.members[0] for cluster in clusters]])
        squared = _squared_distances(firsts, rival_rows)[:, labels[rivals] != label]
        gaps = np.sqrt(np.maximum(squared.min(axis=1, initial=np.inf), 0))
        return [own._replace(rival_gap=gap) for own, gap in zip(clusters, gaps, strict=True)]

    parts = _small_parts(rows, labels, _WIDE_ROWS_PER_TREE if is_wide else _NARROW_ROWS_PER_TREE)
    found = map_blocks(find_clusters, parts, "Finding near copies")
    clusters = [cluster for own in found for cluster in own]
    groups = _join(clusters, ratios, len(labels))
    if is_wide and np.mean(np.bincount(groups)[groups] > 1) <= 0.5:
        return _join(clusters, _WIDE, len(labels))
    return groups


def _join(clusters: list[_Cluster], ratios: _Ratios, n_rows: int) -> Ints:
    """The first row of each row's group. Isolated clusters that overlap make one group."""
    chosen = [own.members for own in clusters if own.is_isolated(ratios)]
    if not chosen:
        return np.arange(n_rows)
    members = np.concatenate(chosen)
    leaders = np.repeat([own[0] for own in chosen], [len(own) for own in chosen])
    links = sparse.csr_matrix((np.ones(len(members)), (members, leaders)), (n_rows, n_rows))
    components = connected_components(links, directed=False)[1]
    return np.unique(components, return_index=True)[1][components]


def _small_parts(rows: Rows, labels: Ints, most_rows: int) -> list[Ints]:
    """The classes. A tree takes quadratic time, so a large one is halved across a long axis."""

    def halve(part: Ints) -> list[Ints]:
        if len(part) <= most_rows:
            return [part]
        few = rows[part[evenly_spaced(len(part), _ROWS_PER_AXIS)]]
        distances = _squared_distances(few, few)
        ends = np.unravel_index(distances.argmax(), distances.shape)
        axis = few[list(ends)].T @ np.array([1.0, -1.0])
        ranked = part[np.argsort(rows[part] @ axis, kind="stable")]
        # The halves overlap, so that a group on the cut is whole in one of them, or links the two.
        size = round((0.5 + _OVERLAP) * len(part))
        return [ranked[:size], ranked[-size:]]

    parts = members_by_class(labels, labels.max() + 1)
    while max(map(len, parts)) > most_rows:
        parts = [half for halves in map_blocks(halve, parts, "Sorting") for half in halves]
    return [part for part in parts if len(part) > 2]


def _squared_distances(rows: Rows, others: Rows) -> Floats:
    if sparse.issparse(rows):
        norms, other_norms = (rows * rows).sum(axis=1), (others * others).sum(axis=1)
        return norms[:, None] + other_norms - 2 * (rows @ others.T).toarray()
    center = rows.mean(axis=0)
    centered = rows - center
    # The product of an array with itself takes half the time.
    others = centered if others is rows else others - center
    squared = centered @ others.T
    squared *= -2
    squared += squared_norms(centered)[:, None]
    squared += squared_norms(others)
    return squared


def _isolated_clusters(rows: Rows, ratio: float) -> list[_Cluster]:
    """The clusters that join the rest at over `ratio` times their own longest link."""
    n_rows, squared = rows.shape[0], squareform(_squared_distances(rows, rows), checks=False)
    # Shorter distances than this are lost to rounding, and must not show gaps among themselves.
    tree = linkage(np.sqrt(np.maximum(squared, 1e-13 * abs(squared.max()))), "single")
    children, heights = tree[:, :2].astype(int), tree[:, 2]
    gaps = np.zeros(2 * n_rows - 1)
    gaps[children] = heights[:, None]
    clusters = []
    for top in np.flatnonzero(gaps[n_rows:] > ratio * heights):
        members, pending = [], [n_rows + top]
        while pending:
            node = pending.pop()
            if node < n_rows:
                members.append(node)
            else:
                pending.extend(children[node - n_rows])
        clusters.append(_Cluster(np.array(members), heights[top], gaps[n_rows + top]))
    return clusters
