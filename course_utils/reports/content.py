"""Whatever a notebook holds, as HTML that can run nothing and fetch nothing."""

import base64
import functools
import html
import mimetypes
import re
import secrets
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import nh3
from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from course_utils.reports.maths import FORMULA, FORMULA_IN_COMMENT, mathml

MAX_TAGS = 10_000  # of one cell or output: parsers are quadratic in the depth of nesting
MAX_HIGHLIGHTED = 20_000  # characters of one cell
MAX_LINKED_MB = 64  # of the attachments and image files that one page's text refers to

_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp", "image/svg+xml")
_MATHML = """math menclose merror mfrac mi mmultiscripts mn mo mover mpadded mphantom mprescripts
    mroot mrow ms mspace msqrt mstyle msub msubsup msup mtable mtd mtext mtr munder munderover"""
_MATHML_ATTRIBUTES = """accent accentunder depth display displaystyle form height largeop
    linethickness lspace mathvariant maxsize minsize movablelimits notation rspace scriptlevel
    stretchy style symmetric voffset width"""
_ALLOWED: dict[str, Any] = {
    "tags": nh3.ALLOWED_TAGS | {"tfoot", *_MATHML.split()},
    "attributes": nh3.ALLOWED_ATTRIBUTES
    | dict.fromkeys(_MATHML.split(), set(_MATHML_ATTRIBUTES.split()))
    | {tag: {"style", "colspan", "rowspan"} for tag in ("td", "th")},
    "filter_style_properties": {"color", "text-align", "justify-items", "width", "math-style"}
    | {"padding-left", "padding-right"},
    "url_schemes": {"http", "https", "mailto", "data", "attachment"},
}
_ANSI = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_MARK = f"x{secrets.token_hex(8)}x"  # stands around a formula's number; no text can forge it
_LIFTED = re.compile(f"{_MARK}([0-9]+){_MARK}")
_LITERAL_OR_LIFTED = re.compile(f"<code[^<]*|<[^<>]*|{_LIFTED.pattern}")
_parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_WEB = ("http://", "https://", "mailto:")
_CODE_NOT_EMPHASIS = re.compile(r"(?<=[\w)\]])\*+(?=[\w(])|(?<!_)__\w{1,80}?__", re.ASCII)
_lexer, _formatter = PythonLexer(stripnl=False), HtmlFormatter(nowrap=True)


class Content:
    """Renders the cells and outputs of one page. Image files may come from `folder`."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder and folder.resolve()
        self._room = MAX_LINKED_MB * 2**20

    def markdown(self, source: str, attachments: Mapping[str, Any] = {}) -> Markup:
        if "![" not in source and "<img" not in source.lower():
            return _without_images(source)
        return _markdown(source, functools.partial(self._linked, attachments))

    def output(self, output: Mapping[str, Any]) -> Markup:
        if output["output_type"] == "stream":
            return plain(joined(output["text"]))
        if output["output_type"] == "error":
            return plain("\n".join(output["traceback"]))
        data = output["data"]
        if address := _embedded(data):
            return Markup('<img src="{}" alt="A figure">').format(address)
        if "text/html" in data:
            shown = _cleaned(joined(data["text/html"]), functools.partial(self._linked, {}))
            if "<img" in shown or nh3.clean(shown, tags=set()).strip():
                return shown
        for mime in ("text/markdown", "text/latex"):
            if mime in data:
                return self.markdown(joined(data[mime]))
        return plain(joined(data.get("text/plain", "")))

    def _linked(self, attachments: Mapping[str, Any], address: str) -> str | None:
        name = unquote(address)
        if self._room <= 0:
            return None
        if name.startswith("attachment:"):
            found = _embedded(attachments.get(name.removeprefix("attachment:"), {}))
        else:
            found = self._file(name)
        self._room -= len(found or "")
        return found

    def _file(self, name: str) -> str | None:
        with suppress(OSError, ValueError):
            mime = mimetypes.guess_type(name)[0]
            if self._folder and mime in _IMAGES:
                path = (self._folder / name).resolve()
                if path.is_relative_to(self._folder):
                    return f"data:{mime};base64,{base64.b64encode(path.read_bytes()).decode()}"
        return None


class _CommentParser(MarkdownIt):
    """Markdown without the parts that would swallow a piece of code in a sentence."""

    def __init__(self) -> None:
        super().__init__("commonmark", {"html": False, "breaks": True})
        self.enable(["table", "strikethrough"]).disable(["entity", "image", "reference"])
        self.inline.ruler.before("emphasis", "code_not_emphasis", self._keep_code)

    def validateLink(self, url: str) -> bool:
        """`f[i](x)` is no link."""
        return url.startswith(_WEB)

    @staticmethod
    def _keep_code(state: StateInline, silent: bool) -> bool:
        """Such as `a*b*c` and `__init__`."""
        found = _CODE_NOT_EMPHASIS.match(state.src, state.pos, state.posMax)
        if found:
            state.pending += "" if silent else found[0]
            state.pos = found.end()
        return bool(found)


_comment_parser = _CommentParser()


@functools.lru_cache(maxsize=512)
def comment(text: str) -> Markup:
    """What a TA typed. It may use Markdown and LaTeX, and anything like HTML stays text."""
    return _markdown(text, lambda _: None, _comment_parser, FORMULA_IN_COMMENT)


def joined(text: str | list[str]) -> str:
    """Jupyter saves text as a list of lines."""
    return text if isinstance(text, str) else "".join(text)


def plain(text: str) -> Markup:
    """As a terminal would leave it: no colour codes, and a progress bar's last state only."""
    lines = (line.rstrip("\r").rpartition("\r")[2] for line in _ANSI.sub("", text).split("\n"))
    return Markup("<pre>{}</pre>").format("\n".join(lines).rstrip())


