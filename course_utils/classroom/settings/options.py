"""The options of nbgrader that this grader refuses. docs/settings.md lists the honoured ones."""

from collections.abc import Iterator
from typing import Any

from nbconvert.exporters import HTMLExporter, NotebookExporter
from nbconvert.preprocessors import ClearMetadataPreprocessor, CSSHTMLHeaderPreprocessor
from nbconvert.writers import FilesWriter
from nbgrader import preprocessors as stock
from nbgrader.converters import Autograde, GenerateAssignment, GenerateFeedback
from traitlets import TraitError
from traitlets.config import Config

from course_utils.classroom.settings.execution import ExecuteSettings
from course_utils.classroom.source.preprocessing import step_classes
from course_utils.model.errors import GradingError

_OWN_PAGES = "feedback pages have a fixed design. Change them afterwards, in a post_convert_hook"
_OWN_FILES = "notebooks are written as .ipynb. Convert them afterwards, in a post_convert_hook"
_NO_CLIENT = "no nbclient runs the cells. Use Autograde.pre_convert_hook or post_convert_hook"
_ALWAYS_REBUILT = "every submission is rebuilt on your notebook. Edit the notebook in source/"
_CARRIES_ON = "a failing or hanging cell costs only its own marks, and the rest is still graded"

# By class, then by the names of options: why they are refused, and what to do instead.
REFUSED: dict[type, dict[str, str]] = {
    Autograde: {"exporter_class": _OWN_FILES},
    GenerateAssignment: {"exporter_class": _OWN_FILES},
    GenerateFeedback: {"exporter_class": _OWN_PAGES},
    stock.Execute: {
        "error_on_timeout force_raise_errors interrupt_on_timeout": _CARRIES_ON,
        "extra_arguments": "no kernel is started with arguments. Put the set-up in a locked cell",
        "timeout_func": 'give a slow cell the metadata {"course": {"cell_seconds": 300}} instead',
        "on_cell_complete on_cell_error on_cell_execute on_cell_start "
        "on_notebook_complete on_notebook_error on_notebook_start": _NO_CLIENT,
    },
    stock.DeduplicateIds: {"enabled": _ALWAYS_REBUILT},
    stock.OverwriteCells: {"enabled": _ALWAYS_REBUILT},
    stock.OverwriteKernelspec: {"enabled": _ALWAYS_REBUILT},
    stock.SaveAutoGrades: {"enabled": "marks are always stored. Try `course compare` instead"},
    stock.AssignLatePenalties: {
        "enabled": 'for no penalty, set LateSubmissionPlugin.penalty_method = "none"'
    },
    ClearMetadataPreprocessor: {"enabled": "the formgrader and feedback need the cells' metadata"},
    stock.GetGrades: {"enabled display_data_priority": _OWN_PAGES},
    CSSHTMLHeaderPreprocessor: {"highlight_class style": _OWN_PAGES},
    NotebookExporter: {
        "file_extension nbformat_version": _OWN_FILES,
        "preprocessors": "list those for a release in GenerateAssignment.preprocessors",
    },
    HTMLExporter: {
        "exclude_code_cell exclude_input exclude_markdown exclude_output exclude_raw "
        "extra_template_basedirs file_extension filters language_code lexer_options preprocessors "
        "raw_mimetypes template_extension template_file template_name template_paths "
        "theme": _OWN_PAGES
    },
    FilesWriter: {"files relpath": "copy further files in a post_convert_hook"},
}
# Courses add these to nbgrader's feedback to keep hidden tests out of it, as our pages always do.
_HIDING = (stock.ClearHiddenTests, stock.ClearMarkScheme, stock.ClearOutput, stock.Execute)


def refuse_unsupported(converter: Any) -> None:
    if found := unsupported(converter):
        heading = "Nothing was done, because this grader cannot honour these settings. Remove them:"
        raise GradingError("\n  ".join([heading, *found]))


def unsupported(converter: Any) -> list[str]:
    """A sentence for each setting of this converter's command that would otherwise be ignored."""
    try:
        return _unsupported(converter)
    except (TraitError, ImportError, ValueError) as error:
        raise GradingError(f"One of nbgrader's settings cannot be read: {error}") from error


