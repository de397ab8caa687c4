"""The imports that a module's source needs, wherever in it they stand."""

import ast
from collections.abc import Iterator
from importlib.util import resolve_name

from attrs import frozen

_FORGIVING = {"ImportError", "ModuleNotFoundError"}


@frozen
class Import:
    """`import module`, or with a `name`, `from module import name`."""

    line: int
    module: str
    name: str = ""


def needed_imports(node: ast.AST, *, package: str) -> Iterator[Import]:
    """Yield all but those that are only for a type checker, or whose failure is expected."""
    children: list[ast.AST] = list(ast.iter_child_nodes(node))
    match node:
        case ast.Import():
            yield from (Import(node.lineno, alias.name) for alias in node.names)
        case ast.ImportFrom() if node.level <= len(package.split(".") if package else ()):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (Import(node.lineno, module, alias.name) for alias in node.names)
        case ast.If() if ast.unparse(node.test).rpartition(".")[2] == "TYPE_CHECKING":
            children = [*node.orelse]
        case ast.Try() if any(each.type and _forgives(each.type) for each in node.handlers):
            children = [*node.orelse, *node.finalbody]
        case ast.With() if any(_forgives(item.context_expr) for item in node.items):
            children = []
    for child in children:
        if not isinstance(child, ast.expr):
            yield from needed_imports(child, package=package)


def _forgives(expression: ast.expr) -> bool:
    return any(isinstance(n, ast.Name) and n.id in _FORGIVING for n in ast.walk(expression))
