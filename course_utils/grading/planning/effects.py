"""What running one cell may read and change, told from its code. In doubt, it may do more."""

import ast
import functools
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from course_utils.grading.planning import libraries
from course_utils.grading.planning.uses import (
    ANYTHING,
    WORLD,
    Reader,
    Uses,
    dotted,
    imported_names,
)
from course_utils.model import syntax

Imports = frozenset[tuple[str, str]]  # each name that was imported, and what it stands for
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_HARMLESS_MAGIC = re.compile(
    r"%%time\b|%(matplotlib inline|config \S*figure_format|load_ext autoreload|autoreload)"
)
_PLAIN_COMMAND = re.compile(r"(!|%pip |%conda )[^${]*$")  # it uses no variable
_OWN_CLASS = re.compile(r"^cls\.|^type\(|\.__class__\.")
_PLAIN_SEED = re.compile(r"\w+(\(\))?( \+ \d+)?")
_HELP = re.compile(r"(?m)^(\?+[\w.]+|[\w.]+\?+) *$")


@dataclass
class Effects:
    reads: set[str] = field(default_factory=set)  # before the cell itself has bound them
    binds: set[str] = field(default_factory=set)
    reads_own: set[str] = field(default_factory=set)  # once the cell has bound them
    changeable: set[str] = field(default_factory=set)  # not a plain function, number or library
    # By variable: the names whose objects it may hold, and those that a lambda in it looks up.
    holds: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    captures: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    # By function or class: what a call of it uses.
    definitions: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    seeds: set[str] = field(default_factory=set)  # the global generators that it seeds first


def imports_of(sources: Iterable[str]) -> Imports:
    """The names that the notebook imports, always with one meaning."""
    meanings = defaultdict(set)
    for source in sources:
        for name, meaning in _imported(source):
            meanings[name].add(meaning)
    return frozenset((name, min(found)) for name, found in meanings.items() if len(found) == 1)


