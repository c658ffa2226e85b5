"""Some libraries are absent from a small install, or come with an extra. This says what to run."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from labconsole.errors import LabError

# This gives the extra of each optional package, or nothing if the complete install has it.
OPTIONAL = {
    **dict.fromkeys(("catboost", "xgboost", "torch", "openml", "optuna"), ""),
    **dict.fromkeys(("textual", "textual_plotext", "plotext"), ""),
    **dict.fromkeys(("matplotlib", "jinja2", "pylatexenc"), ""),
    **dict.fromkeys(("cryptography", "distributed"), "cluster"),
    **dict.fromkeys(("rtdl_revisiting_models", "tabm"), "networks"),
    "river": "river",
    "skops": "pipelines",
}


def missing(package: str, subject: str, extra: str | None = None) -> str | None:
    """Say what to install for the subject, unless the package is here. Nothing is imported."""
    return None if find_spec(package) else _install_line(package, subject, extra)


def require(package: str, subject: str) -> None:
    if problem := missing(package, subject):
        raise LabError(problem)


@contextmanager
def naming_missing(subject: str) -> Iterator[None]:
    """Turn the failed import of an optional package into the line that says what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (package := (error.name or "").partition(".")[0]) not in OPTIONAL:
            raise
        raise LabError(_install_line(package, subject)) from error


def _install_line(package: str, subject: str, extra: str | None = None) -> str:
    extra = extra or OPTIONAL.get(package)
    target = f"'.[{extra}]'" if extra else "."
    return (
        f"{subject} needs the package {package}, which is not installed. "
        f"In labconsole's folder, run: pip install -e {target}"
    )
