"""A team's own pipelines, named in each way that `--models` takes."""

from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder


def hours(frame):
    return frame["when"].dt.hour.to_frame()


def build():
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["shop"]),
        (FunctionTransformer(hours), ["when"]),
        ("passthrough", ["size"]),
        sparse_threshold=0,
    )
    return make_pipeline(columns, RandomForestClassifier(5, random_state=7))


instance = build()


class Wrapped(ClassifierMixin, BaseEstimator):
    def fit(self, x, y):
        self.pipeline_ = build().fit(x, y)
        return self

    def predict_proba(self, x):
        return self.pipeline_.predict_proba(x)


def online():
    from river import compose, preprocessing, tree

    return (
        compose.Select("shop", "size")
        | preprocessing.StatImputer(("size", 0.0))
        | tree.HoeffdingTreeClassifier(grace_period=20, nominal_attributes=["shop"])
    )
