"""Holds the package's modules to an order. Imports inside functions and for type checkers count too."""

import ast
import graphlib
import subprocess
import sys
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "src" / "hopfeed"


def module_at(path):
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


def imports_of(file):
    """Yields the files of the package that a file imports from."""
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0):
            names = [node.module] if isinstance(node, ast.ImportFrom) else [each.name for each in node.names]
            assert "hopfeed" not in {name.partition(".")[0] for name in names}, f"{file}: import relatively"
        elif isinstance(node, ast.ImportFrom):
            source = file.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for name in node.names:
                inner = module_at(source / name.name)
                yield inner if inner.exists() else module_at(source)


def test_no_module_imports_itself_through_others():
    imports = {file: set(imports_of(file)) for file in PACKAGE.rglob("*.py")}
    assert PACKAGE / "_tables.py" in imports[PACKAGE / "_client.py"]
    graphlib.TopologicalSorter(imports).prepare()  # raises CycleError, which lists the circle


def test_the_package_alone_loads_no_framework():
    loaded = subprocess.check_output(
        [sys.executable, "-c", "import sys, hopfeed; print(*sys.modules)"], text=True
    ).split()
    assert "numpy" in loaded
    assert not {"torch", "torch_geometric", "dgl", "ray", "pandas"} & set(loaded)
