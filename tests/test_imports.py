"""The modules import each other in one direction only."""

from graphlib import TopologicalSorter

import grimp


def test_there_is_no_import_circle():
    """Imports inside functions, and those only for type checking, count too."""
    graph = grimp.build_graph("labconsole", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(TopologicalSorter(imports).static_order())  # raises, and names the circle
    assert order.index("labconsole.errors") < order.index("labconsole.cli.main")
