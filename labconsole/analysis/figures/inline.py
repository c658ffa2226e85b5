"""Matplotlib's SVG as an element of the page, whose style sheet can then change its colours."""

import re

from labconsole.analysis.figures.canvas import ON_DARK

# Letters are drawn as paths, so these comments are the only place for users' text.
_UNWANTED = re.compile(
    r'<!--.*?-->|<metadata>.*?</metadata>|<style.*?</style>|(?<=<g) id="[^"]*"', re.DOTALL
)
_ROOT = re.compile(r'<svg [^>]*(viewBox="[^"]*")[^>]*>')
_ID = re.compile(r'( id="|href="#|url\(#)([^")]+)')


def inline(svg: bytes, name: str) -> str:
    """`name` sets its ids apart from those of the page's other drawings."""
    _, view, content = _ROOT.split(_UNWANTED.sub("", svg.decode()))
    content = " ".join(content.split()).replace("xlink:href", "href")
    # Short numbers take the place of the ids, which every letter and marker repeats.
    ids: dict[str, int] = {}
    content = _ID.sub(lambda m: f"{m[1]}{name}-{ids.setdefault(m[2], len(ids))}", content)
    for colour in ON_DARK:
        content = content.replace(f": {colour}", f":var(--x{colour[1:]},{colour})")
    return f'<svg {view} aria-hidden="true">{content}'


def dark_colours() -> str:
    """CSS declarations that turn every such element dark."""
    return " ".join(f"--x{light[1:]}: {dark};" for light, dark in ON_DARK.items())
