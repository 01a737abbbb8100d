"""Which names a piece of notebook code defines and uses."""

import ast
import functools
import re
import symtable
import warnings

from IPython.core.inputtransformer2 import TransformerManager

_TRANSFORMER = TransformerManager()
_MAGIC = re.compile(r"(?m)^([ \t]*+(?:\w++ *= *)?)[%!].*")


def squeezed(source: str) -> str:
    """The text without any white space, for comparing."""
    return "".join(source.split())


def to_python(source: str) -> str:
    """The source with IPython's magics spelt as calls."""
    return _TRANSFORMER.transform_cell(source)


def without_magics(source: str) -> str:
    """Near enough for reading. IPython's own translation is quadratic in the number of magics."""
    if source.lstrip().startswith("%%") and not source.lstrip().startswith(("%%time", "%%capture")):
        return "pass"
    return _MAGIC.sub(lambda line: line[1] + ("None" if "=" in line[1] else "pass"), source)


@functools.lru_cache(1024)
def statements(source: str) -> list[ast.stmt]:
    """A cell's top-level statements; none if it does not parse."""
    with warnings.catch_warnings(action="ignore"):
        for translate in (str, without_magics):
            try:
                return ast.parse(translate(source)).body
            except (SyntaxError, ValueError, RecursionError, MemoryError):
                continue
    return []


def defined(source: str) -> frozenset[str]:
    return _globals(source)[0]


def used(source: str) -> frozenset[str]:
    return _globals(source)[1]


@functools.lru_cache(1024)
def _globals(source: str) -> tuple[frozenset[str], frozenset[str]]:
    try:
        with warnings.catch_warnings(action="ignore"):
            scopes = [
                symtable.symtable("\n".join(map(ast.unparse, statements(source))), "", "exec")
            ]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return frozenset(), frozenset()
    for scope in scopes:
        scopes += scope.get_children()
    symbols = [s for scope in scopes for s in scope.get_symbols() if s.is_global()]
    return (
        frozenset(s.get_name() for s in symbols if s.is_assigned() or s.is_imported()),
        frozenset(s.get_name() for s in symbols if s.is_referenced()),
    )


@functools.lru_cache(1024)
def altered(source: str) -> frozenset[str]:
    """The names that it defines, or sets an attribute of."""
    assigned = (t for s in statements(source) if isinstance(s, ast.Assign) for t in s.targets)
    return defined(source) | {
        ast.unparse(t.value) for t in assigned if isinstance(t, ast.Attribute)
    }


def definitions(source: str) -> str:
    """Only the imports, functions and classes of a cell."""
    kinds = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)
    return "\n".join(ast.unparse(s) for s in statements(source) if isinstance(s, kinds))


def imported(source: str) -> list[str]:
    """Modules that the code may import. Some of these will turn out to be attributes."""
    modules = []
    for node in (node for statement in statements(source) for node in ast.walk(statement)):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            modules += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return modules
