"""Mechanical alterations of an answer's solution regions, one small change each."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from course_utils.model.assignment import Cell
from course_utils.model.syntax import squeezed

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
_PAIRS = [("True", "False"), ("min", "max"), ("argmin", "argmax"), ("minimum", "maximum")]
_PAIRS += [("sum", "mean"), ("sin", "cos"), ("exp", "log"), ("zeros", "ones"), ("any", "all")]
_NAMES = dict(_PAIRS) | {b: a for a, b in _PAIRS}


@dataclass
class Mutant:
    id: str  # stays the same while the lines that it changes do
    source: str


def mutants(cell: Cell) -> list[Mutant]:
    try:
        wrapper = MetadataWrapper(cst.parse_module(_without_magics(cell.solution)))
    except cst.ParserSyntaxError:
        return []
    lines, inside = cell.solution.split("\n"), _solution_lines(cell.solution)
    found: dict[str, Mutant] = {}
    for node, place in wrapper.resolve(PositionProvider).items():
        for replacement in _alterations(node) if place.start.line in inside else ():
            source = wrapper.module.deep_replace(node, replacement).code.replace(_MAGIC, "")
            changed = [line for line in source.split("\n") if line not in lines]
            original = lines[place.start.line - 1 : place.end.line]
            text = squeezed("".join([*original, "->", *changed]))
            while (name := f"{cell.name}-{hashlib.sha256(text.encode()).hexdigest()[:8]}") in {
                mutant.id for mutant in found.values()
            }:
                text += "'"  # the same line stands twice in the cell
            if source != cell.solution:
                found.setdefault(source, Mutant(name, source))
    return list(found.values())


_MAGIC = "pass  # magic: "


def _without_magics(source: str) -> str:
    try:
        cst.parse_module(source)
        return source
    except cst.ParserSyntaxError:
        return re.sub(r"(?m)^([ \t]*)(?=[%!])", rf"\1{_MAGIC}", source)


def _solution_lines(source: str) -> set[int]:
    """Numbered from 1. A cell without markers is all solution."""
    inside, numbers = "BEGIN SOLUTION" not in source, set()
    for number, line in enumerate(source.split("\n"), 1):
        inside = (inside or "BEGIN SOLUTION" in line) and "END SOLUTION" not in line
        numbers |= {number} if inside else set()
    return numbers


def _alterations(node: Any) -> Iterator[Any]:
    if type(node) in _OPERATORS:
        yield _OPERATORS[type(node)]()
    yield from (ordering() for ordering in _ORDERINGS.get(type(node), ()))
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
        case cst.Name(value=name) if name in _NAMES:
            yield node.with_changes(value=_NAMES[name])
        case cst.Attribute(attr=cst.Name(value="T")):
            yield node.value
        case cst.Call():
            yield from _altered_calls(node)
        case cst.Expr(value=cst.SimpleString()):
            pass
        case (
            cst.Expr()
            | cst.Assign()
            | cst.AugAssign()
            | cst.Return()
            | cst.Break()
            | cst.Continue()
        ):
            yield cst.Pass()


def _altered_calls(call: cst.Call) -> Iterator[Any]:
    positional = [arg for arg in call.args if arg.keyword is None and not arg.star]
    if len(positional) == 1:
        yield positional[0].value.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
    elif not positional and isinstance(call.func, cst.Attribute):
        yield call.func.value
    for arg in call.args:
        if arg.keyword and arg.keyword.value in ("axis", "dim", "keepdim", "keepdims"):
            yield call.with_changes(args=[other for other in call.args if other is not arg])
