"""A search keeps its Optuna study in an SQLite file, so that it can go on after a kill."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import optuna
from optuna.trial import FrozenTrial, TrialState

from labconsole.errors import LabError
from labconsole.experiment.tuning.spaces import Dimension
from labconsole.experiment.tuning.trial import STARTUP_TRIALS, Outcome
from labconsole.files import restrict, try_lock
from labconsole.learners.info import Setting

_SEED = 42
_CURVE = "told"  # Stored studies have each trial's errors by epoch under this key.
TRIALS_WITHOUT_GAIN = 100
_STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}


class Study:
    def __init__(self, storage: optuna.storages.RDBStorage) -> None:
        study = optuna.create_study(storage=storage, study_name="search", load_if_exists=True)
        for cut_short in study.get_trials(states=[TrialState.RUNNING]):
            study.tell(cut_short.number, state=TrialState.FAIL)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
            study.sampler = optuna.samplers.TPESampler(
                multivariate=True,
                constant_liar=True,
                n_startup_trials=STARTUP_TRIALS,
                # With the first seed again, a resumed search would repeat its first trials.
                seed=_SEED + len(study.trials),
            )
        self._study = study

    def finished(self) -> list[FrozenTrial]:
        """Return the trials that ran to an outcome, without those that a kill cut short."""
        trials = self._study.get_trials(deepcopy=False)
        return [t for t in trials if t.state.is_finished() and _CURVE in t.user_attrs]

    def best(self) -> FrozenTrial | None:
        return self._study.best_trial if self._complete() else None

    def has_stalled(self) -> bool:
        best = self.best()
        since = [t for t in self.finished() if best and t.number > best.number]
        return len(since) >= TRIALS_WITHOUT_GAIN

    def curves(self) -> list[dict[int, float]]:
        return [dict(trial.user_attrs[_CURVE]) for trial in self._complete()]

    def start_from(self, settings: Mapping[str, Setting]) -> None:
        """Make these the first trial, unless one has been completed."""
        if not self.finished():
            self._study.enqueue_trial(dict(settings))

    def ask(
        self, space: Sequence[Dimension], fixed: Mapping[str, Setting]
    ) -> tuple[optuna.Trial, dict[str, Setting]]:
        trial, settings = self._study.ask(), dict(fixed)
        for dimension in space:
            switch = dimension.only_when
            if dimension.name not in fixed and (not switch or settings.get(switch[0]) == switch[1]):
                settings[dimension.name] = _suggest(trial, dimension)
        return trial, settings

    def tell(self, trial: optuna.Trial, outcome: Outcome) -> None:
        trial.set_user_attr(_CURVE, list(outcome.curve.items()))
        if outcome.state == "pruned":  # the sampler ranks pruned trials by their last report
            epoch, error_rate = max(outcome.curve.items())
            trial.report(error_rate, epoch)
        self._study.tell(trial, outcome.error_rate, _STATES[outcome.state])

    @property
    def last_run(self) -> str | None:
        """Return the uid of the latest run that added a trial."""
        return self._study.user_attrs.get("run")

    def set_last_run(self, uid: str) -> None:
        self._study.set_user_attr("run", uid)

    def _complete(self) -> list[FrozenTrial]:
        return self._study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])


@contextmanager
def open_study(path: Path) -> Iterator[Study]:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as lock:
        restrict(path)
        if not try_lock(lock):
            raise LabError(f"The same search is going on elsewhere ({path}). Let it end.")
        try:
            storage = optuna.storages.RDBStorage(f"sqlite:///{quote(str(path.resolve()))}")
        except Exception as error:
            raise LabError(
                f"Cannot open the search in {path}: {getattr(error, 'orig', error)}. "
                "Check that its disk has room. Without that file, the search starts afresh."
            ) from error
        try:
            yield Study(storage)
        finally:
            storage.remove_session()
            storage.engine.dispose()


def _suggest(trial: optuna.Trial, dimension: Dimension) -> Setting:
    name, low, high = dimension.name, dimension.low, dimension.high
    if dimension.choices:
        return trial.suggest_categorical(name, dimension.choices)
    if dimension.whole:
        return trial.suggest_int(name, int(low), int(high), log=dimension.log)
    return trial.suggest_float(name, low, high, log=dimension.log)
