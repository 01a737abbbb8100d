"""Markdown, LaTeX and outputs, on their way into a page."""

import base64
import html
import json
import re
from html.parser import HTMLParser

import pytest
from courses import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st

from course_utils.reports import content
from course_utils.reports.content import Content
from course_utils.reports.maths import FORMULA, mathml


@pytest.mark.parametrize("path", sorted(ROOT.glob("source/*/*.ipynb")), ids=lambda path: path.stem)
def test_every_formula_of_the_course_is_set(path):
    cells = json.loads(path.read_bytes())["cells"]
    for source in ("".join(c["source"]) for c in cells if c["cell_type"] == "markdown"):
        formulas = [match for match in FORMULA.finditer(source) if not match["code"]]
        assert [match[0] for match in formulas if not mathml(match).startswith("<math")] == []
        assert Content().markdown(source).count("<math") == len(formulas)


@pytest.mark.parametrize(
    ("source", "formulas", "part"),
    [
        ("$a*b$ and $c*d$", 2, "<mi>c</mi>"),
        ("So\n$$\na\n- b\n$$\nholds.", 1, 'display="block"'),
        ("| $|x|$ | b |\n|-|-|\n| 1 | 2 |", 1, "<td>2</td>"),
        ("\\begin{eqnarray}a &=& b\\end{eqnarray}", 1, "<mtable"),
        ("$$\\begin{split}a &= \\mbox{b}\\end{split} \\tag{1}$$", 1, "(1)"),
        ("\\\\(a\\\\) and \\\\[b\\\\]", 2, 'display="block"'),
        ("<div>$a<b$</div>", 1, "&lt;"),
        ("`$a` and `$b`", 0, "<code>$b</code>"),
        ("```sh\necho $a $b\n```", 0, "echo $a $b"),
        ("    echo $a $b", 0, "echo $a $b"),
        ("From \\$5 to \\$6", 0, "From $5 to $6"),
        ("![$x$](a.png)", 0, 'alt="$x$"'),
        ("$\\nonsense<$", 0, "<code>$\\nonsense&lt;$</code>"),
        ("$\\def\\a#1{\\a{#1#1}}\\a x$", 0, "\\def"),
    ],
)
def test_formulas_are_found_where_jupyter_finds_them(source, formulas, part):
    shown = Content().markdown(source)
    assert shown.count("<math") == formulas and part in shown


@pytest.mark.parametrize(
    "text",
    [
        "Use List<int> or dict<str, <b>>, not <script>.",
        "<!-- no --> a<b and c>d, &lt; and &amp;",
        "2*x*y is not x**2 + y**2, nor (a)*(b)*(c)",
        "Call __init__ and __len__ on my_own_name",
        "f[i](x) and m![0](y)",
        "[1]: Bishop",
        "It costs $5 or $6",
        "One line\nand the next",
    ],
)
def test_a_comment_keeps_its_text(text):
    shown = content.comment(text)
    assert set(re.findall(r"<(\w+)", shown)) <= {"p", "br"}
    assert html.unescape(re.sub("<[^>]*>", "", shown)).strip() == text


@pytest.mark.parametrize(
    ("text", "part"),
    [
        (r"Your \(\chi^2\) is off", "<msup><mi>χ</mi>"),
        (r"\\(a_1\\)", "<msub>"),
        (r"\[ \begin{aligned}a \\[2pt] b\end{aligned} \]", "<mtable"),
        ("$a<b$", "<mo>&lt;</mo>"),
        (r"\(\nonsense\)", r"<code>\(\nonsense\)</code>"),
        (r"`\(a\)`", r"<code>\(a\)</code>"),
        ("**Good (mostly)**, *but*", "<strong>Good (mostly)</strong>, <em>but</em>"),
        ("***both***", "<em><strong>both</strong></em>"),
        ("[notes](https://example.org/a)", 'href="https://example.org/a"'),
    ],
)
def test_a_comment_has_maths_and_markdown(text, part):
    assert part in content.comment(text)


class Inspector(HTMLParser):
    def handle_starttag(self, tag, attributes):
        assert tag not in ("script", "style", "svg", "iframe", "form", "input", "meta", "base")
        for name, value in attributes:
            assert not name.startswith("on") and name not in ("id", "class", "name")
            assert name != "src" or value.startswith("data:image/")
            assert name != "href" or re.match("https?:|mailto:", value)
            assert name != "style" or not re.search("position|url", value)


PARTS = """<script> </script> <img src=x onerror=a()> <svg> <style> </style> <math> <mtext> </math>
    <table> <td style='position:fixed' id=a <a href=javascript:a() href=//b > < " ' <!-- --> $ $$ `
    ``` ![ [ ]( ) \\text{ } \\href{javascript:a()}{ \\begin{align} \\end{align} &#0; attachment:"""


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*PARTS.split(), " ", "\n", "\n\n"]) | st.text(max_size=3)))
def test_any_text_renders_and_stays_inert(parts):
    text, renderer = "".join(parts), Content()
    Inspector().feed(renderer.markdown(text))
    Inspector().feed(content.comment(text))
    for mime in ("text/html", "text/latex", "text/plain", "image/png", "image/svg+xml"):
        Inspector().feed(renderer.output({"output_type": "display_data", "data": {mime: text}}))


def test_image_files_come_only_from_the_students_folder_and_within_the_limit(tmp_path, monkeypatch):
    (folder := tmp_path / "own").mkdir()
    (tmp_path / "other.png").write_bytes(b"other")
    (folder / "a b.png").write_bytes(data := b"own" * 200_000)
    (folder / "notes.txt").write_bytes(b"notes")
    refused = f"![](../other.png) ![]({tmp_path}/other.png) ![](notes.txt) ![](none.png)"
    assert "src=" not in Content(folder).markdown(refused)
    monkeypatch.setattr(content, "MAX_LINKED_MB", 1)
    assert (
        Content(folder).markdown("![](a%20b.png)" * 9).count(base64.b64encode(data).decode()) == 2
    )


def test_markup_past_the_limit_is_shown_as_text():
    assert Content().markdown("<div>" * 10_001).startswith("<pre>&lt;div&gt;")
    assert Content().markdown("|a" * 200 + "\n" + "|-" * 200 + "\nb" * 200).startswith("<pre>")


def test_a_progress_bar_shows_its_last_state():
    assert content.plain("\x1b[31m10%\r100%\x1b[0m\r\ndone\n") == "<pre>100%\ndone</pre>"
