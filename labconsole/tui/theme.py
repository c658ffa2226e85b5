"""Defines the two themes. Widgets that draw themselves name a tone, and get its colour here."""

from functools import cache

from rich.style import Style
from textual.theme import Theme

from labconsole.session.enums import Status

SERIES_COLOURS = 8

_TONES = {
    "lab-dark": {
        "muted": "#8490a3",
        "faint": "#39424f",
        "accent": "#5ab0f6",
        "good": "#5fd08c",
        "warn": "#f0b849",
        "bad": "#f47174",
        "cursor": "#24476b",
        "cursor-blurred": "#1d2530",
    },
    "lab-light": {
        "muted": "#5d6878",
        "faint": "#c3cad4",
        "accent": "#0b62c4",
        "good": "#137a3f",
        "warn": "#946000",
        "bad": "#c22a32",
        "cursor": "#c6defa",
        "cursor-blurred": "#e9edf2",
    },
}
_SERIES = {
    "lab-dark": "#5ab0f6 #f59e62 #b794f6 #4fd6c8 #f284c0 #c4d65a #d9c3a0 #9aa8ff",
    "lab-light": "#0b62c4 #c2560c #7444c9 #087f78 #bd2a7f #66760a #80613a #4250b8",
}


def _theme(name: str, *, dark: bool, background: str, surface: str, foreground: str) -> Theme:
    tones = _TONES[name]
    return Theme(
        name=name,
        dark=dark,
        primary=tones["accent"],
        secondary=tones["accent"],
        accent=tones["accent"],
        success=tones["good"],
        warning=tones["warn"],
        error=tones["bad"],
        foreground=foreground,
        background=background,
        surface=surface,
        panel=tones["cursor-blurred"],
        variables={
            "muted": tones["muted"],
            "faint": tones["faint"],
            "block-cursor-background": tones["cursor"],
            "block-cursor-foreground": foreground,
            "block-cursor-text-style": "none",
            "block-cursor-blurred-background": tones["cursor-blurred"],
            "scrollbar": tones["faint"],
            "scrollbar-hover": tones["muted"],
            "scrollbar-active": tones["accent"],
            "scrollbar-background": background,
            "scrollbar-background-hover": background,
            "scrollbar-background-active": background,
            "scrollbar-corner-color": background,
        },
    )


DARK = _theme("lab-dark", dark=True, background="#11161d", surface="#171e27", foreground="#dce3ec")
LIGHT = _theme(
    "lab-light", dark=False, background="#fbfcfd", surface="#f1f4f8", foreground="#1c2430"
)
THEMES = {theme.name: theme for theme in (DARK, LIGHT)}

STATUS_TONES: dict[str, str] = {
    Status.QUEUED: "muted",
    Status.RUNNING: "accent",
    Status.DONE: "good",
    Status.FAILED: "bad",
    Status.CANCELLED: "warn",
    Status.INTERRUPTED: "warn",
    Status.EXCLUDED: "warn",
}


def series_tone(index: int) -> str:
    return f"series-{index % SERIES_COLOURS}"


@cache
def tone_style(theme: str, tone: str) -> Style:
    """`tone` is any of: a tone's name, `series-N`, a colour, `bold`, `underline` and `on-NAME`."""
    colours = _TONES.get(theme, _TONES[DARK.name])
    series = _SERIES.get(theme, _SERIES[DARK.name]).split()
    style = Style()
    for word in tone.split():
        if word.startswith("series-"):
            style += Style(color=series[int(word.removeprefix("series-"))])
        elif word.startswith("on-"):
            style += Style(bgcolor=colours[word.removeprefix("on-")])
        else:
            style += Style.parse(colours.get(word, word))
    return style


def tone_colour(theme: str, tone: str) -> str:
    return _TONES.get(theme, _TONES[DARK.name])[tone]
