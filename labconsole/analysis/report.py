"""A report's contents: its tables, findings and figures, for each protocol apart."""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING, TypeVar

from labconsole.analysis.advice.answer import advise_on
from labconsole.analysis.caveats import warnings_table
from labconsole.analysis.comparison import Comparison
from labconsole.analysis.findings import findings, other_findings
from labconsole.analysis.options import AdviceOptions, ReportOptions
from labconsole.analysis.recordings import read_recordings
from labconsole.analysis.tables import (
    ablation,
    certainty,
    classes,
    contests,
    deployment,
    growth,
    meters,
    own_code,
    records,
    results,
    study,
    tuning,
)
from labconsole.analysis.tables.table import ReportTable
from labconsole.analysis.wording import capitalised
from labconsole.session.reader import Sessions

if TYPE_CHECKING:
    from labconsole.analysis.figures.canvas import Picture

Progress = Callable[[str, float | None], None]
Titled = TypeVar("Titled", ReportTable, "Picture")

_OF_EACH_PART = (results, contests, certainty, classes, deployment, growth, ablation, tuning, study)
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
        steps = list(product(whole.parts, _OF_EACH_PART))
        for done, (part, group) in enumerate(steps):
            progress("Computing the tables", done / len(steps))
            self._by_part[part] |= {table.name: table for table in group.tables(part)}
        self.tables = [
            *([deployment.advice_table(self._answers)] if self._answers else []),
            *(self._named(t, part) for part, own in self._by_part.items() for t in own.values()),
            *(table for build in _OF_THE_WHOLE for table in build(whole)),
            warnings_table(whole),
        ]

    def findings(self) -> list[tuple[str, list[str]]]:
        """Sentences under headings. With one protocol and no advice the headings are empty."""
        found = [(answer.title, list(answer.sentences)) for answer in self._answers]
        for part, own in self._by_part.items():
            heading = capitalised(part.heading) or ("The comparison" if self._answers else "")
            found.append((heading, findings(part, {name: t.frame for name, t in own.items()})))
        others = other_findings({table.name: table.frame for table in self.tables})
        return [*found, ("", list(others))]

    def pictures(self, sessions: Sessions) -> list["Picture"]:
        from labconsole.analysis.figures import curves, fits, ranks, trace, trade_off, variants
        from labconsole.analysis.figures.canvas import Looks

        looks = Looks(list(dict.fromkeys(m for part in self._by_part for m in part.models)))
        pictures = []
        for part, tables in self._by_part.items():
            own: list[Picture] = []
            if "pareto" in tables:
                own += trade_off.pictures(part, looks, tables["pareto"].frame)
            for group in (ranks, curves, fits) if part.shared_datasets else ():
                own += group.pictures(part, looks)
            own += [*variants.pictures(part, looks), *trace.pictures(part, looks, sessions)]
            pictures += [self._named(picture, part) for picture in own]
        return pictures

    def _named(self, item: Titled, part: Comparison) -> Titled:
        """The first part keeps the plain file names, and the others add which they are."""
        if not part.heading:
            return item
        words: list[str] = [
            word for word in re.findall(r"[a-z0-9]+", part.heading) if word != "protocol"
        ]
        name = item.name if part is self.comparison.parts[0] else "_".join([item.name, *words])
        return replace(item, name=name, title=f"{item.title} ({part.heading})")
