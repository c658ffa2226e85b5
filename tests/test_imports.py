"""The modules import each other in one direction only, and heavy libraries late."""

import ast
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

import labconsole


def test_there_is_no_import_circle():
    """Imports inside functions, and those only for type checking, count too."""
    graph = grimp.build_graph("labconsole", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(TopologicalSorter(imports).static_order())  # raises, and names the circle
    assert order.index("labconsole.errors") < order.index("labconsole.cli.main")


def test_no_class_name_is_used_twice():
    names = Counter(
        node.name
        for path in Path(labconsole.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.ClassDef)
    )
    assert names["LabError"] == 1
    assert [name for name, count in names.items() if count > 1] == []


def test_a_run_imports_no_library_before_its_models_need_it():
    heavy = {"scipy", "sklearn", "torch", "numba", "matplotlib", "pandas"}
    script = f"import sys, labconsole.cli.headless; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


def test_a_small_run_on_a_clean_file_imports_no_heavy_library(tmp_path):
    rows = (
        f"{n / 7},{n % 5 or ''},{'xyz'[n % 3]},2024-03-{n:02},{'ab'[n % 2]}" for n in range(1, 31)
    )
    (tmp_path / "rows.csv").write_text("\n".join(["size,count,town,day,label", *rows]))
    script = (
        "import atexit, sys; from labconsole.cli.main import main\n"
        "heavy = {'scipy', 'sklearn', 'pandas', 'yaml'}\n"
        "atexit.register(lambda: print(sorted(heavy & set(sys.modules))))\n"
        "main('run rows.csv --models majority --protocol holdout --target label'.split())"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=tmp_path)
    assert printed.splitlines()[-1] == "[]"
