"""LaTeX as MathML, which browsers set without script, fonts to fetch or a network."""

import html
import re

from math_core import LatexError, LatexToMathML

MAX_FORMULA_CHARACTERS = 4_000

_ENVIRONMENTS = "equation|align|aligned|alignat|gather|multline|eqnarray|array|cases|[bpv]?matrix"


def _formulas(backslashes: str, after_dollar: str) -> re.Pattern[str]:
    """As in Jupyter, formulas are found before Markdown can read their * and _, but not in code."""
    return re.compile(
        r"(?P<code>^[ ]{0,3}(?P<fence>```|~~~)[^`\n]*\n.*?(?:^[ ]*(?P=fence)|\Z)"
        r"|``[^\n]+?``|`[^`\n]+`|\\\$)"
        r"|\$\$(?P<display>.+?)\$\$"
        rf"|\$(?P<inline>(?:[^$\\\n]|\\[^\n]|\n(?!\n))++)\${after_dollar}"
        rf"|(?P<square>{backslashes})\[(?P<bracketed>(?:(?!(?<!\\)(?P=square)\[).)+?)(?P=square)\]"
        rf"|(?P<round>{backslashes})\((?P<parenthesised>(?:(?!(?P=round)\().)+?)(?P=round)\)"
        rf"|(?P<whole>(?P<begin>\\begin\{{(?P<name>(?:{_ENVIRONMENTS})\*?)\}})"
        r"(?:(?!(?P=begin)).)*?\\end\{(?P=name)\})",
        re.DOTALL | re.MULTILINE,
    )


FORMULA = _formulas(backslashes=r"\\\\", after_dollar="")
# People write \( with the one backslash that LaTeX has, and "$5 or $6" for prices.
FORMULA_IN_COMMENT = _formulas(backslashes=r"\\\\?", after_dollar="(?![0-9])")
# A macro that doubles its argument would use up all memory within the converter's own limit.
_DEFINITION = re.compile(r"\\([egx]?def|let|(re)?new[a-z]+|provide[a-z]+|Declare\w+)(?![a-zA-Z])")
# What Jupyter accepts, in the converter's terms. Equations are not numbered there either.
_RESPELLINGS = (
    (r"\\(begin|end)\{split\}", r"\\\1{aligned}"),
    (r"\\(begin|end)\{(equation|align|alignat|gather|multline)\}", r"\\\1{\2*}"),
    (r"\\begin\{eqnarray\*?\}", r"\\begin{array}{rcl}"),
    (r"\\end\{eqnarray\*?\}", r"\\end{array}"),
    (r"\\tag\{([^{}]*)\}", r"\\qquad\\text{(\1)}"),
    (r"\\mbox\b", r"\\text"),
)
_converter = LatexToMathML(allow_unreliable_rendering=True, fancy_error=False)


def mathml(formula: re.Match[str]) -> str:
    """A match of `FORMULA`. One that cannot be set is shown as it was written."""
    inline = formula["inline"] or formula["parenthesised"]
    latex = inline or formula["display"] or formula["bracketed"] or formula["whole"]
    as_written = f"<code>{html.escape(formula[0])}</code>"
    if len(latex) > MAX_FORMULA_CHARACTERS or _DEFINITION.search(latex):
        return as_written
    for old, new in _RESPELLINGS:
        latex = re.sub(old, new, latex)
    try:
        return _converter.convert_with_local_state(latex, displaystyle=not inline)
    except LatexError:
        return as_written
