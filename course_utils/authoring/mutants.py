"""Mechanical alterations of an answer's solution regions, one small change each."""

import hashlib
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import libcst as cst
from libcst.metadata import CodeRange, MetadataWrapper, PositionProvider

from course_utils.model import syntax
from course_utils.model.assignment import Cell
from course_utils.model.markers import SOLUTION

_OPERATORS: dict[type, Any] = {
    cst.Add: cst.Subtract,
    cst.Subtract: cst.Add,
    cst.Multiply: cst.Divide,
    cst.Divide: cst.Multiply,
    cst.FloorDivide: cst.Multiply,
    cst.Modulo: cst.FloorDivide,
    cst.Power: cst.Multiply,
    cst.MatrixMultiply: cst.Multiply,
    cst.BitAnd: cst.BitOr,
    cst.BitOr: cst.BitAnd,
    cst.And: cst.Or,
    cst.Or: cst.And,
    cst.AddAssign: cst.SubtractAssign,
    cst.SubtractAssign: cst.AddAssign,
    cst.MultiplyAssign: cst.DivideAssign,
    cst.DivideAssign: cst.MultiplyAssign,
    cst.Equal: cst.NotEqual,
    cst.NotEqual: cst.Equal,
    cst.Is: cst.IsNot,
    cst.IsNot: cst.Is,
    cst.In: cst.NotIn,
    cst.NotIn: cst.In,
}
_ORDERINGS: dict[type, Any] = {
    cst.LessThan: (cst.LessThanEqual, cst.GreaterThan),
    cst.LessThanEqual: (cst.LessThan, cst.GreaterThan),
    cst.GreaterThan: (cst.GreaterThanEqual, cst.LessThan),
    cst.GreaterThanEqual: (cst.GreaterThan, cst.LessThan),
}
_OPPOSITES = {
    "True": "False",
    "min": "max",
    "argmin": "argmax",
    "minimum": "maximum",
    "sum": "mean",
    "sin": "cos",
    "exp": "log",
    "zeros": "ones",
    "any": "all",
}
_OPPOSITES |= {second: first for first, second in _OPPOSITES.items()}
_DROPPED_STATEMENTS = (cst.Expr, cst.Assign, cst.AugAssign, cst.Return, cst.Break, cst.Continue)
_DROPPED_KEYWORDS = ("axis", "dim", "keepdim", "keepdims")


@dataclass
class Mutant:
    id: str  # stays the same while the lines that it changes do
    source: str


def mutants(cell: Cell) -> list[Mutant]:
    """Every different source that one alteration makes of an answer cell's solution."""
    lines = cell.solution.split("\n")
    found: dict[str, Mutant] = {}
    seen = {cell.solution}
    for place, source in _altered_sources(cell.solution):
        if source in seen:
            continue
        seen.add(source)
        before = lines[place.start.line - 1 : place.end.line]
        after = [line for line in source.split("\n") if line not in lines]
        name = _unused_id(cell.name, "".join([*before, "->", *after]), found)
        found[name] = Mutant(name, source)
    return list(found.values())


def _unused_id(exercise: str, change: str, taken: Container[str]) -> str:
    """An id made from the text of the change. Banks record these ids, so the recipe must stay."""
    text = syntax.squeezed(change)
    while True:
        digest = hashlib.sha256(text.encode()).hexdigest()
        name = f"{exercise}-{digest[:8]}"
        if name not in taken:
            return name
        text += "'"  # the same line stands twice in the cell


def _altered_sources(solution: str) -> Iterator[tuple[CodeRange, str]]:
    """Where each alteration lies, and the whole cell after it."""
    tree = _parse(solution)
    if tree is None:
        return
    has_regions = SOLUTION.opens_in(solution)  # a cell without markers is all solution
    solution_lines = SOLUTION.line_numbers(solution)
    for node, place in tree.resolve(PositionProvider).items():
        if has_regions and place.start.line not in solution_lines:
            continue
        for replacement in _alterations(node):
            altered = tree.module.deep_replace(node, replacement)
            yield place, syntax.with_magics(altered.code)


def _parse(source: str) -> MetadataWrapper | None:
    for python in (source, syntax.without_magics(source)):
        with suppress(cst.ParserSyntaxError):
            return MetadataWrapper(cst.parse_module(python))
    return None


def _alterations(node: Any) -> Iterator[Any]:
    """The nodes that a slip might have put in this one's place."""
    if type(node) in _OPERATORS:
        yield _OPERATORS[type(node)]()
    for ordering in _ORDERINGS.get(type(node), ()):
        yield ordering()
    match node:
        case cst.UnaryOperation(expression=operand):
            yield operand.with_changes(
                lpar=[*node.lpar, *operand.lpar], rpar=[*operand.rpar, *node.rpar]
            )
        case cst.Integer():
            yield node.with_changes(value=str(node.evaluated_value + 1))
            if node.evaluated_value == 1:  # an axis, as often as not
                yield node.with_changes(value="0")
        case cst.Float():
            yield node.with_changes(value=repr(2 * node.evaluated_value or 1.0))
        case cst.Name(value=name) if name in _OPPOSITES:
            yield node.with_changes(value=_OPPOSITES[name])
        case cst.Attribute(attr=cst.Name(value="T")):
            yield node.value
        case cst.Call():
            yield from _altered_calls(node)
        case cst.Expr(value=cst.SimpleString()):
            pass  # dropping a docstring changes nothing
        case _ if isinstance(node, _DROPPED_STATEMENTS):
            yield cst.Pass()


def _altered_calls(call: cst.Call) -> Iterator[Any]:
    """`f(x)` and `x.f()` become `x`, and an argument such as `axis=0` is dropped."""
    positional = [arg for arg in call.args if arg.keyword is None and not arg.star]
    if len(positional) == 1:
        yield positional[0].value.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
    elif not positional and isinstance(call.func, cst.Attribute):
        yield call.func.value
    for arg in call.args:
        if arg.keyword and arg.keyword.value in _DROPPED_KEYWORDS:
            yield call.with_changes(args=[other for other in call.args if other is not arg])
