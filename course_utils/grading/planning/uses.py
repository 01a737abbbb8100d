"""Which of the notebook's names a piece of code uses.

To use an object at all may change it: `a + b`, `a[0]` and `print(a)` can all run a student's code.
"""

import ast
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from course_utils.grading.planning import libraries

WORLD = "<world>"  # all state outside the notebook's variables: files, settings, modules
ANYTHING = "<anything>"  # is read by code whose effects we cannot follow
Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


@dataclass
class Uses:
    reads: set[str] = field(default_factory=set)
    binds: set[str] = field(default_factory=set)
    alters: set[str] = field(default_factory=set)  # certainly: `a[0] = 1`, `a += 1`, `global a`
    captures: set[str] = field(default_factory=set)  # read by a lambda or an inner function


def dotted(node: ast.AST, imports: Mapping[str, str]) -> str:
    """`np.random.seed` as numpy.random.seed. Empty unless it starts with an imported name."""
    if isinstance(node, ast.Attribute):
        owner = dotted(node.value, imports)
        return owner and f"{owner}.{node.attr}"
    return imports.get(node.id, "") if isinstance(node, ast.Name) else ""


class Reader:
    """Collects the uses of what it is given to read. `imports` has what names were imported as."""

    def __init__(self, imports: Mapping[str, str]) -> None:
        self.uses, self._imports = Uses(), imports
        self._locals: list[set[str]] = []
        self._keeps_all = False

    def read(self, node: ast.AST | None) -> None:
        match node:
            case ast.Name(id=name, ctx=ast.Load()):
                self._load(node, name)
            case ast.Attribute(ctx=ast.Load()) if dotted(node, self._imports):
                self._load(node, _root(node))
            case ast.Import() | ast.ImportFrom():
                self._import(node)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda():
                self._nested_function(node)
            case _ if isinstance(node, _COMPREHENSIONS):
                with self._scope(_stored(part.target for part in node.generators)):
                    self._read_all(ast.iter_child_nodes(node))
                self.uses.reads |= _loaded(node.generators[0].iter) - set().union(*self._locals)
            case ast.AST():
                self._note_changes(node)
                self._read_all(ast.iter_child_nodes(node))

    def _note_changes(self, node: ast.AST) -> None:
        match node:
            case ast.Name(id=name) | ast.ClassDef(name=name) | ast.ExceptHandler(name=str(name)):
                self._bind(name)
            case ast.MatchAs(name=str(name)) | ast.MatchStar(name=str(name)):
                self._bind(name)
            case ast.Attribute() | ast.Subscript() if not isinstance(node.ctx, ast.Load):
                self._alter(node)
            case ast.AugAssign():
                self._alter(node.target)
            case ast.Global(names=names):
                self.uses.alters.update(names)
                self._use(*names)
            case ast.Call():
                self._call(node)

    def read_body(self, function: Function) -> None:
        """What a call of the function would use."""
        body = function.body if isinstance(function.body, list) else [function.body]
        own = _stored(body) | {arg.arg for arg in ast.walk(function.args) if type(arg) is ast.arg}
        with self._scope(own - _declared_global(body)):
            self._read_all(body)

    def _read_all(self, nodes: Iterable[ast.AST]) -> None:
        for node in nodes:
            self.read(node)

    @contextmanager
    def _scope(self, names: set[str]) -> Iterator[None]:
        self._locals.append(names)
        yield
        self._locals.pop()

    def _is_local(self, name: str) -> bool:
        return any(name in scope for scope in self._locals)

    def _use(self, *names: str) -> None:
        self.uses.reads.update(names)
        if self._keeps_all:
            self.uses.captures.update(names)

    def _bind(self, name: str) -> None:
        if not self._is_local(name):
            self.uses.binds.add(name)

    def _load(self, node: ast.AST, name: str) -> None:
        imported = dotted(node, self._imports)
        if not self._is_local(name):
            self._use(name)
        elif not imported:
            return
        if imported and not libraries.is_known(imported):
            self._use(WORLD)
        if libraries.is_of_the_machine(imported or name):
            self._use(WORLD)
        if libraries.cannot_be_followed(imported or name):
            self._use(ANYTHING)

    def _alter(self, target: ast.expr) -> None:
        name = _root(target)
        if name in self._imports and not isinstance(target, ast.Name):
            self._use(WORLD)
        elif name and not self._is_local(name):
            self._use(name)
            self.uses.alters.add(name)

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        if any("." in alias.name and not alias.asname for alias in node.names):
            self._use(WORLD)  # `import a.b` gives everyone's `a` an attribute
        for name, meaning in imported_names(node).items():
            self._bind(name)
            if not libraries.is_known(meaning):
                self._use(WORLD)
            if name == "*":
                self._use(ANYTHING)

    def _nested_function(self, function: Function) -> None:
        """Whoever holds it may call it at any time, so it keeps all that it reads."""
        if not isinstance(function, ast.Lambda):
            self._bind(function.name)
            self._read_all(function.decorator_list)
        self.read(function.args)
        before, self._keeps_all = self._keeps_all, True
        self.read_body(function)
        self._keeps_all = before

    def _call(self, call: ast.Call) -> None:
        imported = dotted(call.func, self._imports).rpartition(".")[2]
        name = call.func.attr if isinstance(call.func, ast.Attribute) else imported
        if libraries.writes_a_file(name) or libraries.sets_a_library(imported):
            self._use(WORLD)
        if call.args and libraries.method_looks_up_by_text(name, [*self._imports.values()]):
            self._use(ANYTHING)


def imported_names(node: ast.Import | ast.ImportFrom) -> dict[str, str]:
    """What each name that the statement binds stands for."""
    names = {}
    for alias in node.names:
        if isinstance(node, ast.ImportFrom):
            names[alias.asname or alias.name] = f"{node.module}.{alias.name}"
        elif alias.asname:
            names[alias.asname] = alias.name
        else:
            package = alias.name.partition(".")[0]
            names[package] = package
    return names


def _root(node: ast.AST) -> str:
    """The `a` of `a.b[0].c`. Empty if that starts from a call's result."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def _loaded(node: ast.AST) -> set[str]:
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}


def _stored(nodes: Iterable[ast.AST]) -> set[str]:
    """The names that these bind in their own scope."""
    names, pending = set(), list(nodes)
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names.add(node.name)
        elif not isinstance(node, (ast.Lambda, *_COMPREHENSIONS)):
            pending += ast.iter_child_nodes(node)
    return names


def _declared_global(body: Iterable[ast.AST]) -> set[str]:
    nodes = (node for statement in body for node in ast.walk(statement))
    return {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
