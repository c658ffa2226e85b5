"""The modules import each other in one direction only, and heavy libraries late."""

import subprocess
import sys
from graphlib import TopologicalSorter

import grimp


def test_there_is_no_import_circle():
    """Imports inside functions, and those only for type checking, count too."""
    graph = grimp.build_graph("labconsole", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(TopologicalSorter(imports).static_order())  # raises, and names the circle
    assert order.index("labconsole.errors") < order.index("labconsole.cli.main")


def test_a_run_imports_no_library_before_its_models_need_it():
    heavy = {"scipy", "sklearn", "torch", "numba", "matplotlib", "pandas"}
    script = f"import sys, labconsole.cli.headless; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
