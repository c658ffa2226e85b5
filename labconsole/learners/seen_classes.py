"""`LibraryLearner` under the name that the scikit-learn adapter imports."""

from labconsole.learners.library import LibraryLearner

SeenClassesLearner = LibraryLearner
