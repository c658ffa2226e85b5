"""These rows time a model after its backtest: as a saved file, and as a nightly job."""

import shutil
import time
import uuid
from functools import cache
from pathlib import Path

from benchmarks.doors.bookings import WEEKS, bookings, boost, features, print_scores, read_bookings
from benchmarks.doors.rig import Cost, Door, command, new_session, run, script

USUAL = 2000
MODEL = ("--models", "lightgbm-lean", "--retrain", "always", "--period", "month")


@cache
def backtest(rows: int) -> str:
    run(bookings(rows), *MODEL, "--save-models", f"saved-{rows}", session=(name := new_session()))
    return name


def saved(rows: int) -> str:
    backtest(rows)
    return str(next(Path(f"saved-{rows}").glob("*.npz")))


@cache
def deploy(rows: int) -> Cost:
    return command("deploy", backtest(rows), "--out", f"live-{rows}")


def live(rows: int) -> str:
    deploy(rows)
    return f"live-{rows}"


def next_week(rows: int) -> str:
    return bookings(rows // WEEKS, seed=2)


@cache
def update(rows: int) -> Cost:
    return command("update", shutil.copytree(live(rows), f"updated-{rows}"), next_week(rows))


def status(rows: int) -> Cost:
    update(rows)
    return command("status", f"updated-{rows}")


def plain_fit(name: str, out: str) -> None:
    frame, y = read_bookings(name)
    boost(features(frame), y).save_model(out)


@cache
def plain_deploy(rows: int) -> Cost:
    return script(plain_fit, bookings(rows), f"plain-{rows}.txt")


def plain_model(rows: int) -> str:
    plain_deploy(rows)
    return f"plain-{rows}.txt"


def plain_predict(file: str, name: str, saves: bool = False) -> None:
    import lightgbm
    import pandas as pd

    model = lightgbm.Booster(model_file=file)
    answers = model.predict(features(read_bookings(name)[0]), num_threads=1)
    if saves:
        model.save_model("again.txt")
    else:
        pd.DataFrame({"answer": answers > 0.5, "probability": answers}).to_csv("answers.csv")


def plain_update(file: str, history: str, name: str) -> None:
    import lightgbm
    import numpy as np
    import pandas as pd

    (old, y_old), (new, y) = read_bookings(history), read_bookings(name)
    print_scores(y, lightgbm.Booster(model_file=file).predict(features(new), num_threads=1))
    frame = pd.concat([old, new], ignore_index=True)
    boost(features(frame), np.r_[y_old, y]).save_model("next.txt")
    frame.assign(label=np.r_[y_old, y]).to_parquet("history.parquet")


def plain_status(name: str) -> None:
    import json

    from scipy.special import stdtrit

    print(json.loads(Path(name).read_text()), stdtrit(5, 0.005))


def load_and_save(file: str, name: str) -> None:
    import labconsole

    model = labconsole.load_model(file)
    model.predict_proba(name)
    model.save(f"{uuid.uuid4().hex}.npz")


def row_by_row(path: str, name: str, calls: int) -> float:
    import pandas as pd

    from labconsole import Deployment

    rows, deployment = pd.read_csv(name, nrows=calls).to_dict("records"), Deployment(path)
    deployment.predict(rows[0])
    began = time.process_time()
    for row in rows:
        deployment.predict(row)
    return time.process_time() - began


def plain_row_by_row(file: str, name: str, calls: int) -> float:
    """This encodes each dict by hand, since a DataFrame of one row would be far slower."""
    import zlib
    from datetime import datetime

    import lightgbm
    import numpy as np
    import pandas as pd

    rows, model = (
        pd.read_csv(name, nrows=calls).to_dict("records"),
        lightgbm.Booster(None, None, file),
    )
    codes = [{level: n for n, level in enumerate(levels)} for levels in model.pandas_categorical]
    columns, began = model.feature_name(), time.process_time()
    for row in rows:
        booked, words = datetime.fromisoformat(row["booked"]), [0] * 32
        for word in str(row["note"]).split():
            words[zlib.crc32(word.encode()) % 32] += 1
        x = [code.get(row[column], np.nan) for column, code in zip(columns, codes, strict=False)]
        x += [row["nights"], row["price"], row["lead"], booked.hour, booked.weekday(), booked.month]
        model.predict(np.array([x + words]), num_threads=1)
    return time.process_time() - began


DOORS = (
    Door("deploy", deploy, plain_deploy, USUAL),
    Door(
        "predict",
        lambda n: command("predict", live(USUAL), bookings(n), "--out", f"answers-{n}.csv"),
        lambda n: script(plain_predict, plain_model(USUAL), bookings(n)),
        10 * USUAL,
    ),
    Door(
        "update",
        update,
        lambda n: script(plain_update, plain_model(n), bookings(n), next_week(n)),
        USUAL,
    ),
    Door("status", status, lambda n: script(plain_status, f"{live(n)}/deployment.json"), USUAL),
    Door(
        "deployment-row",
        lambda n: script(row_by_row, live(USUAL), bookings(USUAL), n),
        lambda n: script(plain_row_by_row, plain_model(USUAL), bookings(USUAL), n),
        200,
    ),
    Door(
        "saved-model",
        lambda n: script(load_and_save, saved(n), bookings(n)),
        lambda n: script(plain_predict, plain_model(n), bookings(n), True),
        USUAL,
    ),
)
