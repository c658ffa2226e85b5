"""A report's contents: its tables, findings and figures, for each task and protocol apart."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from labconsole.analysis.advice.answer import advise_on
from labconsole.analysis.caveats import warnings_table
from labconsole.analysis.comparison import Comparison
from labconsole.analysis.findings import answer, findings, other_findings
from labconsole.analysis.measures import CLASSIFICATION, REGRESSION
from labconsole.analysis.options import AdviceOptions, ReportOptions
from labconsole.analysis.recordings import read_recordings
from labconsole.analysis.tables import (
    ablation,
    certainty,
    classes,
    contests,
    deployment,
    errors,
    growth,
    leakage,
    meters,
    own_code,
    records,
    results,
    study,
    tuning,
)
from labconsole.analysis.tables.table import ReportTable, name_generated
from labconsole.analysis.wording import capitalised
from labconsole.session.reader import Sessions

if TYPE_CHECKING:
    from labconsole.analysis.figures.canvas import Picture

Progress = Callable[[str, float | None], None]
Titled = TypeVar("Titled", ReportTable, "Picture")

_OF_EACH_PART = (results, contests, certainty, deployment, leakage, growth, ablation, tuning)
_OF_A_TASK = {CLASSIFICATION: (classes, study), REGRESSION: (errors,)}
_OF_THE_WHOLE = (tuning.search_tables, meters.tables, own_code.tables, records.tables)


class Report:
    def __init__(
        self,
        sessions: Sessions,
        options: ReportOptions,
        advice: AdviceOptions | None,
        progress: Progress,
    ) -> None:
        self.comparison = whole = Comparison(read_recordings(sessions, options), options)
        self._answers = advise_on(whole, advice) if advice else []
        self._by_part: dict[Comparison, dict[str, ReportTable]] = {p: {} for p in whole.parts}
        steps = [
            (part, group)
            for part in whole.parts
            for group in (*_OF_EACH_PART, *_OF_A_TASK[part.measures])
        ]
        for done, (part, group) in enumerate(steps):
            progress("Computing the tables", done / len(steps))
            self._by_part[part] |= {table.name: table for table in group.tables(part)}
        self.tables = [
            *([deployment.advice_table(self._answers)] if self._answers else []),
            *(_named(t, part) for part, own in self._by_part.items() for t in own.values()),
            *(table for build in _OF_THE_WHOLE for table in build(whole)),
            warnings_table(whole),
        ]
        self.tables = [name_generated(table, whole.generated) for table in self.tables]

    def answer(self) -> list[str]:
        """For the whole report, in at most four sentences."""
        return answer(self.comparison)

    def findings(self) -> list[tuple[str, list[str]]]:
        """Sentences under headings. With one part and no advice the headings are empty."""
        found = [(answer.title, list(answer.sentences)) for answer in self._answers]
        for part, own in self._by_part.items():
            heading = capitalised(part.heading) or ("The comparison" if self._answers else "")
            found.append((heading, findings(part, {name: t.frame for name, t in own.items()})))
        others = other_findings({table.name: table.frame for table in self.tables})
        return [*found, ("", list(others))]

    def pictures(self, sessions: Sessions) -> list["Picture"]:
        from labconsole.analysis.figures import curves, fits, ranks, trace, trade_off, variants
        from labconsole.analysis.figures.canvas import Looks
        from labconsole.analysis.figures.leakage import pictures as leakage_pictures

        looks = Looks(list(dict.fromkeys(m for part in self._by_part for m in part.models)))
        pictures = []
        for part, tables in self._by_part.items():
            own: list[Picture] = []
            if "pareto" in tables:
                own += trade_off.pictures(part, looks, tables["pareto"].frame)
            if "leakage" in tables:
                own += leakage_pictures(part, looks, tables["leakage"].frame)
            for group in (ranks, curves, fits) if part.shared_datasets else ():
                own += group.pictures(part, looks)
            own += [*variants.pictures(part, looks), *trace.pictures(part, looks, sessions)]
            pictures += [_named(picture, part) for picture in own]
        return pictures


def _named(item: Titled, part: Comparison) -> Titled:
    if not part.heading:
        return item
    return replace(
        item, name=part.name.file_name(item.name), title=f"{item.title} ({part.heading})"
    )
