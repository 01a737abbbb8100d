"""Every option of nbgrader's three commands is honoured, or refused by name."""

import math
import re

import pytest
from courses import ROOT, Classroom, cell, find, function, graded, notebook, ordinary
from nbconvert.exporters import HTMLExporter, NotebookExporter
from nbconvert.writers import FilesWriter
from nbgrader.apps import AutogradeApp, GenerateAssignmentApp, GenerateFeedbackApp
from nbgrader.converters import Autograde, GenerateAssignment, GenerateFeedback
from nbgrader.coursedir import CourseDirectory
from nbgrader.plugins import LateSubmissionPlugin
from nbgrader.preprocessors import Execute, SaveCells
from traitlets import Bool, Callable, Dict, Enum, List, Type
from traitlets.config import Config

from course_utils.classroom.internals import open_course
from course_utils.classroom.settings.options import REFUSED, unsupported
from course_utils.classroom.source.load import load_assignment

APPS = (AutogradeApp, GenerateAssignmentApp, GenerateFeedbackApp)
CONVERTERS = (Autograde, GenerateAssignment, GenerateFeedback)
MANUAL = (ROOT / "docs/settings.md").read_text()


def nbgraders_options():
    classes = {*APPS, *CONVERTERS, CourseDirectory, LateSubmissionPlugin}
    classes |= {NotebookExporter, HTMLExporter, FilesWriter}
    for converter in CONVERTERS:
        for name, trait in converter.class_traits(config=True).items():
            if name.endswith("preprocessors"):
                classes.update(trait.default())
    return {(kind.__name__, name) for kind in classes for name in kind.class_traits(config=True)}


def listed_under(heading):
    """The options in one section's tables: classes in the first column, names in the second."""
    section = MANUAL.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    options = []
    for row in re.findall(r"(?m)^\| (`.*)", section):
        classes, names = (re.findall(r"`(\w+)`", column) for column in row.split("|")[:2])
        options += [(kind, name) for kind in classes for name in names]
    return options


REFUSALS = [
    (kind, name) for kind, rows in REFUSED.items() for names in rows for name in names.split()
]


def test_every_option_is_in_exactly_one_of_the_manuals_lists():
    refused = listed_under("Refused")
    listed = refused + listed_under("Honoured") + listed_under("Met another way")
    assert sorted(listed) == sorted(nbgraders_options())
    assert set(refused) == {(kind.__name__, name) for kind, name in REFUSALS}


def test_every_flag_and_alias_is_in_the_manual():
    for app in APPS:
        for name in [*app.flags, *app.aliases]:
            assert f"`--{name}`" in MANUAL or f"`-{name}`" in MANUAL


def refusals(tmp_path, config):
    directory = CourseDirectory(root=str(tmp_path))
    converters = [kind(coursedir=directory, config=Config(config)) for kind in CONVERTERS]
    return [line for converter in converters for line in unsupported(converter)]


def another_value(trait):
    if isinstance(trait, Type):
        return type("Own", (HTMLExporter if trait.name == "exporter_class" else trait.klass,), {})
    special = {"preprocessors": ["nbconvert.preprocessors.Preprocessor"], "language_code": "fr"}
    if trait.name in special:
        return special[trait.name]
    values = {Bool: not trait.default(), List: ["x"], Dict: {"x": len}, Callable: len, Enum: 3}
    return next((value for kind, value in values.items() if isinstance(trait, kind)), ".x")


@pytest.mark.parametrize(
    ("kind", "name"), REFUSALS, ids=lambda value: getattr(value, "__name__", value)
)
def test_a_refused_option_is_named(tmp_path, kind, name):
    config = {kind.__name__: {name: another_value(kind.class_traits()[name])}}
    assert any(line.startswith(f"{kind.__name__}.{name}: ") for line in refusals(tmp_path, config))


def stock_list(converter, option, without=None):
    return [step for step in converter.class_traits()[option].default() if step is not without]


class Own(SaveCells):
    pass


STEPS = stock_list(Autograde, "autograde_preprocessors")
FEEDBACK = stock_list(GenerateFeedback, "preprocessors")
STOCK = "nbgrader.preprocessors."


@pytest.mark.parametrize(
    ("config", "refusal"),
    [
        ({}, None),
        ({"ExecutePreprocessor": {"interrupt_on_timeout": True, "startup_timeout": 300}}, None),
        ({"HTMLExporter": {"template_name": "feedback"}}, None),
        ({"Autograde": {"autograde_preprocessors": [s for s in STEPS if s is not STEPS[1]]}}, None),
        ({"GenerateFeedback": {"preprocessors": [*FEEDBACK, STOCK + "ClearHiddenTests"]}}, None),
        ({"NotebookClient": {"timeout_func": len}}, "Execute.timeout_func"),
        ({"Autograde": {"Execute": {"force_raise_errors": True}}}, "Execute.force_raise_errors"),
        ({"TemplateExporter": {"exclude_input": True}}, "HTMLExporter.exclude_input"),
        ({"Execute": {"enabled": False}}, "Use --no-execute"),
        ({"SaveCells": {"enabled": False}}, "use --no-db"),
        ({"Autograde": {"autograde_preprocessors": [*STEPS, Own]}}, "adds test_settings.Own"),
        ({"Autograde": {"autograde_preprocessors": [Execute]}}, "leaves out SaveAutoGrades"),
        ({"Autograde": {"sanitize_preprocessors": [Own()]}}, "sanitize_preprocessors adds"),
        ({"GenerateFeedback": {"preprocessors": [*FEEDBACK, STOCK + "ClearOutput"]}}, "adds"),
        ({"GenerateAssignment": {"preprocessors": [Own]}}, "has test_settings.Own"),
    ],
)
def test_other_spellings_and_lists_of_preprocessors(tmp_path, config, refusal):
    found = refusals(tmp_path, config)
    assert refusal in " ".join(found) if refusal else not found


