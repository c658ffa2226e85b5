import math

from hypothesis import given
from hypothesis import strategies as st

from labconsole.results.pareto import pareto_front


def test_a_case_worked_by_hand():
    costs = [10, 1, 5, 5, 20, 10, 30]
    gains = [0.9, 0.5, 0.7, 0.6, 0.9, 0.9, 0.95]
    # 3 costs what 2 does for less, 4 gains what 0 does for more, and 5 is 0's twin.
    assert pareto_front(costs, gains) == [1, 2, 0, 5, 6]


def test_unknown_points_neither_join_nor_beat():
    assert pareto_front([None, math.nan, 3.0, 1.0], [1.0, 1.0, 0.5, None]) == [2]
    assert pareto_front([], []) == []


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), max_size=12))
def test_it_is_the_definition(points):
    unbeaten = {
        index
        for index, point in enumerate(points)
        if not any(o != point and o[0] <= point[0] and o[1] >= point[1] for o in points)
    }
    assert set(pareto_front([p[0] for p in points], [p[1] for p in points])) == unbeaten
