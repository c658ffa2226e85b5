"""Picks the keys that the footer shows."""

from collections.abc import Callable

from labconsole.tui.bars import Hint
from labconsole.tui.feeds.feeds import Feeds
from labconsole.tui.pages import PAGES, Pages

_WIDE = 110  # columns from which the other pages' keys always show


def draw_footer(pages: Pages, feeds: Feeds, applies: Callable[[str], bool]) -> None:
    others = [f"view.page('{name}')" for name in PAGES if name != pages.current]
    always: list[Hint] = ["view.help", "runs.leave"]
    if pages.typing:
        always = [("F1", "Help"), ("^q", "Quit")]
    if pages.screen.size.width >= _WIDE or not pages.in_lab:
        always, others = [*others, *always], []
    hints = [
        hint for hint in _hints(pages, feeds, applies) if not isinstance(hint, str) or applies(hint)
    ]
    pages.key_line.draw(hints, always, [*others, "view.palette"])


def _hints(pages: Pages, feeds: Feeds, applies: Callable[[str], bool]) -> list[Hint]:
    export = "export.table('csv')"
    if pages.current == "sql":
        cancel = [("view.back", "Cancel")] if pages.sql and pages.sql.querying else []
        last: list[Hint] = [("tab", "Next")] if pages.typing else [export, "view.enlarge"]
        return ["view.query", *cancel, "view.scope", *last]
    if pages.current == "sessions":
        return [
            ("enter", "Play"),
            "resuming.resume",
            "resuming.retry",
            "resuming.add_models",
            "advice.ask",
            "export.report",
            "playback.open_file",
        ]
    if pages.typing:
        return [("enter", "Go to the match, or add"), ("esc", "Back")]
    by_pane: dict[object, list[Hint]] = {
        pages.choose: [("space", "Tick"), ("enter", "Open"), "choosing.options"],
        pages.power: [("+ -", "Zoom"), "view.traces"],
        pages.progress: [("enter", "Open")],
        pages.results: [
            ("enter", "Open"),
            "results.sort",
            "results.average",
            export,
            "export.report",
        ],
    }
    hints = _transport(feeds, running=applies("runs.cancel_all"))
    if pages.top.warnings:
        hints.append("outcome.warnings")
    hints += by_pane.get(pages.focused_pane, [])
    if pages.focused_pane is pages.results and pages.results.has_serving:
        hints += ["results.serving", "advice.ask"]
    if pages.screen.maximized:
        hints.append(("view.enlarge", "Shrink"))
    elif pages.focused_pane is not pages.choose:
        hints.append("view.enlarge")
    return hints


def _transport(feeds: Feeds, *, running: bool) -> list[Hint]:
    """The keys that start, stop and move through runs or a recording."""
    if feeds.playback:
        play = ("playback.play", "Pause" if feeds.playback.playing else "Play")
        return [play, ("[ ]", "Step"), (", .", "Seek"), ("< >", "Speed"), "playback.live"]
    during: list[Hint] = ["runs.skip", "runs.cancel_all", ("runs.run", "Queue new")]
    if feeds.live and feeds.live.paused:
        return [("runs.pause", "Go on"), *during]
    return ["runs.pause", *during] if running else ["runs.run", "questions.ask"]
