"""Growing trees and sending rows down them.

A tree is a table of nodes, its root first. A row goes to a node's `CHILD`, or to the node after
that if its code in the node's column is above the `CUT`. A leaf is its own child. A code is a
position on the grid, in eighths, so a cut is never a row's value.
"""

import numpy as np

from labconsole.learners.cluster_memory.scaling import FEWEST_ROWS
from labconsole.learners.lean.compiled import ZERO, Codes, Counts, Floats, Indices, kernel

LEAVES = 128
NODES = 2 * LEAVES
CHILD, CUT, LEAF, LEVEL = range(4)  # a node's fields; `LEAF` numbers the tree's leaves
_NO_CUT = 255  # no code is above it
_CODES, CODES_A_PIECE = 256, 8
MANY_ROWS = 16
_VECTOR = 128


@kernel("void(u1[:, ::1], u4[:, ::1], u1[:, :, ::1], i8, i8, u4[:, ::1])")
def route(
    codes: Codes, columns: Indices, nodes: Codes, start: int, stop: int, out: Indices
) -> None:
    """Fills `out`, which is trees x rows, with leaves numbered through the whole forest.

    A few rows each walk down a tree. Many are all put to every node, which is faster still,
    since one instruction compares dozens of codes.
    """
    rows = out.shape[1]
    at = np.empty(codes.shape[1], np.uint8)
    for tree in range(start, stop):
        if rows < MANY_ROWS:
            for row in range(rows):
                node = np.uint8(0)
                while nodes[tree, node, CHILD] > node:
                    right = codes[columns[tree, node], row] > nodes[tree, node, CUT]
                    node = np.uint8(min(nodes[tree, node, CHILD] + np.uint8(right), NODES - 1))
                at[row] = node
        else:
            for row in range(len(at)):
                at[row] = 0
            for index in range(NODES):
                child, cut = nodes[tree, index, CHILD], nodes[tree, index, CUT]
                if child > index:
                    here, sibling = np.uint8(index), np.uint8(child + 1)
                    column = columns[tree, index]
                    for row in range(len(at)):
                        below = sibling if codes[column, row] > cut else child
                        at[row] = below if at[row] == here else at[row]
        for row in range(rows):
            out[tree, row] = tree * LEAVES + (nodes[tree, at[row], LEAF] & (LEAVES - 1))


def encode(positions: Floats) -> Codes:
    """Columns x rows, padded so that `route`'s vector loop leaves no remainder."""
    columns, rows = positions.shape
    codes = np.zeros((columns, rows if rows < MANY_ROWS else rows + -rows % _VECTOR), np.uint8)
    codes[:, :rows] = positions * CODES_A_PIECE
    return codes


@kernel("void(u4[:, ::1], f4[:, ::1], f4[:, ::1])")
def add_values(leaves: Indices, values: Floats, scores: Floats) -> None:
    for tree in range(len(leaves)):
        if scores.shape[1] == 1:
            for row in range(len(scores)):
                scores[row, 0] += values[leaves[tree, row], 0]
        else:
            for row in range(len(scores)):
                leaf = leaves[tree, row]
                for output in range(scores.shape[1]):
                    scores[row, output] += values[leaf, output]


@kernel("void(u4[::1], f4[:, ::1], f4[:, ::1], f4, f4, f4[:, ::1])")
def boost(
    leaves: Indices, first: Floats, second: Floats, rate: float, ridge: float, z: Floats
) -> None:
    """Moves the scores `z` by a share of each leaf's Newton step."""
    rows, width = first.shape
    sums = np.zeros((2, LEAVES, width), np.float32)
    last = np.uint32(LEAVES - 1)
    for row in range(rows):
        for output in range(width):
            sums[0, leaves[row] & last, output] += first[row, output]
            sums[1, leaves[row] & last, output] += second[row, output]
    for row in range(rows):
        leaf = leaves[row] & last
        for output in range(width):
            z[row, output] -= rate * sums[0, leaf, output] / (sums[1, leaf, output] + ridge)


@kernel("Tuple((f4, i8))(u1[::1], u4[::1], f4[:, ::1], i8, f4[::1], f4, f4[:, ::1])")
def _best_cut(
    codes: Codes,
    rows: Indices,
    pairs: Floats,
    shift: int,
    total: Floats,
    ridge: float,
    sums: Floats,
) -> tuple[np.float32, int]:
    """Return the highest Newton score of a cut between bins of 2 ** `shift` codes, and that cut."""
    bins = _CODES >> shift
    for at in range(bins):
        sums[at, 0] = sums[at, 1] = sums[at, 2] = 0
    for i in range(len(rows)):
        into = np.uint32(codes[rows[i]] >> shift)
        sums[into, 0] += pairs[i, 0]
        sums[into, 1] += pairs[i, 1]
        sums[into, 2] += np.float32(1)
    best, cut, previous = ZERO, _NO_CUT, 0
    first = second = count = ZERO
    most = np.float32(len(rows) - FEWEST_ROWS)
    for at in range(bins):
        if sums[at, 2] == 0:
            continue
        if count >= FEWEST_ROWS:
            rest = total[0] - first
            score = first * first / (second + ridge) + rest * rest / (
                abs(total[1] - second) + ridge
            )
            if score > best:
                best, cut = score, (previous + at - 1) // 2  # the middle of an empty stretch
        first, second, count = first + sums[at, 0], second + sums[at, 1], count + sums[at, 2]
        previous = at
        if count > most:
            break
    return best, cut


