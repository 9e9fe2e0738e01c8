"""Pins the public names and signatures. They are read from the source, so no framework need be installed.

After adding to the API, run this file to add the new lines to promises.txt. It removes none, and
never writes promises-0.1.0.txt, which is the API as it was released.
"""

import ast
import hashlib
import re
from pathlib import Path

from test_imports import module_at

PROMISES = Path(__file__).with_name("promises.txt")
RELEASED = PROMISES.with_name("promises-0.1.0.txt").read_text()
PACKAGE = PROMISES.parents[1] / "src" / "hopfeed"
SOURCES = {path: ast.parse(path.read_text("utf-8")) for path in PACKAGE.rglob("*.py")}
PUBLIC_MODULES = {"hopfeed": PACKAGE / "__init__.py"} | {
    f"hopfeed.{path.stem}": module_at(path.with_suffix(""))
    for path in PACKAGE.glob("[a-z]*")
    if path.suffix != ".typed"
}
PROTOCOLS = {"__init__", "__iter__", "__len__", "__getitem__", "__enter__"}
# Users get these from hopfeed and do not build them.
HANDLES = {"Client", "HostTable", "Node", "Table"}


def definition(module, name):
    """Returns the module and the statement that define a name there, or None if it is another package's."""
    for node in SOURCES[module].body:
        if isinstance(node, ast.ImportFrom) and node.level and any(each.name == name for each in node.names):
            return definition(module_at(module.parents[node.level - 1].joinpath(*node.module.split("."))), name)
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
        if place.startswith("_"):
            continue
        for form in {place, place.rpartition(" ")[2]} if default else {place}:  # an option may gain a position
            yield f"{path}({form}{'=' + ast.unparse(default) if default else ''})"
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
    for field in definition(PACKAGE / "_request.py", "SampleOptions")[1].body[1:]:
        yield f"keyword of sample and the loaders: {field.target.id}"
    for name in ast.literal_eval(definition(PACKAGE / "_adapters.py", "_OWN")[1].value):
        yield f"keyword of the adapters: {name}"


def test_the_released_api_is_whole():
    assert (
        hashlib.sha256(RELEASED.encode()).hexdigest()
        == "97f545636e451760e8072e8cf4355b5637fae5a6441f72a6be99af80bbde90fe"
    )
    released, found = set(RELEASED.splitlines()), set(api())
    assert sorted(released - found) == [], "these were released, and are gone or changed"
    required = (re.fullmatch(r"(.*)\((\d+: )?\w+\)", line) for line in found - released)
    assert [each[0] for each in required if each and f"{each[1]}()" in released] == [], "old calls lack these"


def test_the_public_api_is_the_promised_one():
    promised, found = set(PROMISES.read_text().splitlines()), set(api())
    assert sorted(promised - found) == [], "these were promised, and are gone or changed"
    assert sorted(found - promised) == [], "these are new: make them private, or run this file to promise them"


if __name__ == "__main__":
    PROMISES.write_text("\n".join(sorted({*PROMISES.read_text().splitlines(), *api()})) + "\n")
