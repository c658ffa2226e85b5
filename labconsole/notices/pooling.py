"""Warnings about which runs a report averages, which it lacks, and what it has to leave out."""

from labconsole.notices.base import Notice
from labconsole.text import listed, plural

UNLIKE_METERS = "Joules from different meters or meter settings do not compare."


class Mixed(Notice, kind="mixed"):
    names: tuple[str, ...]
    topic = "mixed conditions"


class SeparateParts(Mixed):
    def __str__(self) -> str:
        parts = "; ".join(self.names)
        return f"These are never pooled, and each has its own tables and figures: {parts}."


class MixedMeters(Mixed):
    wording = (
        "Energy comes from different meters ({names}), which do not measure the same thing. "
        "Energy and NetScore-T are not comparable across them."
    )


class MixedCondition(Mixed):
    plural: str  # such as "row orders"
    effect: str  # a key of _EFFECTS

    def __str__(self) -> str:
        effect = _EFFECTS[self.effect]
        return f"The runs have different {self.plural} ({listed(self.names)}). {effect}"


_EFFECTS = {
    "meters": UNLIKE_METERS,
    "ranked together": "Time and energy are ranked together all the same, and depend on that.",
    "kept apart": "They are kept apart, with the difference in brackets after each model's name.",
    "mixed in means": "On each dataset every model had the same one, but means over datasets mix "
    "them.",
}


class MixedDevices(Mixed):
    wording = "Time and energy of {names} pool runs on different devices."


class MixedSettings(Mixed):
    wording = "Runs of {names} on one dataset are averaged although their settings differ."


class CommandsOnMixedMeters(Mixed):
    wording = (
        "The commands were measured with different meters or meter settings, whose joules do not "
        "compare. Only commands that share a meter are ranked by energy."
    )


class CommandsOnMixedHosts(Mixed):
    wording = (
        "The commands ran on different machines ({names}), so a gap may show the machine and not "
        "the command."
    )


class MixedCommits(Mixed):
    variant: str
    wording = (
        "The runs of {variant} in {names} are averaged, although their commits differ. To keep "
        "two versions of the code apart, give each its own name."
    )


class SessionsAveraged(Notice, kind="repeats"):
    sessions: tuple[str, ...]
    variant: str
    wording = (
        "The runs of {variant} in {sessions} are averaged. To keep two versions of the code "
        "apart, give each its own name."
    )


class Copies(Notice, kind="repeats"):
    count: int

    def __str__(self) -> str:
        copies = plural(self.count, "copy", "copies")
        return f"{copies} of a run in another file: each run counts once."


class RanAgain(Notice, kind="repeats"):
    runs: int
    wording = (
        "The same model, dataset and seed ran again in {runs:run}. They count as repeats of that "
        "seed."
    )


class CountedOnce(Notice, kind="repeats"):
    names: tuple[str, ...]
    dataset: str
    wording = "{names} hold the same data, and count once, as {dataset}."


class UnevenSeeds(Notice, kind="seeds"):
    datasets: tuple[str, ...]
    wording = "The models did not all finish the same seeds on {datasets}."


class UnevenSplits(Notice, kind="splits"):
    datasets: tuple[str, ...]
    topic = "unlike scored rows"
    wording = (
        "The models did not all finish the same splits on {datasets}. Their mean scores are over "
        "different test rows."
    )


class SameData(Notice, kind="same data"):
    datasets: tuple[str, ...]
    topic = "the same data twice"
    wording = (
        "{datasets} hold the same data, so it counts twice and the tests overstate their "
        "evidence. Leave one out with --datasets."
    )


class SameSource(SameData):
    wording = (
        "{datasets} took as many rows from one source, as after --drop or another --target. If "
        "they are the same rows, the tests overstate their evidence: leave one out with --datasets."
    )


class Incomplete(Notice, kind="unfinished"):
    topic = "unfinished runs"


class RunsUnfinished(Incomplete):
    by_status: tuple[tuple[str, int], ...]
    never_finished: tuple[str, ...]

    def __str__(self) -> str:
        noun = "run" if "excluded" in dict(self.by_status) else "unfinished run"
        runs = plural(sum(count for _, count in self.by_status), noun)
        counts = listed(f"{count} {status}" for status, count in self.by_status)
        absent = (
            f" No run of {listed(self.never_finished)} finished." if self.never_finished else ""
        )
        return f"Means, ranks and curves leave out {runs} ({counts}).{absent}"


class StillRecording(Incomplete):
    session: str
    wording = "{session} is still being recorded; this is the data so far."


class NotRanked(Incomplete):
    variant: str
    reason: str
    wording = "{variant} is not ranked, since {reason}."


class DatasetsUnshared(Incomplete):
    finished: tuple[tuple[str, int], ...]  # each variant that lacks a dataset, with its count
    shared: int
    datasets: int

    def __str__(self) -> str:
        counts = listed(f"{variant} on {count}" for variant, count in self.finished)
        return (
            f"Some models did not finish every dataset ({counts}). Means, ranks and curves use "
            f"the {self.shared} of {self.datasets} with the most models; choose fewer models with "
            "--models to use more."
        )


NEEDS_IDLE = " Net energy needs an idle baseline: record one with --idle."
_NO_ENERGY = "No run has known energy, so all that rests on it is left out."
_OMISSIONS = {
    "no runs": "No model finished a stream, so there are no scores, ranks or curves.",
    "no energy": _NO_ENERGY,
    "no idle": _NO_ENERGY + NEEDS_IDLE,
    "one model": "With one model there are no tests, wins, savings, Pareto set or break-even.",
    "few datasets": "With fewer than {needed} datasets there are no p-values or critical "
    "differences, since no test over datasets could reach 0.05. Seeds do not count as more "
    "datasets.",
    "many pairs": "Wilcoxon-Holm cannot test {pairs} pairs of models on {datasets} datasets, "
    "however large the gaps: that takes {needed} datasets, or fewer models. This does not say "
    "that the models are alike.",
    "two models": "Friedman's test needs three models; Wilcoxon's alone compares the two.",
    "one run": "One run has no energy interval. Run with --repeats 5 for one.",
    "one seed": "With one seed there is no spread over seeds. Run with --seeds 0,1,2 for it.",
    "no block sums": "These runs kept no record of their errors by block of rows, so there is no "
    "confusion matrix and no test of two models on the same rows. Runs made now keep one.",
    "no baseline": "No baseline shows what needs no learning. Add the models {names}.",
    "no growth": "Scaling fits need {needed} segments or more, over which energy grows.",
    "no study task": "No dataset is one of the 36 tasks of {names}, so none is set beside its "
    "figures.",
    "regression": "A number has no classes or probabilities, so there is no recall, confusion "
    "matrix or calibration, and prequential scores and forgetting are not measured. Nothing is "
    "set beside {names}, which ran no regression.",
    "unlike units": "RMSE and MAE are in each target's own units, so they have no mean or rank "
    "over datasets. They are given by dataset, and R squared ranks the models.",
}


class Omitted(Notice, kind="left out"):
    """The data is too thin for some part of a report."""

    reason: str  # a key of _OMISSIONS
    needed: int = 0
    datasets: int = 0
    pairs: int = 0
    names: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.fill(_OMISSIONS[self.reason])