@kernel("b1(u4[::1], f4[:, ::1], f4[:, ::1], f4[::1], f4, f4, f4[:, ::1], f4[::1])")
def _project(
    rows: Indices,
    first: Floats,
    second: Floats,
    sizes: Floats,
    chance: float,
    least: float,
    pairs: Floats,
    total: Floats,
) -> bool:
    """Reduces a node's derivatives to one pair a row. False if there is too little to learn.

    They are taken along the gradient of one row, drawn by its squared size, so that the search
    for a cut costs the same for any number of classes.
    """
    left = ZERO
    for row in rows:
        left += sizes[row]
    if not left > least:
        return False
    left *= chance
    drawn = rows[0]
    for drawn in rows:
        left -= sizes[drawn]
        if left < 0:
            break
    scale = np.float32(1) / np.sqrt(sizes[drawn] + np.float32(1e-20))
    total[0] = total[1] = 0
    for i in range(len(rows)):
        slope = curvature = ZERO
        for output in range(first.shape[1]):
            along = first[drawn, output] * scale
            slope += along * first[rows[i], output]
            curvature += along * along * second[rows[i], output]
        pairs[i, 0], pairs[i, 1] = slope, curvature
        total[0] += slope
        total[1] += curvature
    return True


@kernel(
    "void(u1[:, ::1], f4[:, ::1], f4[:, ::1], i8[::1], i8, f4[:, ::1], i8, f4, f4,"
    " u4[::1], u1[:, ::1], f8[::1])"
)
def grow(
    codes: Codes,
    first: Floats,
    second: Floats,
    candidates: Counts,
    tried: int,
    chances: Floats,
    depth: int,
    ridge: float,
    least: float,
    columns: Indices,
    nodes: Codes,
    gains: Floats,
) -> None:
    """Writes one tree's `columns` and `nodes`, level by level, and adds to each column's `gains`.

    A node tries a run of `tried` of the `candidates` at the grid's knots, then the best of them
    at every code. `chances` has two uniform numbers for each node.
    """
    count = len(first)
    order, spare = np.empty(count, np.uint32), np.empty(count, np.uint32)
    sizes, total = np.empty(count, np.float32), np.empty(2, np.float32)
    pairs, sums = np.empty((count, 2), np.float32), np.empty((_CODES, 4), np.float32)
    spans = np.zeros((NODES, 2), np.int64)
    spans[0, 1], nodes[0, LEVEL], nodes[0, LEAF], used = count, 0, 0, 1
    for row in range(count):
        order[row], sizes[row] = row, 0
        for output in range(first.shape[1]):
            sizes[row] += first[row, output] * first[row, output]
    for node in range(NODES):
        columns[node], nodes[node, CHILD], nodes[node, CUT] = 0, node, _NO_CUT
        start, stop = spans[node, 0], spans[node, 1]
        rows = order[start:stop]
        if len(rows) < 2 * FEWEST_ROWS or nodes[node, LEVEL] == depth or used == NODES - 1:
            continue
        if not _project(rows, first, second, sizes, chances[node, 0], least, pairs, total):
            continue
        best = uncut = total[0] * total[0] / (total[1] + ridge)
        chosen, offset = -1, int(chances[node, 1] * len(candidates))
        for i in range(tried):
            column = candidates[(offset + i) % len(candidates)]
            score = _best_cut(codes[column], rows, pairs, 3, total, ridge, sums)[0]
            if score > best:
                best, chosen = score, column
        if chosen < 0:
            continue
        best, cut = _best_cut(codes[chosen], rows, pairs, 0, total, ridge, sums)
        columns[node], nodes[node, CHILD], nodes[node, CUT] = chosen, used, cut
        gains[chosen] += max(best - uncut, 0)
        left = right = 0
        for i in range(len(rows)):
            row = rows[i]
            above = codes[chosen, row] > cut
            rows[left] = spare[right] = row
            left, right = left + 1 - above, right + above
        for i in range(right):
            rows[left + i] = spare[i]
        spans[used, 0], spans[used, 1] = start, start + left
        spans[used + 1, 0], spans[used + 1, 1] = start + left, stop
        nodes[used, LEVEL] = nodes[used + 1, LEVEL] = nodes[node, LEVEL] + 1
        # The left child takes over its parent's number, and the right one gets the next.
        nodes[used, LEAF], nodes[used + 1, LEAF] = nodes[node, LEAF], (used + 1) // 2
        used += 2
