"""Puts a label by each point of a scatter, clear of the others. Every length is in points."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

_DISTANCES = (6, 12, 20, 30, 42, 56, 72, 90, 115, 145)
_ANGLES = np.radians(np.arange(0, 360, 22.5))
_MARKER_RADIUS = 4.5
_CLEAR_LEADER = 15
_SHORTLIST = 40
_ALONG = np.linspace(0.1, 0.95, 12)[:, None]


def place_labels(points: Array, sizes: Array, area: Array, avoid: Array) -> Array:
    """The box (left, bottom, right, top) for each label, inside `area`.

    Boxes keep clear of each other and of the points, and where they can of the boxes in `avoid`.
    """
    markers = np.hstack([points - _MARKER_RADIUS, points + _MARKER_RADIUS])
    crowding = (np.linalg.norm(points[:, None] - points, axis=2) < 50).sum(axis=1)
    boxes = np.full((len(points), 4), np.nan)
    # Crowded points choose first. On later passes each moves knowing where all the others went.
    for index in np.tile(np.argsort(-crowding, kind="stable"), 3):
        boxes[index] = np.nan
        placed = ~np.isnan(boxes[:, 0])
        options, cost = _options(points[index], sizes[index])
        others = np.vstack([boxes[placed], np.delete(markers, index, axis=0)])
        cost += 1000 * _overlaps(options, others)
        cost += 5000 * ((options[:, :2] < area[:2]) | (options[:, 2:] > area[2:])).any(axis=1)
        cost += 80 * (_overlaps(options, avoid) > 0)
        # The costs of leaders are slow to find, so only the best places so far go on.
        hopeful = np.argsort(cost, kind="stable")[:_SHORTLIST]
        options, cost = options[hopeful], cost[hopeful]
        leaders = _leaders(points[index][None], options)
        # A leader cannot avoid the markers that overlap its own.
        beyond = np.linalg.norm(leaders - points[index], axis=2, keepdims=True) > 2 * _MARKER_RADIUS
        crossed = _inside(leaders, others) & beyond
        cost += 60 * crossed.any(axis=1).sum(axis=1)
        cost += 60 * _inside(_leaders(points[placed], boxes[placed]), options).any(axis=1).sum(
            axis=0
        )
        # Without a clear leader, a label about as close to another point is read as that one's.
        gaps = np.linalg.norm(nearest_edge(points[:, None], options) - points[:, None], axis=2)
        rivals = np.delete(gaps, index, axis=0).min(axis=0, initial=np.inf)
        cost += 40 * (rivals < np.minimum(gaps[index] + 4, _CLEAR_LEADER))
        boxes[index] = options[np.argmin(cost)]
    return boxes


def nearest_edge(points: Array, boxes: Array) -> Array:
    return np.clip(points, boxes[..., :2], boxes[..., 2:])


def _options(point: Array, size: Array) -> tuple[Array, Array]:
    distances, angles = (grid.ravel() for grid in np.meshgrid(_DISTANCES, _ANGLES))
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    outward = directions / np.abs(directions).max(axis=1, keepdims=True)
    centres = point + distances[:, None] * directions + outward * size / 2
    cost = distances + 2 * np.abs(directions[:, 1]) - directions[:, 0]
    return np.hstack([centres - size / 2, centres + size / 2]), cost


def _leaders(points: Array, boxes: Array) -> Array:
    """Spots along the line from each point to its box."""
    return points[:, None] + _ALONG * (nearest_edge(points, boxes) - points)[:, None]


def _overlaps(boxes: Array, others: Array) -> NDArray[np.int64]:
    left, bottom, right, top = boxes.T[..., None]
    across = (left < others[:, 2]) & (right > others[:, 0])
    return (across & (bottom < others[:, 3]) & (top > others[:, 1])).sum(axis=1)


def _inside(spots: Array, boxes: Array) -> NDArray[np.bool_]:
    """With one more axis than the spots have, for the boxes."""
    x, y = spots[..., :1], spots[..., 1:]
    return (x > boxes[:, 0]) & (y > boxes[:, 1]) & (x < boxes[:, 2]) & (y < boxes[:, 3])
