"""Warnings about results. They are worked out when runs are compared, and are never stored."""

from labconsole.notices.base import Notice
from labconsole.notices.flags import explain
from labconsole.notices.pooling import NEEDS_IDLE
from labconsole.notices.runs import BUSY_PERIODS
from labconsole.text import duration, listed, plural

Score = tuple[str, str]  # a variant's label, and its score as it is shown


class Disturbed(Notice, kind="disturbed"):
    """This sums up all the times that other processes kept the machine busy."""

    cores: tuple[str, ...]  # the least and the most, as far as they are known
    periods: tuple[tuple[str, int], ...]  # each key of BUSY_PERIODS, with its number of runs
    raises_energy: bool
    topic = "a busy machine"

    @property
    def brief(self) -> str:
        effects = []
        if any(runs for _, runs in self.periods):
            effects.append(f"{'time and energy' if self.raises_energy else 'time'} may be too high")
        if "idle" in dict(self.periods):
            effects.append("net energy may be too low")
        return f"Other processes were busy during {self._times}, so {listed(effects)}."

    @property
    def _times(self) -> str:
        times = []
        for period, runs in self.periods:
            when = BUSY_PERIODS[period]
            if runs:
                when = (
                    plural(runs, "run") if period == "run" else f"{when} of {plural(runs, 'run')}"
                )
            times.append(when)
        return listed(times)

    def __str__(self) -> str:
        effects = []
        if any(runs for _, runs in self.periods):
            effects.append(
                "Time and energy may be too high there, so no verdict on that energy is sure."
                if self.raises_energy
                else "Time may be too high there, and such runs stay in the means."
            )
        if "idle" in dict(self.periods):
            effects.append("A busy idle baseline makes net energy too low.")
        load = f"kept {' to '.join(self.cores)} cores" if self.cores else "were"
        return (
            f"Other processes {load} busy during {self._times}. {' '.join(effects)} "
            "Scores are not affected. Close other programs, and measure again."
        )


class EnergyFlagged(Notice):
    flag: str
    topic = "doubtful meter readings"

    def __str__(self) -> str:
        meaning, effect = explain(self.flag)
        return (
            f"The energy includes a phase {meaning}. That phase's share {effect}. "
            "Scores are not affected."
        )

    @property
    def kind(self) -> str:
        return self.flag


class SessionGaps(Notice, kind="gap"):
    session: str
    gaps: int
    seconds: float
    reasons: tuple[str, ...]
    one_per_kind, topic = True, "lost samples"

    def __str__(self) -> str:
        lost = f"{plural(self.gaps, 'gap')}, {duration(self.seconds)} in all"
        return f"The samples of {self.session} have {lost}: {listed(self.reasons, 3)}."


class OtherWarnings(Notice, kind="recorded"):
    kinds: tuple[str, ...]
    topic = "other warnings"
    wording = "The sessions stored other warnings ({kinds}), given under Warnings."


class Unmeasured(Notice, kind="unmeasured"):
    subject: str
    word: str  # such as "estimated"
    meaning: str
    topic = "energy not measured"
    wording = "{subject} is {word}, not measured: it is {meaning}."


class CheckNotPassed(Notice, kind="meter check"):
    source: str
    host: str
    outcome: str
    topic = "a doubtful meter check"
    wording = "{source} on {host}: {outcome}"


class Unchecked(Notice, kind="unchecked"):
    source: str
    host: str
    wording = "No check of {source} on {host} is stored. Run `labconsole meter --check` first."


class UnknownEnergy(Notice, kind="unknown energy"):
    runs: int
    variants: tuple[str, ...]
    compared_variants: int
    compared_datasets: int
    lacks_idle: bool
    topic = "unknown energy"

    def __str__(self) -> str:
        return self.fill(
            "Energy is unknown for {runs:run} of {variants}. Means over seeds use the others, and "
            "energy is compared for {compared_variants:model} on {compared_datasets:dataset}."
        ) + (NEEDS_IDLE if self.lacks_idle else "")


class UnknownNetScore(Notice, kind="unknown energy"):
    runs: int
    topic = "unknown energy"
    wording = (
        "In {runs:run} a segment's energy is zero or less, so NetScore-T is unknown there, as is "
        "any ratio with a total that is not positive."
    )


class UnknownScore(Notice, kind="unknown score"):
    metric: str
    runs: int
    variants: tuple[str, ...]
    datasets: tuple[str, ...]
    topic = "unknown scores"
    wording = (
        "{metric} is unknown for {runs:run} of {variants} on {datasets}, where the scored rows "
        "all have the same target. Its means and ranks leave those out."
    )


class BaselineUnbeaten(Notice, kind="baseline"):
    dataset: str
    metric: str
    models: tuple[Score, ...]
    baseline: Score
    tie: bool  # the models are ahead, but within the noise

    def __str__(self) -> str:
        *models, baseline = (f"{name} ({score})" for name, score in (*self.models, self.baseline))
        return (
            f"On {self.dataset}, {listed(models)} {'fails' if len(models) == 1 else 'fail'} to "
            f"beat {baseline} in {self.metric}"
            f"{' by more than the noise' if self.tie else ''}."
        )


class UnlikeRows(Notice, kind="rows"):
    dataset: str
    variants_by_rows: tuple[tuple[int, tuple[str, ...]], ...]
    topic = "unlike scored rows"

    def __str__(self) -> str:
        counts = "; ".join(f"{rows:,} for {listed(names)}" for rows, names in self.variants_by_rows)
        return (
            f"On {self.dataset} the scores are over different rows ({counts}), so they do not "
            "compare. Score the same segments in every run."
        )


class OutlyingScores(Notice, kind="outlier"):
    metric: str
    cases: tuple[tuple[str, str, str], ...]  # each has a variant, a dataset and the score
    topic = "an outlying score"

    def __str__(self) -> str:
        cases = listed(f"{name} on {dataset} ({score})" for name, dataset, score in self.cases)
        return (
            f"{self.metric} is far below 0 for {cases}. One such dataset can decide a model's "
            "mean, so read the medians and average ranks too."
        )


class SegmentNote(Notice, kind="segment"):
    note: str
    dataset: str
    segments: tuple[int, ...]  # from 0
    runs: int
    variants: tuple[str, ...]

    def __str__(self) -> str:
        noun = "segment" if len(self.segments) == 1 else "segments"
        return (
            f"In {plural(self.runs, 'run')} of {listed(self.variants)}, {noun} "
            f"{listed(segment + 1 for segment in self.segments)} of {self.dataset}: {self.note}."
        )


class Generated(Notice, kind="generated"):
    datasets: tuple[str, ...]
    wording = "The rows of {datasets:12} are generated, not real data."