def test_a_refusal_stops_only_the_command_that_it_concerns(tmp_path):
    room = Classroom(tmp_path, ordinary(), config="c.Execute.on_cell_start = print").release()
    room.submit("one", room.solved())
    assert "Execute.on_cell_start: " in room.nbgrader("autograde", code=1)
    assert not (tmp_path / "autograded").exists()


def loaded(tmp_path, config="", source=None):
    Classroom(tmp_path, source or ordinary(), config=config)
    return load_assignment(open_course(tmp_path), "hw")


@pytest.mark.parametrize(
    ("config", "cell_seconds", "notebook_seconds"),
    [
        ("", 60, 1800),
        ("c.Execute.timeout = 30", 30, 1800),
        ("c.ExecutePreprocessor.timeout = 2.5", 2.5, 1800),
        ("c.NotebookClient.timeout = 3600", 3600, 7 * 3600),
        ("c.Autograde.Execute.timeout = 9", 9, 1800),
        ("c.ExecutePreprocessor.timeout = 5; c.Execute.timeout = 7", 7, 1800),
        *[(f"c.Execute.timeout = {off}", math.inf, math.inf) for off in (-1, 0, None)],
    ],
)
def test_the_timeout_in_each_spelling(tmp_path, config, cell_seconds, notebook_seconds):
    master = loaded(tmp_path, config).notebooks["hw"]
    assert {cell.seconds for cell in master.cells} == {master.budget.cell_seconds} == {cell_seconds}
    assert master.budget.notebook_seconds == notebook_seconds


def test_the_authors_own_budgets_come_first_and_are_not_cut_short(tmp_path):
    source = ordinary(cell_seconds=5, notebook_seconds=20)
    budget = loaded(tmp_path / "a", "c.Execute.timeout = -1", source).notebooks["hw"].budget
    assert (budget.cell_seconds, budget.notebook_seconds) == (5, 20)
    source = ordinary()
    find(source, "root")["metadata"]["course"] = {"cell_seconds": 4000}
    assert loaded(tmp_path / "b", "", source).notebooks["hw"].budget.notebook_seconds >= 4000


def test_the_kernel_and_the_skipped_cells(tmp_path):
    source = ordinary()
    source["metadata"]["kernelspec"]["name"] = "course-env"
    find(source, "setup")["metadata"]["tags"] = ["skip-execution"]
    find(source, "root")["metadata"]["tags"] = ["slow"]
    other = 'c.ExecutePreprocessor.kernel_name = "other"; c.Execute.skip_cells_with_tag = "slow"'
    for config, kernel, skipped in (("", "course-env", "setup"), (other, "other", "root")):
        master = loaded(tmp_path, config, source).notebooks["hw"]
        assert master.kernel == kernel
        assert [cell.name for cell in master.cells if cell.skipped] == [skipped]


def test_the_kernel_called_python_is_jupyters_default(tmp_path):
    source = ordinary()
    source["metadata"]["kernelspec"]["name"] = "python"
    assert loaded(tmp_path, "", source).notebooks["hw"].kernel == "python3"


def test_a_release_list_without_savecells_keeps_its_hidden_tests(tmp_path):
    steps = [f"{STOCK}ClearSolutions", f"{STOCK}ClearHiddenTests"]
    test = (
        loaded(tmp_path, f"c.GenerateAssignment.preprocessors = {steps}").notebooks["hw"].cells[3]
    )
    assert "4321" in test.source and "4321" not in test.released


@pytest.mark.filterwarnings("ignore:Cell is missing an id")
def test_a_header_loads_the_same_each_time_and_keeps_its_own_text(tmp_path):
    header = notebook(cell("first = 1"), cell("second = 2"))
    del header["cells"][1]["id"]  # the first's is also in use in the notebook
    room = Classroom(tmp_path, ordinary(), config='c.IncludeHeaderFooter.header = "header.ipynb"')
    room.write("header.ipynb", header)
    first, again = (load_assignment(open_course(tmp_path), "hw") for _ in range(2))
    assert first == again
    cells = first.notebooks["hw"].cells
    assert [cell.solution for cell in cells[:2]] == ["first = 1", "second = 2"]


AUTOTESTS = """
python3:
  dispatch: "type({{snippet}})"
  normalize: "str({{snippet}})"
  check: 'assert {{snippet}} == "{{value}}", "{{message}}"'
  templates: {default: [{test: "{{snippet}}", fail: "wrong"}]}
"""


def test_autotests_are_filled_in_without_writing_in_source(tmp_path):
    setup = cell("open('scratch.txt', 'w').close()\nn = int(open('../../n.txt').read())")
    room = Classroom(
        tmp_path, notebook(setup, function("f", "x + n"), graded("t", 1, "### AUTOTEST f(1)"))
    )
    room.write("autotests.yml", AUTOTESTS)
    room.write("n.txt", "41")
    assignment = load_assignment(open_course(tmp_path), "hw")
    assert 'assert str(f(1)) == "42"' in assignment.notebooks["hw"].cells[2].source
    assert [path.name for path in tmp_path.glob("source/hw/*")] == ["hw.ipynb"]
