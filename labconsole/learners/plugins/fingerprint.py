"""A fingerprint of an outside model's source, so that an edited class is a different model."""

import ast
import hashlib
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

_OWN_PACKAGE = __name__.partition(".")[0]
_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}


def source_fingerprint(model: Any) -> str:
    """Covers the modules of a class or function and its bases, and the user's that they import.

    Comments, layout and where the files lie do not count. The version of the class's package does.
    """
    package = sys.modules.get(model.__module__.partition(".")[0])
    parts = {"": f"{model.__qualname__} {getattr(package, '__version__', '')}".encode()}
    waiting = [model.__module__]
    bases = getattr(model, "__mro__", ())[1:]
    # A base that an unrelated library supplies is no part of the user's code.
    waiting += [base.__module__ for base in bases if _is_users(base.__module__)]
    while waiting:
        name = waiting.pop()
        if name in parts or (file := _file_of(name)) is None:
            continue
        try:
            parts[name] = file.read_bytes()
            tree = ast.parse(parts[name])
            parts[name] = ast.unparse(tree).encode()
        except (OSError, SyntaxError, ValueError, RecursionError):  # compiled, or in an archive
            continue
        inside = name if file.stem == "__init__" else name.rpartition(".")[0]
        if _is_users(name):
            waiting += filter(_is_users, _imports(tree, inside))
    content = b"\0".join(parts[name] for name in sorted(parts))
    return hashlib.sha256(content).hexdigest()[:12]


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    """Yield the names that may be modules, with those that functions import when called."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from (module, *(f"{module}.{alias.name}" for alias in node.names))


def _is_users(module: str) -> bool:
    top = module.partition(".")[0]
    if top == _OWN_PACKAGE or top in sys.stdlib_module_names or not (file := _file_of(module)):
        return False
    installed = _LIBRARY_FOLDERS & set(file.parts)
    return not installed and not file.is_relative_to(sysconfig.get_path("stdlib"))


def _file_of(module: str) -> Path | None:
    """Found without importing anything."""
    if file := getattr(sys.modules.get(module), "__file__", None):
        return Path(file)
    folders, origin = None, None
    for part in module.split("."):
        spec = PathFinder.find_spec(part, folders)
        if spec is None:
            return None
        folders, origin = list(spec.submodule_search_locations or ()), spec.origin
    return Path(origin) if origin else None
