"""The check that the models which keep no rows share."""

import gc
import weakref

import numpy as np

from labconsole.learners.base import Rows
from tests.learners.plus.streams import assert_same_state
from tests.learners.synthetic import learn


def assert_segments_are_let_go(make_learner, segments):
    """Each segment is wiped and freed after its fit, and the learner ends as if none had been."""
    learner, undisturbed = make_learner(), make_learner()
    for segment in segments:
        given = Rows(segment.x.copy(), segment.y.copy())
        learn(learner, given)
        learn(undisturbed, segment)
        references = [weakref.ref(array) for array in given]
        given.x[:], given.y[:] = np.nan, 0
        del given
        if any(reference() is not None for reference in references):
            gc.collect()
        assert all(reference() is None for reference in references)
    assert learner.incremental
    assert_same_state(learner, undisturbed)