@functools.lru_cache(maxsize=1024)
def code(source: str) -> Markup:
    short = len(source) <= MAX_HIGHLIGHTED
    coloured = Markup(highlight(source, _lexer, _formatter).rstrip("\n")) if short else source
    return Markup("<pre>{}</pre>").format(coloured)


def _embedded(bundle: Mapping[str, Any]) -> str | None:
    """An image's data address. In an <img>, even an SVG can run and fetch nothing."""
    for mime in _IMAGES:
        if mime in bundle:
            data = joined(bundle[mime])
            if "<" in data:
                data = base64.b64encode(data.encode(errors="replace")).decode()
            return f"data:{mime};base64,{''.join(data.split())}"
    return None


@functools.lru_cache(maxsize=512)  # the instructor's text is the same on every student's page
def _without_images(source: str) -> Markup:
    return _markdown(source, lambda _: None)


def _markdown(
    source: str,
    find_image: Callable[[str], str | None],
    parser: MarkdownIt = _parser,
    formula: re.Pattern[str] = FORMULA,
) -> Markup:
    lines = source.split("\n")
    table_cells = len(lines) * max(line.count("|") for line in lines)  # short rows get padded
    if sum(map(source.count, "<$[*")) + table_cells > MAX_TAGS:
        return plain(source)
    formulas: list[re.Match[str]] = []

    def lift(match: re.Match[str]) -> str:
        if match["code"]:
            return match[0]
        formulas.append(match)
        return f"{_MARK}{len(formulas) - 1}{_MARK}"

    def put_back(match: re.Match[str]) -> str:
        if match[1]:
            return mathml(formulas[int(match[1])])
        return _LIFTED.sub(lambda lifted: html.escape(formulas[int(lifted[1])][0]), match[0])

    rendered = parser.render(formula.sub(lift, source))
    return _sanitised(_LITERAL_OR_LIFTED.sub(put_back, rendered), find_image)


def _cleaned(markup: str, find_image: Callable[[str], str | None]) -> Markup:
    return Markup() if markup.count("<") > MAX_TAGS else _sanitised(markup, find_image)


def _sanitised(markup: str, find_image: Callable[[str], str | None]) -> Markup:
    def address(tag: str, name: str, value: str) -> str | None:
        if name == "src":
            return value if value.startswith("data:image/") else find_image(value)
        if name == "href":
            return value if value.startswith(_WEB) else None
        return value

    return Markup(nh3.clean(markup, attribute_filter=address, **_ALLOWED))
