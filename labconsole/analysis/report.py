"""A report's contents: its tables, findings and figures, for each task and protocol apart."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from types import ModuleType
from typing import TYPE_CHECKING, TypeVar

from labconsole.analysis.caveats import ReportWarning, report_warnings, warnings_table
from labconsole.analysis.comparison import Comparison
from labconsole.analysis.findings.topics import answer, findings
from labconsole.analysis.recordings import read_recordings
from labconsole.analysis.sections import SECTIONS, is_main_figure, is_main_table
from labconsole.analysis.tables import (
    ablation,
    baselines,
    classes,
    deployment,
    differences,
    growth,
    leakage,
    means,
    meters,
    own_code,
    reference,
    runs,
    scored_rows,
    setup,
    study,
    tuning,
)
from labconsole.analysis.tables.table import ReportTable, name_generated
from labconsole.progress import Progress
from labconsole.results.advice.advising import advise
from labconsole.results.options import AdviceOptions, ReportOptions
from labconsole.results.wording import capitalised
from labconsole.session.reading.reader import Sessions

if TYPE_CHECKING:
    from labconsole.analysis.figures.canvas import Picture

Titled = TypeVar("Titled", ReportTable, "Picture")

_OF_EACH_PART = (
    *(means, baselines, differences, reference, scored_rows),
    *(deployment, leakage, growth, ablation, tuning),
)
_OF_A_TASK = {"classification": (classes, study), "regression": ()}
_OF_THE_WHOLE = (tuning.search_tables, meters.tables, own_code.tables, runs.tables, setup.tables)


class Report:
    def __init__(
        self,
        sessions: Sessions,
        options: ReportOptions,
        advice: AdviceOptions | None,
        progress: Progress,
        intensity: float | None = None,
    ) -> None:
        self._intensity = AdviceOptions(intensity=intensity).intensity
        self.comparison = Comparison(read_recordings(sessions, options), options)
        self._answers = advise(sessions, advice, options) if advice else []
        self._progress = progress
        self._computed: dict[tuple[Comparison, ModuleType], dict[str, ReportTable]] = {}

    @cached_property
    def warnings(self) -> list[ReportWarning]:
        return report_warnings(self.comparison)

    @cached_property
    def tables(self) -> list[ReportTable]:
        whole = self.comparison
        of_the_whole = [table for build in _OF_THE_WHOLE for table in build(whole)]
        of_the_whole += runs.spent_tables(whole, self._intensity)
        tables = [
            *([deployment.advice_table(self._answers)] if self._answers else []),
            *(
                _named(_placed(table, part), part)
                for part, by_name in self._by_part.items()
                for table in by_name.values()
            ),
            *(_placed(table, whole) for table in of_the_whole),
            warnings_table(self.warnings),
        ]
        return [name_generated(table, whole.generated) for table in tables]

    @cached_property
    def _by_part(self) -> dict[Comparison, dict[str, ReportTable]]:
        return {
            part: {
                name: t for group in _groups(part) for name, t in self._group(part, group).items()
            }
            for part in self.comparison.parts
        }

    def _group(self, part: Comparison, group: ModuleType) -> dict[str, ReportTable]:
        if (part, group) not in self._computed:
            steps = sum(len(_groups(each)) for each in self.comparison.parts)
            self._progress("Computing the tables", len(self._computed) / steps)
            self._computed[part, group] = {table.name: table for table in group.tables(part)}
        return self._computed[part, group]

    def answer(self) -> list[str]:
        """For the whole report, in at most four sentences."""
        return answer(self.comparison)

    def findings(
        self, section: str | None = None, *, asked: bool = True
    ) -> list[tuple[str, list[str]]]:
        """Gives each part's heading and sentences, which are all or those of one section.

        Unless the section was `asked` for, a part that gives no reason for it is left out.
        """
        return [
            (capitalised(part.heading), sentences)
            for part, tables in self._by_part.items()
            if asked or section is None or SECTIONS[section].has_reason(part)
            if (sentences := findings(part, {n: t.frame for n, t in tables.items()}, section))
        ]

    def pictures(self, sessions: Sessions) -> Iterator["Picture"]:
        """Gives every figure that the sessions support, ready to be drawn."""
        # Matplotlib is slow to import, and `report_tables` has no need of it.
        from labconsole.analysis.figures import (
            cumulative,
            curves,
            logged,
            ranks,
            retention,
            trace,
            trade_off,
            variants,
        )
        from labconsole.analysis.figures import leakage as leakage_figure
        from labconsole.analysis.figures.canvas import Looks

        parts = self.comparison.parts
        looks = Looks(list(dict.fromkeys(model for part in parts for model in part.models)))
        for part in parts:
            modules = (ranks, curves, cumulative, variants) if part.shared_datasets else (variants,)
            pictures = [picture for module in modules for picture in module.pictures(part, looks)]
            pictures += trace.pictures(part, looks, sessions)
            pictures += retention.pictures(part, looks, sessions)
            if table := self._group(part, means).get("pareto"):
                pictures += trade_off.pictures(part, looks, table.frame)
            if table := self._group(part, leakage).get("leakage"):
                pictures += leakage_figure.pictures(part, looks, table.frame)
            for picture in pictures:
                is_main = is_main_figure(picture.name, picture.section, part)
                yield _named(picture if is_main else replace(picture, on_request=True), part)
        yield from logged.pictures(self.comparison)


def _groups(part: Comparison) -> tuple[ModuleType, ...]:
    return (*_OF_EACH_PART, *_OF_A_TASK[part.measures.task])


def _placed(table: ReportTable, part: Comparison) -> ReportTable:
    is_main = is_main_table(table.name, table.section, part)
    # These are there to be looked up, and not to be read.
    folded = table.section in ("setup", "scaling") or table.name in ("meters", "break_even")
    return replace(table, on_request=not is_main, folded=table.folded or folded)


def _named(item: Titled, part: Comparison) -> Titled:
    if not part.name:
        return item
    return replace(item, name=part.file_name(item.name), title=f"{item.title} ({part.heading})")
