"""Finding the modules that a distribution leaves out."""

import ast
import symtable
import sys
from collections.abc import Collection, Iterable, Iterator
from importlib.machinery import all_suffixes
from importlib.util import decode_source, find_spec, resolve_name
from pathlib import Path

from attrs import frozen

from ..._loading.discover.distributions import canonical
from .review import Finding

_IMPORT_ERRORS = {"ImportError", "ModuleNotFoundError"}
_INCLUDE = "Include it in the build: look at pyproject.toml's lists of packages, and at .gitignore."
_SIGNS_OF_COMPUTED_NAMES = ("import *", "__getattr__", "globals()", "vars()")


@frozen
class Import:
    """`import module`, or with a `name`, `from module import name`."""

    line: int
    module: str
    name: str = ""


def _needed_imports(node: ast.AST, *, package: str) -> Iterator[Import]:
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
        case ast.Try() if any(each.type and _is_import_error(each.type) for each in node.handlers):
            children = [*node.orelse, *node.finalbody]
        case ast.With() if any(_is_import_error(item.context_expr) for item in node.items):
            children = []
    for child in children:
        if not isinstance(child, ast.expr):
            yield from _needed_imports(child, package=package)


def _is_import_error(expression: ast.expr) -> bool:
    return any(isinstance(n, ast.Name) and n.id in _IMPORT_ERRORS for n in ast.walk(expression))


class Contents:
    """The `files` of a distribution, relative to `root`, and the `project` that it was built from.

    `required` holds the canonical names of its requirements.
    """

    def __init__(
        self, root: Path, files: Iterable[Path], *, project: Path | None, required: Collection[str]
    ) -> None:
        self._root = root
        self._required = required
        self._modules = {name: file for file in sorted(files) if (name := _module_name(file))}
        self._folders = {".".join(p.parts) for f in self._modules.values() for p in f.parents}
        self._sources = _source_roots(project) if project else []

    def findings(self, targets: Iterable[str]) -> list[Finding]:
        """Give one finding for each module. `targets` are those that the entry points name."""
        found: dict[str, Finding] = {}
        for module in filter(None, (self._left_out(Import(0, each)) for each in targets)):
            text = f"an entry point needs {module}, which is left out of the wheel"
            found[module] = Finding("fault", "modules", text, _INCLUDE)
        for file in self._modules.values():
            for module, finding in self._read(file) if file.suffix == ".py" else ():
                found.setdefault(module, finding)
        for module in self._left_behind():
            text = f"{module} is in the project, and left out of the wheel"
            if not any(f"{module}.".startswith(f"{told}.") for told in found):
                found[module] = Finding("warning", "modules", text, _INCLUDE)
        return list(found.values()) or [Finding("ok", "modules", "none is left out")]

    def _read(self, file: Path) -> Iterator[tuple[str, Finding]]:
        try:
            tree = ast.parse((self._root / file).read_bytes(), file.as_posix())
        except (OSError, SyntaxError, ValueError) as error:
            text = f"{file.as_posix()} cannot be read: {error}"
            yield str(_module_name(file)), Finding("fault", "modules", text, "Correct it.")
            return
        for each in _needed_imports(tree, package=".".join(file.parent.parts)):
            where, top = f"{file.as_posix()}:{each.line} imports", each.module.partition(".")[0]
            is_known = top in sys.stdlib_module_names or canonical(top) in self._required
            if is_known and not self._has(top):
                continue
            if module := self._left_out(each):
                text = f"{where} {module}, which is left out of the wheel"
                yield module, Finding("fault", "modules", text, _INCLUDE)
            elif not self._has(top) and top not in sys.modules and find_spec(top) is None:
                text = f"{where} {top}, which is neither in the wheel nor installed here"
                remedy = "If it is yours, include it. Otherwise see that it is a dependency."
                yield top, Finding("warning", "modules", text, remedy)

    def _left_out(self, wanted: Import) -> str | None:
        parts = wanted.module.split(".")
        for end in range(1, len(parts) + 1):
            module, parent = ".".join(parts[:end]), ".".join(parts[: end - 1])
            if not self._has(module):
                return module if self._is_package(parent) or self._in_project(module) else None
        module = f"{wanted.module}.{wanted.name}"
        if not wanted.name.isidentifier() or self._has(module):
            return None
        return module if self._in_project(module) or self._lacks_name(wanted) else None

    def _has(self, module: str) -> bool:
        return module in self._modules or module in self._folders

    def _is_package(self, module: str) -> bool:
        """A folder without `__init__.py` is not: other distributions may add to it."""
        return module in self._modules and self._modules[module].name == "__init__.py"

    def _lacks_name(self, wanted: Import) -> bool:
        if not self._is_package(wanted.module) or wanted.name.startswith("__"):
            return False
        try:
            text = decode_source((self._root / self._modules[wanted.module]).read_bytes())
            names = symtable.symtable(text, wanted.module, "exec").get_identifiers()
        except (OSError, SyntaxError, ValueError):
            return False  # That file gets a finding of its own.
        return wanted.name not in names and not any(s in text for s in _SIGNS_OF_COMPUTED_NAMES)

    def _in_project(self, module: str) -> bool:
        paths = (source.joinpath(*module.split(".")) for source in self._sources)
        return any(path.with_suffix(".py").is_file() or any(path.glob("*.py")) for path in paths)

    def _left_behind(self) -> Iterator[str]:
        """Yield what the project's packages hold beyond the wheel's, tests apart."""
        packages = [name for name in self._modules if "." not in name and self._is_package(name)]
        for source in self._sources:
            for file in sorted(f for name in packages for f in (source / name).rglob("*.py")):
                module = _module_name(file.relative_to(source))
                if module and module not in self._modules and not _is_test(module):
                    yield module


def _module_name(file: Path) -> str | None:
    stem = file.name.partition(".")[0]
    parts = file.parent.parts if stem == "__init__" else (*file.parent.parts, stem)
    is_code = file.name.endswith(tuple(all_suffixes())) and "__pycache__" not in parts
    return ".".join(parts) if is_code and all(map(str.isidentifier, parts)) else None


def _is_test(module: str) -> bool:
    return any(part.startswith(("test", "conftest")) for part in module.split("."))


def _source_roots(project: Path) -> list[Path]:
    """Return the usual places for a project's code, and those that an editable install adds."""
    added = (Path(entry).resolve() for entry in sys.path)
    own = (p for p in added if p.is_relative_to(project) and p.name != "site-packages")
    return list(dict.fromkeys([project, project / "src", *own]))