def _unsupported(converter: Any) -> list[str]:
    command = next(kind for kind in REFUSED if isinstance(converter, kind))
    pristine = command(coursedir=converter.coursedir, config=Config())
    found = list(_changed(command, converter, pristine))
    for kind in _parts_of(command):
        if kind in REFUSED:
            found += _changed(kind, _part(kind, converter), _part(kind, pristine))
    if command is GenerateAssignment:
        found += _faults_of_release_list(converter)
    else:
        for option in _lists_of(command):
            found += _faults_of_list(command, option, step_classes(getattr(converter, option)))
    if command is Autograde:
        found += _faults_of_not_executing(converter)
    return found


class _HTMLSettings(HTMLExporter):
    def _init_preprocessors(self) -> None:
        """It would look for the template, and fail before we could name the option."""


def _part(kind: type, converter: Any) -> Any:
    kind = {stock.Execute: ExecuteSettings, HTMLExporter: _HTMLSettings}.get(kind, kind)
    return kind(parent=converter, config=converter.config)  # an exporter needs both


def _parts_of(command: Any) -> list[type]:
    """The configurable classes that nbgrader's own converter would use."""
    exporter = HTMLExporter if command is GenerateFeedback else NotebookExporter
    steps = [step for option in _lists_of(command) for step in _stock_list(command, option)]
    return list(dict.fromkeys([*steps, exporter, FilesWriter]))


def _lists_of(command: Any) -> list[str]:
    return [name for name in command.class_trait_names(config=True) if "preprocessors" in name]


def _stock_list(command: Any, option: str) -> list[type]:
    return list(command.class_traits()[option].default())


def _changed(kind: type, configured: Any, pristine: Any) -> Iterator[str]:
    # Some defaults are worked out from other options, so only those that were given are compared.
    given = configured._find_my_config(configured.config)
    for options, advice in REFUSED[kind].items():
        for option in options.split():
            if option in given and getattr(configured, option) != getattr(pristine, option):
                yield f"{kind.__name__}.{option}: {advice}."


def _faults_of_list(command: type, option: str, listed: list[type]) -> Iterator[str]:
    name, usual = f"{command.__name__}.{option}", _stock_list(command, option)
    allowed = list(usual)
    if command is GenerateFeedback and stock.ClearHiddenTests in listed:
        allowed += [*_HIDING, stock.LimitOutput]
    for step in listed:
        if step not in allowed:
            yield (
                f"{name} adds {step.__module__}.{step.__name__}, which would not be run. "
                f"Do its work in {command.__name__}.pre_convert_hook or post_convert_hook."
            )
    for step in usual:
        advice = _advice_on_disabling(step)
        if advice and step not in listed:
            yield f"{name} leaves out {step.__name__}: {advice}."


def _advice_on_disabling(step: Any) -> str:
    """Leaving a step out of its list is the same as switching it off."""
    for options, advice in REFUSED.get(step, {}).items():
        if "enabled" in options.split() and step.class_traits()["enabled"].default():
            return advice
    return ""


def _faults_of_release_list(converter: Any) -> Iterator[str]:
    for step in step_classes(converter.preprocessors):
        if issubclass(step, stock.SaveCells) and step is not stock.SaveCells:
            yield (
                f"GenerateAssignment.preprocessors has {step.__module__}.{step.__name__}, but this "
                "grader stores the cells itself. List nbgrader's own SaveCells in its place."
            )
    if not (stock.SaveCells(parent=converter).enabled or converter.no_database):
        yield "SaveCells.enabled: to leave the gradebook alone, use --no-db."


def _faults_of_not_executing(converter: Any) -> Iterator[str]:
    def runs(step: type, option: str) -> bool:
        listed = any(issubclass(kind, step) for kind in step_classes(getattr(converter, option)))
        return listed and _part(step, converter).enabled

    if not runs(stock.Execute, "autograde_preprocessors") and runs(
        stock.ClearOutput, "sanitize_preprocessors"
    ):
        yield (
            "Execute.enabled: with the outputs cleared and nothing run, there is nothing to mark. "
            "Use --no-execute, which keeps the outputs."
        )
