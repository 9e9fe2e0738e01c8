"""Pins the public names and signatures. They are read from the source, so no framework need be installed.

After adding to the API, run this file to write promises.txt again. A line may never go.
"""

import ast
from pathlib import Path

PROMISES = Path(__file__).with_name("promises.txt")
SOURCES = {path.stem: ast.parse(path.read_text("utf-8")) for path in PROMISES.parents[1].glob("src/hopfeed/*.py")}
PUBLIC_MODULES = {"hopfeed": "__init__"} | {f"hopfeed.{name}": name for name in SOURCES if not name.startswith("_")}
PROTOCOLS = {"__init__", "__iter__", "__len__", "__getitem__", "__enter__"}
# Users get these from hopfeed and do not build them.
HANDLES = {"Client", "HostTable", "Node", "Table"}


def definition(module, name):
    """Returns the module and the statement that define a name there, or None if it is another package's."""
    for node in SOURCES[module].body:
        if isinstance(node, ast.ImportFrom) and node.level and any(each.name == name for each in node.names):
            return definition(node.module, name)
        if getattr(node, "name", None) == name or ast.unparse(node).startswith(f"{name} = "):
            return module, node
    return None


def parameters(path, function):
    """Yields a line for each parameter, so that a new one changes no old line."""
    given = function.args
    positional = [each.arg for each in given.posonlyargs + given.args if each.arg != "self"]
    defaults = [None] * (len(positional) - len(given.defaults)) + given.defaults
    places = [*(f"{place}: {name}" for place, name in enumerate(positional)), *(each.arg for each in given.kwonlyargs)]
    yield path + ("" if function.decorator_list else "()")
    for place, default in zip(places, defaults + given.kw_defaults, strict=True):
        yield f"{path}({place}{'=' + ast.unparse(default) if default else ''})"
    if given.kwarg:
        yield f"{path}(**)"


def constructor(path, cls, function):
    """Returns the parameters of a class or its base that users can reach."""
    lines, name = list(parameters(path, function)), path.rpartition(".")[2]
    if name in HANDLES:
        return []
    if name in (cls.name, "Loader"):
        return lines
    return [line for line in lines if ": " not in line] if cls.name == "_SubgraphLoader" else []


def members(path, module, cls):
    yield path
    for base in cls.bases:
        name = ast.unparse(base).partition("[")[0]
        found = definition(module, name)
        if name == "Error" or not (found or name == "Generic"):
            yield f"{path} is {name}"
        elif found:
            yield from members(path, *found)
    for node in cls.body:
        if isinstance(node, ast.AnnAssign) and not node.target.id.startswith("_"):
            yield f"{path}.{node.target.id}"
        elif isinstance(node, ast.FunctionDef) and node.name == "__init__":
            yield from constructor(path, cls, node)
            stored = (
                each for each in ast.walk(node) if isinstance(each, ast.Attribute) and isinstance(each.ctx, ast.Store)
            )
            yield from (f"{path}.{each.attr}" for each in stored if not each.attr.startswith("_"))
        elif isinstance(node, ast.FunctionDef) and (node.name in PROTOCOLS or not node.name.startswith("_")):
            yield from parameters(f"{path}.{node.name}", node)


def api():
    for package, module in PUBLIC_MODULES.items():
        for name in ast.literal_eval(definition(module, "__all__")[1].value):
            home, node = definition(module, name)
            path = f"{package}.{name}"
            yield from members(path, home, node) if isinstance(node, ast.ClassDef) else parameters(path, node)
    for field in definition("_request", "SampleOptions")[1].body[1:]:
        yield f"keyword of sample and the loaders: {field.target.id}"
    for name in ast.literal_eval(definition("_adapters", "_OWN")[1].value):
        yield f"keyword of the adapters: {name}"


def test_the_public_api_is_the_promised_one():
    promised, found = set(PROMISES.read_text().splitlines()), set(api())
    assert sorted(promised - found) == [], "these were promised, and are gone or changed"
    assert sorted(found - promised) == [], "these are new: make them private, or run this file to promise them"


if __name__ == "__main__":
    PROMISES.write_text("\n".join(sorted(set(api()))) + "\n")
