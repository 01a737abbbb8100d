"""Reading notebook code without running it: its statements, and the names it defines and uses."""

import ast
import functools
import re
import symtable
import warnings
from collections.abc import Iterator
from typing import NamedTuple

_UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)

_CELL_MAGICS_OF_PYTHON = ("%%time", "%%capture", "%%prun")
_BEFORE_MAGIC = re.compile(r"(?m)^[ \t]*+(?P<target>\w++ *= *)?(?=[%!])")
_COMMENT = "# magic: "
_STAND_IN = re.compile(f"(?:pass  |None  )?{_COMMENT}")


@functools.lru_cache(256)
def squeezed(source: str) -> str:
    """The text without any white space, for comparing."""
    return "".join(source.split())


def without_magics(source: str) -> str:
    """The source with each magic or shell command moved into a comment, line for line.

    `%pwd` becomes `pass  # magic: %pwd`, and `x = !ls` becomes `x = None  # magic: !ls`. That is
    near enough for reading, whereas IPython's own translation takes time quadratic in their number.
    """
    start = source.lstrip()
    if start.startswith("%%") and not start.startswith(_CELL_MAGICS_OF_PYTHON):
        return f"pass  {_COMMENT}" + source.replace("\n", f"\n{_COMMENT}")
    return _BEFORE_MAGIC.sub(_with_stand_in, source)


def _with_stand_in(before_magic: re.Match[str]) -> str:
    stand_in = "None" if before_magic["target"] else "pass"
    return f"{before_magic[0]}{stand_in}  {_COMMENT}"


def with_magics(source: str) -> str:
    """Undo `without_magics`."""
    return _STAND_IN.sub("", source)


class Parsed(NamedTuple):
    statements: list[ast.stmt]
    python: str | None  # the text that they come from; None if it does not parse


def parse(source: str) -> Parsed:
    # The source comes first, since a continued line may start with the operator % or !=.
    for python in (source, without_magics(source)):
        try:
            with warnings.catch_warnings(action="ignore"):
                return Parsed(ast.parse(python).body, python)
        except _UNPARSABLE:
            continue
    return Parsed([], None)


_parsed = functools.lru_cache(1024)(parse)


def statements(source: str) -> list[ast.stmt]:
    """A cell's top-level statements; none if it does not parse."""
    return _parsed(source).statements


def is_readable(source: str) -> bool:
    return _parsed(source).python is not None


def magics(source: str) -> list[str]:
    """The lines that are not Python: magics, shell commands and the body of a cell magic."""
    python = _parsed(source).python
    return [] if python in (source, None) else re.findall(f"{_COMMENT}(.*)", python or "")


def nodes(source: str) -> Iterator[ast.AST]:
    """Every node of a cell's syntax tree."""
    for statement in statements(source):
        yield from ast.walk(statement)


def defined(source: str) -> frozenset[str]:
    """The global names that a cell assigns, defines or imports."""
    return _global_names(source).defined


def used(source: str) -> frozenset[str]:
    """The global names that a cell reads, inside its functions too."""
    return _global_names(source).used


class _GlobalNames(NamedTuple):
    defined: frozenset[str] = frozenset()
    used: frozenset[str] = frozenset()


@functools.lru_cache(1024)
def _global_names(source: str) -> _GlobalNames:
    try:
        with warnings.catch_warnings(action="ignore"):
            scopes = [symtable.symtable(_parsed(source).python or "", "", "exec")]
    except _UNPARSABLE:
        return _GlobalNames()
    written, read = set(), set()
    while scopes:
        scope = scopes.pop()
        scopes += scope.get_children()
        for symbol in scope.get_symbols():
            if not symbol.is_global():
                continue
            if symbol.is_assigned() or symbol.is_imported():
                written.add(symbol.get_name())
            if symbol.is_referenced():
                read.add(symbol.get_name())
    return _GlobalNames(frozenset(written), frozenset(read))


@functools.lru_cache(1024)
def altered(source: str) -> frozenset[str]:
    """The names that a cell defines, or sets an attribute of."""
    owners = set()
    for statement in statements(source):
        if isinstance(statement, ast.Assign):
            for target in statement.targets:
                if isinstance(target, ast.Attribute):
                    owners.add(ast.unparse(target.value))
    return defined(source) | owners


def definitions(source: str) -> str:
    """Only the imports, functions and classes of a cell."""
    kinds = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)
    kept = [statement for statement in statements(source) if isinstance(statement, kinds)]
    return "\n".join(map(ast.unparse, kept))


def imported(source: str) -> list[str]:
    """Modules that the code may import. Some of these will turn out to be attributes."""
    modules = []
    for node in nodes(source):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            modules.append(node.module)
            modules += [f"{node.module}.{alias.name}" for alias in node.names]
    return modules
