from graphlib import TopologicalSorter

import grimp


def test_no_module_imports_another_in_a_circle_even_for_types():
    graph = grimp.build_graph("icl_lab", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    order = list(TopologicalSorter(imports).static_order())  # which raises on a circle
    assert order.index("icl_lab.core.task") < order.index("icl_lab.api") < order.index("icl_lab")
