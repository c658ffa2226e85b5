"""Piecewise-linear column embeddings, by looking up two knots instead of summing every ramp.

Weights and tables are columns x units x knots. A unit's weight 0 multiplies the scaled value, and
weight k a ramp from -1 to 1 across piece k. A table has the unit's value at each knot.
"""

import numpy as np

from labconsole.learners.lean.compiled import NEXT, ZERO, Counts, Floats, Indices, kernel


@kernel("void(f4[:, :, ::1], f4[:, ::1], i8[::1], f4[:, :, ::1])")
def tabulate(weights: Floats, knots: Floats, pieces: Counts, tables: Floats) -> None:
    for column in range(weights.shape[0]):
        for unit in range(weights.shape[1]):
            ramps = ZERO
            for piece in range(pieces[column]):
                ramps -= weights[column, unit, piece + 1]
            for knot in range(pieces[column] + 1):
                tables[column, unit, knot] = ramps + weights[column, unit, 0] * knots[column, knot]
                ramps += np.float32(2) * weights[column, unit, knot + 1]


@kernel("void(f4[:, ::1], u4[::1], f4[:, :, ::1], f4[:, ::1])")
def embed(positions: Floats, rows: Indices, tables: Floats, out: Floats) -> None:
    """Fills `out`, which is units x `rows`, after a first unit that is constant."""
    columns, units, _ = tables.shape
    knots, shares = np.empty(len(rows), np.uint32), np.empty(len(rows), np.float32)
    for i in range(len(rows)):
        out[0, i] = 1
    for column in range(columns):
        for i in range(len(rows)):
            position = positions[column, rows[i]]
            knots[i] = np.uint32(position)
            shares[i] = position - np.float32(knots[i])
        for unit in range(units):
            at = 1 + column * units + unit
            for i in range(len(rows)):
                low = tables[column, unit, knots[i]]
                out[at, i] = low + shares[i] * (tables[column, unit, knots[i] + NEXT] - low)


@kernel("void(f4[:, ::1], u4[::1], f4[:, ::1], f4[:, ::1], i8[::1], f4[:, :, ::1])")
def gradient(
    positions: Floats, rows: Indices, error: Floats, knots: Floats, pieces: Counts, out: Floats
) -> None:
    """Return the weights' gradient, from that of `embed`'s output."""
    columns, units, size = out.shape
    below, shares = np.empty(len(rows), np.uint32), np.empty(len(rows), np.float32)
    for column in range(columns):
        for i in range(len(rows)):
            position = positions[column, rows[i]]
            below[i] = np.uint32(position)
            shares[i] = position - np.float32(below[i])
        for unit in range(units):
            sums, at = out[column, unit], 1 + column * units + unit
            for knot in range(size):
                sums[knot] = 0
            for i in range(len(rows)):
                upper = error[at, i] * shares[i]
                sums[below[i]] += error[at, i] - upper
                sums[below[i] + NEXT] += upper
            ramp = linear = ZERO
            for knot in range(pieces[column] + 1):
                ramp -= sums[knot]
                linear += sums[knot] * knots[column, knot]
            for knot in range(pieces[column], 0, -1):
                ramp += np.float32(2) * sums[knot]
                sums[knot] = ramp
            sums[0] = linear
