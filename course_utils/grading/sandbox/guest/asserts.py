"""Makes an ordinary test's bare `assert` say which values it compared, without its source."""

import ast
import reprlib
from typing import Any

from course_utils.checks import expect

WITNESS = "__witness__"
_WORDS = {
    ast.Eq: "",
    ast.Is: "",
    ast.NotEq: "anything but ",
    ast.Lt: "less than ",
    ast.LtE: "at most ",
    ast.Gt: "more than ",
    ast.GtE: "at least ",
}


class Witness:
    """Sees both sides of a comparison go by."""

    def __init__(self) -> None:
        self._sides: dict[str, Any] = {}

    def __call__(self, side: str, value: Any) -> Any:
        self._sides[side] = value
        return value

    def account(self, words: str) -> str:
        seen, due = self._sides["seen"], self._sides["due"]
        if not words and all(isinstance(x, float) or hasattr(x, "shape") for x in (seen, due)):
            try:
                expect.close(seen, due, "In this test", rtol=0, atol=0)
            except AssertionError as mismatch:
                return str(mismatch)
            except Exception:
                pass  # not numbers after all
        return f"In this test: got {reprlib.repr(seen)}; {words}{reprlib.repr(due)} is due."


class Explain(ast.NodeTransformer):
    def visit_Assert(self, node: ast.Assert) -> ast.Assert:
        match node.msg, node.test:
            case None, ast.Compare(left, [op], [right]) as test if type(op) in _WORDS:
                words = _WORDS[type(op)]
                swapped = not words and isinstance(left, ast.Constant)
                test.left = _watched("due" if swapped else "seen", left)
                test.comparators = [_watched("seen" if swapped else "due", right)]
            case None, ast.Call(function, [left, right, *_]) as call if ast.unparse(
                function
            ).endswith(("close", "array_equal")) and ast.Starred not in (type(left), type(right)):
                words = ""
                call.args[:2] = _watched("seen", left), _watched("due", right)
            case _:
                return node
        account = ast.Attribute(ast.Name(WITNESS, ast.Load()), "account", ast.Load())
        node.msg = ast.Call(account, [ast.Constant(words)], [])
        return node


def _watched(side: str, value: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(WITNESS, ast.Load()), [ast.Constant(side), value], [])
