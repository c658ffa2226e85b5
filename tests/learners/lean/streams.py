"""A small imlp-lean, and a short way to teach it."""

from labconsole.learners.base import Context
from labconsole.learners.registry import create_learner
from labconsole.learners.runtime import limit_threads
from tests.learners.synthetic import FEATURES, learn

SMALL = {"hidden": 16, "embedding": 12, "batch_size": 32, "trees": 16, "first_trees": 8}


def small(features=FEATURES, classes=3, device="cpu", context=None, **settings):
    context = Context(features, classes, device=device, **context or {})
    return create_learner("imlp-lean", context, SMALL | settings)


def taught(segments, **options):
    learner = small(features=segments[0].x.shape[1], **options)
    with limit_threads(1):
        for segment in segments:
            learn(learner, segment)
    return learner
