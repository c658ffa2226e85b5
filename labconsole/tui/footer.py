"""Picks the keys that the footer shows."""

from collections.abc import Callable

from labconsole.tui.bars import Hint
from labconsole.tui.feeds.feeds import Feeds
from labconsole.tui.keys import Command
from labconsole.tui.pages import Pages

_WIDE = 110  # columns from which the other pages' keys always show
_PAGE_COMMANDS = {
    "lab": Command.LAB_PAGE,
    "sql": Command.SQL_PAGE,
    "sessions": Command.SESSIONS_PAGE,
}


def draw_footer(pages: Pages, feeds: Feeds, applies: Callable[[Command], bool]) -> None:
    others = [command for name, command in _PAGE_COMMANDS.items() if name != pages.current]
    always: list[Hint] = [Command.HELP, Command.QUIT]
    if pages.typing:
        always = [("F1", "Help"), ("^q", "Quit")]
    if pages.screen.size.width >= _WIDE or not pages.in_lab:
        always, others = [*others, *always], []
    hints = [
        hint
        for hint in _hints(pages, feeds, applies)
        if not isinstance(hint, Command) or applies(hint)
    ]
    pages.key_line.draw(hints, always, [*others, Command.PALETTE])


def _hints(pages: Pages, feeds: Feeds, applies: Callable[[Command], bool]) -> list[Hint]:
    if pages.current == "sql":
        cancel = [(Command.BACK, "Cancel")] if pages.sql and pages.sql.querying else []
        last: list[Hint] = (
            [("tab", "Next")] if pages.typing else [Command.EXPORT_CSV, Command.ENLARGE]
        )
        return [Command.RUN_QUERY, *cancel, Command.SCOPE, *last]
    if pages.current == "sessions" and pages.typing:
        return [("enter", "Go to the matches"), ("esc", "Back")]
    if pages.current == "sessions":
        return [
            ("enter", "Play"),
            ("/", "Search"),
            Command.RESUME,
            Command.ESTIMATE,
            Command.RETRY,
            Command.ADD_MODELS,
            Command.ADVISE,
            Command.REPORT,
            Command.OPEN_SESSION,
        ]
    if pages.typing:
        return [("enter", "Go to the match, or add"), ("esc", "Back")]
    by_pane: dict[object, list[Hint]] = {
        pages.choose: [("space", "Tick"), ("enter", "Open"), Command.OPTIONS],
        pages.power: [("+ -", "Zoom"), Command.CHANNELS],
        pages.progress: [("enter", "Open")],
        pages.results: [
            ("enter", "Open"),
            Command.SORT,
            Command.AVERAGE,
            Command.EXPORT_CSV,
            Command.REPORT,
        ],
    }
    hints = _transport(feeds, running=applies(Command.CANCEL_ALL))
    if not pages.choose.display:
        hints.append(Command.CHOOSE_PANE)
    hints.append(Command.ANSWER)
    if pages.top.warnings:
        hints.append(Command.WARNINGS)
    hints += by_pane.get(pages.focused_pane, [])
    if pages.focused_pane is pages.results and pages.results.has_serving:
        hints += [Command.SERVING, Command.ADVISE]
    if pages.screen.maximized:
        hints.append((Command.ENLARGE, "Shrink"))
    elif pages.focused_pane is not pages.choose:
        hints.append(Command.ENLARGE)
    return hints


def _transport(feeds: Feeds, *, running: bool) -> list[Hint]:
    """Returns the keys that start, stop and move through runs or a recording."""
    if feeds.playback:
        play = (Command.PLAY, "Pause" if feeds.playback.playing else "Play")
        moves = [("[ ]", "Step"), (", .", "Seek"), ("< >", "Speed")]
        return [Command.CONTROL, play, *moves, Command.LEAVE_PLAYBACK]
    during: list[Hint] = [Command.SKIP, Command.CANCEL_ALL, (Command.RUN, "Queue new")]
    if feeds.live and feeds.live.paused:
        return [(Command.PAUSE, "Go on"), *during]
    return [Command.PAUSE, *during] if running else [Command.RUN, Command.QUESTION]