@functools.lru_cache(1024)
def _imported(source: str) -> list[tuple[str, str]]:
    nodes = syntax.nodes(source) if "import" in source else ()
    statements = [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    return [pair for statement in statements for pair in imported_names(statement).items()]


@functools.lru_cache(1024)
def effects_of(source: str, imports: Imports) -> Effects:
    """The result is shared between callers, who must not change it."""
    source = _HELP.sub("", source)
    cell = _Cell(dict(imports))
    try:
        cell.read_seeds(syntax.statements(source))
        cell.read_block(syntax.statements(source), bound=set())
    except RecursionError:
        cell.may_do(ANYTHING)
    for magic in syntax.magics(source):
        if _PLAIN_COMMAND.match(magic):
            cell.may_do(WORLD)
        elif not _HARMLESS_MAGIC.match(magic):
            cell.may_do(ANYTHING)
    if not syntax.is_readable(source):  # IPython may understand more than we do
        cell.may_do(ANYTHING)
    return cell.effects


class _Cell:
    def __init__(self, imports: dict[str, str]) -> None:
        self.effects, self._imports = Effects(), imports
        self._constants: set[str] = set()

    def may_do(self, name: str) -> None:
        self.effects.reads.add(name)

    def read_seeds(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            match statement:
                case (
                    ast.Expr(ast.Call(function, [seed]))
                    | ast.Assign(value=ast.Call(function, [seed]))
                ) if stream := libraries.SEEDS.get(dotted(function, self._imports)):
                    if not _PLAIN_SEED.fullmatch(ast.unparse(seed)):  # it may fail, or be drawn
                        return
                    self.effects.seeds.add(stream)
                case ast.Assign(value=ast.Constant() | ast.Tuple() as value):
                    if not self._is_constant(value):
                        return
                case ast.Import() | ast.ImportFrom():
                    continue
                case ast.FunctionDef() if self._has_a_plain_head(statement):
                    continue
                case _:
                    return

    def read_block(self, statements: list[ast.stmt], bound: set[str]) -> None:
        """`bound` has the names that the cell is sure to have bound by now, and grows."""
        for statement in statements:
            match statement:
                case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                    self._define(statement, bound)
                case ast.For():
                    inside = set(bound)
                    self._run([statement.iter, statement.target], inside)
                    self.read_block(statement.body, inside)
                    self.read_block(statement.orelse, set(bound))
                case ast.If() | ast.While():
                    self._run([statement.test], set(bound))
                    self.read_block(statement.body, set(bound))
                    self.read_block(statement.orelse, set(bound))
                case ast.With():
                    self._run(statement.items, bound)
                    self.read_block(statement.body, set(bound))
                case ast.Import() | ast.ImportFrom() if self._has_one_meaning(statement):
                    bound |= self._note([statement], bound).binds
                case ast.Assign(targets, value) if self._is_constant(value) and all(
                    map(_is_names, targets)
                ):
                    names = self._note([statement], bound).binds
                    self._constants |= names
                    bound |= names
                case ast.Assign() | ast.Import() | ast.ImportFrom():
                    self._run([statement], bound)
                case _:
                    self._run([statement], set(bound))

    def _has_one_meaning(self, statement: ast.Import | ast.ImportFrom) -> bool:
        return imported_names(statement).keys() <= self._imports.keys()

    def _note(self, nodes: Iterable[ast.AST], bound: set[str]) -> Uses:
        reader = Reader(self._imports)
        for node in nodes:
            reader.read(node)
        uses, effects = reader.uses, self.effects
        effects.reads |= uses.reads - bound
        effects.reads_own |= uses.reads & bound
        effects.binds |= uses.binds
        effects.changeable |= uses.alters
        return uses

    def _run(self, nodes: Iterable[ast.AST], bound: set[str]) -> None:
        """Afterwards, each object that they name may hold any of the others."""
        uses = self._note(nodes, bound)
        self.effects.changeable |= uses.binds
        for name in uses.binds | uses.reads:
            self.effects.holds[name] |= uses.reads | uses.binds
            self.effects.captures[name] |= uses.captures
        self._constants -= uses.binds
        bound |= uses.binds

    def _define(self, definition: _Definition, bound: set[str]) -> None:
        """Its decorators, defaults and class attributes run now, and its bodies when called."""
        now: list[ast.AST] = []
        later = Reader(self._imports)
        has_state = self._split(definition, now, later)
        name, effects = definition.name, self.effects
        uses = self._note(now, bound)
        effects.binds.add(name)
        effects.definitions[name] |= later.uses.reads | uses.reads
        effects.changeable |= later.uses.alters | ({name} if has_state else set())
        for keeper in later.uses.reads:
            effects.captures[keeper] |= later.uses.reads
        bound.add(name)

    def _split(self, definition: _Definition, now: list[ast.AST], later: Reader) -> bool:
        """Returns whether the definition may keep something from call to call."""
        now += definition.decorator_list
        has_state = not self._has_a_plain_head(definition)
        if not isinstance(definition, ast.ClassDef):
            later.read_body(definition)
            now += filter(None, [definition.args, definition.returns])
            return has_state or _may_alter_its_class(definition)
        now += [*definition.bases, *definition.keywords]
        for part in definition.body:
            if isinstance(part, _Definition):
                has_state |= self._split(part, now, later)
            elif not isinstance(part, ast.Expr | ast.Pass):
                now.append(part)
                has_state = True
        return has_state

    def _has_a_plain_head(self, definition: _Definition) -> bool:
        """Do its decorators and defaults surely make nothing that could change?"""
        if not all(map(self._is_from_a_library, definition.decorator_list)):
            return False
        if isinstance(definition, ast.ClassDef):
            return True
        defaults = filter(None, [*definition.args.defaults, *definition.args.kw_defaults])
        return all(map(self._is_fixed, defaults))

    def _is_from_a_library(self, decorator: ast.expr) -> bool:
        function = decorator.func if isinstance(decorator, ast.Call) else decorator
        meaning = dotted(function, self._imports)
        if meaning.startswith("functools.") and meaning != "functools.partial":
            return False  # it is a cache or a registry
        return bool(meaning) or ast.unparse(function) in ("staticmethod", "property")

    def _is_fixed(self, default: ast.expr) -> bool:
        """A name's own object is followed through `holds`."""
        return isinstance(default, ast.Name | ast.Attribute) or self._is_constant(default)

    def _is_constant(self, value: ast.expr) -> bool:
        """Is it surely a number, a string, a device or a tuple of those?"""
        match value:
            case ast.Constant():
                return True
            case ast.Name(name):
                return name in self._constants
            case ast.Attribute():
                return libraries.gives_a_number(dotted(value, self._imports))
            case ast.Tuple(parts):
                return all(map(self._is_constant, parts))
            case ast.BinOp(left, _, right):
                return self._is_constant(left) and self._is_constant(right)
            case ast.UnaryOp(_, operand):
                return self._is_constant(operand)
            case ast.IfExp(_, one, other):
                return self._is_constant(one) and self._is_constant(other)
            case ast.Call(function) if libraries.gives_a_device(dotted(function, self._imports)):
                return True
            case ast.Call(function, [argument], []) if not isinstance(argument, ast.Tuple):
                name = dotted(function, self._imports) or ast.unparse(function)
                return libraries.gives_a_number(name) and self._is_constant(argument)
        return False


def _may_alter_its_class(method: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    attributes = (node for node in ast.walk(method) if isinstance(node, ast.Attribute))
    stored = (ast.unparse(node) for node in attributes if not isinstance(node.ctx, ast.Load))
    return method.name == "__new__" or any(map(_OWN_CLASS.search, stored))


def _is_names(target: ast.expr) -> bool:
    parts = target.elts if isinstance(target, ast.Tuple) else [target]
    return all(isinstance(part, ast.Name) for part in parts)
