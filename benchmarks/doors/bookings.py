"""A messy dated table, and the plain scripts that an engineer would write for it."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, Any

from benchmarks.doors.rig import script

if TYPE_CHECKING:
    import pandas as pd

WEEKS, SEGMENT = 26, 500
CATEGORIES = ["channel", "country", "agent"]


@cache
def bookings(rows: int, target: str = "label", seed: int = 1) -> str:
    """Write half a year of rows. Each further seed gives a later week, and "late" adds a column."""
    script(write_bookings, name := f"bookings-{rows}-{target}-{seed}.csv", rows, target, seed)
    return name


def write_bookings(name: str, rows: int, target: str, seed: int) -> None:
    import numpy as np
    import pandas as pd

    random = np.random.default_rng(seed)
    weeks = (0, WEEKS) if seed == 1 else (WEEKS + seed - 2, WEEKS + seed - 1)
    days = np.sort(random.uniform(*weeks, rows)) * 7
    booked = (pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")).floor("min")
    words = np.array(["late", "quiet", "room", "view", "cot", "parking", "early", "pet", "twin"])
    frame = pd.DataFrame(
        {
            "booked": booked,
            "channel": random.choice(["web", "phone", "agency"], rows),
            "country": [f"C{n}" for n in random.integers(40, size=rows)],
            "agent": [f"agent {n}" for n in random.zipf(1.3, rows) % 2000],
            "note": [" ".join(random.choice(words, 4)) for _ in range(rows)],
            "nights": random.poisson(3, rows),
            "price": random.lognormal(4.5, 0.5, rows).round(2),
            "lead": random.exponential(40, rows).round(),
        }
    )
    signal = frame["lead"] / 40 - 1 + (frame["channel"] == "web") * (frame["nights"] - 3) / 2
    signal += frame["note"].str.contains("pet") - 0.4 + random.normal(size=rows)
    frame = frame.mask(random.random(frame.shape) < [0, 0, 0.05, 0.2, 0.3, 0, 0.1, 0])
    if target == "late":
        frame["known"] = booked + pd.to_timedelta(random.integers(1, 30, rows), "D")
    frame["label"] = signal.round(3) if target == "number" else np.where(signal > 0, "yes", "no")
    frame.to_csv(name, index=False)


def read_bookings(name: str) -> tuple[pd.DataFrame, Any]:
    import pandas as pd

    frame = pd.read_csv(name, parse_dates=["booked"])
    label = frame.pop("label")
    return frame, (label if label.dtype == float else label.eq("yes").astype(int)).to_numpy()


def features(frame: pd.DataFrame) -> pd.DataFrame:
    from sklearn.feature_extraction.text import HashingVectorizer

    time = frame["booked"].dt
    words = HashingVectorizer(n_features=32, norm=None).transform(frame["note"].fillna(""))
    x = frame[CATEGORIES].astype("category").join(frame[["nights", "price", "lead"]])
    hashed = {f"word{n}": column for n, column in enumerate(words.toarray().T)}
    return x.assign(hour=time.hour, weekday=time.weekday, month=time.month, **hashed)


def boost(x: Any, y: Any, **settings: float) -> Any:
    """Fit LightGBM as `lightgbm-lean` does, stopping early on 15% of the rows."""
    import lightgbm
    from sklearn.model_selection import train_test_split

    x, x_held, y, y_held = train_test_split(x, y, test_size=0.15, random_state=0)
    objective = "l2" if y.dtype == float else "binary"
    usual = {"learning_rate": 0.15, "early_stopping_round": 5, "num_threads": 1, "verbosity": -1}
    train = lightgbm.Dataset(x, y)
    held = [train.create_valid(x_held, y_held)]
    return lightgbm.train({"objective": objective} | usual | settings, train, 500, held)


def print_scores(truth: Any, answers: Any) -> None:
    from sklearn import metrics

    if truth.dtype == float:
        print(metrics.r2_score(truth, answers), metrics.mean_absolute_error(truth, answers))
    else:
        print(metrics.balanced_accuracy_score(truth, answers > 0.5))
        print(metrics.log_loss(truth, answers), metrics.roc_auc_score(truth, answers))


def plain_backtest(name: str, growths: tuple[float, ...], network: bool = False) -> None:
    """Predict each segment by LightGBM under each rate of growth, and by `imlp-lean` if asked."""
    import numpy as np
    import pandas as pd

    frame, y = read_bookings(name)
    x, starts = features(frame), range(SEGMENT, len(y), SEGMENT)
    known = pd.to_datetime(frame.get("known", frame["booked"]))
    for growth in growths:
        answers, fitted = [], 0
        for start in starts:
            arrived = (known < frame["booked"][start]).to_numpy()
            if arrived.sum() >= (1 + growth) * fitted:
                model, fitted = boost(x[arrived], y[arrived]), arrived.sum()
            answers.append(model.predict(x[start : start + SEGMENT], num_threads=1))
        print_scores(y[SEGMENT:], np.concatenate(answers))
    if network:
        from labconsole import IMLPLeanClassifier, IMLPLeanRegressor

        answers, model = [], IMLPLeanRegressor() if y.dtype == float else IMLPLeanClassifier()
        for start in starts:
            model.partial_fit(frame[start - SEGMENT : start], y[start - SEGMENT : start])
            rows = frame[start : start + SEGMENT]
            answers.append(
                model.predict(rows) if y.dtype == float else model.predict_proba(rows)[:, 1]
            )
        print_scores(y[SEGMENT:], np.concatenate(answers))


def pipeline() -> Any:
    """This stands for a team's own model."""
    from sklearn import compose, impute, linear_model, pipeline, preprocessing

    columns = compose.make_column_transformer(
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), CATEGORIES),
        (impute.SimpleImputer(), ["nights", "price", "lead"]),
    )
    scale = preprocessing.MaxAbsScaler()
    return pipeline.make_pipeline(columns, scale, linear_model.LogisticRegression())


def plain_pipeline(name: str, first: int = SEGMENT, metric: str | None = None) -> None:
    import numpy as np
    from sklearn import metrics
    from threadpoolctl import threadpool_limits

    x, y = read_bookings(name)
    threadpool_limits(1)  # Idle threads would spin, and flatter the other side.
    answers = np.concatenate(
        [
            pipeline().fit(x[:start], y[:start]).predict_proba(x[start : start + SEGMENT])[:, 1]
            for start in range(first, len(y), SEGMENT)
        ]
    )
    print_scores(y[first:], answers)
    if metric:
        print(getattr(metrics, metric)(y[first:], answers > 0.5))
