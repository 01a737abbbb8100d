"""Digests of what a step runs. An edit to one check changes only the cells that name it."""

import ast
import fnmatch
import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from course_utils.checks.outcome import Check
from course_utils.grading.planning.steps import Step
from course_utils.model import syntax
from course_utils.model.assignment import Assignment
from course_utils.model.files import Files, is_notebook
from course_utils.model.fingerprint import digest
from course_utils.model.lms_record import RECORD, TIMESTAMP

_PAPERWORK = (TIMESTAMP, RECORD, "README*", "requirements.txt")
_OF_PAPERWORK = re.compile(r"ipynb|nbformat|timestamp\.txt|lms_record|README|requirements\.txt")
_LAST_CELL = re.compile(r"check_notebook\([^)]*\)")  # it does nothing while it is graded
_USES_CHECKS = re.compile(r"\bcheck(_hidden)?\(|(import|from) checks\b|checks\.py")


@dataclass(frozen=True)
class Content:
    digest: str
    may_read_paperwork: bool


class CheckCode:
    """The statements of an assignment's files of checks, by the names that they define."""

    def __init__(self, assignment: Assignment) -> None:
        files = {"checks.py": assignment.files.get("checks.py", b"")} | assignment.staff
        self.whole = digest(files)
        self._statements: list[tuple[str, set[str]]] = []  # each with what it mentions
        self._defining: dict[str, list[int]] = defaultdict(list)
        self._contents: dict[Check, Content] = {}
        data = {name: data for name, data in files.items() if not name.endswith(".py")}
        for file in sorted(files.keys() - data.keys()):
            source = files[file].decode("utf-8-sig", errors="replace")
            if not syntax.is_readable(source):
                data[file] = files[file]
            for statement in syntax.statements(source):
                for name in _defined_by(statement):
                    self._defining[name].append(len(self._statements))
                text = f"{file} {ast.dump(statement)}"
                self._statements.append((text, set(_mentions(statement))))
        self._data = digest(data)

    def of(self, check: Check) -> Content:
        """Names are followed across all the files, and whatever defines no name always counts."""
        if check not in self._contents:
            parts, seen, pending = {}, {"", check[0]}, ["", check[0]]
            while pending:
                for number in self._defining.get(pending.pop(), ()):
                    parts[number], mentions = self._statements[number]
                    pending += mentions - seen
                    seen |= mentions
            all_told = digest(check, [parts[number] for number in sorted(parts)], self._data)
            self._contents[check] = Content(all_told, _names_paperwork(seen))
        return self._contents[check]


def _defined_by(statement: ast.stmt) -> list[str]:
    """The empty name stands for a statement that could affect any check."""
    match statement:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            decorators = " ".join(map(ast.unparse, statement.decorator_list))
            is_implicit = re.search("autouse|name=|register", decorators) or "pytest_" in name
            return [""] if is_implicit else [name]
        case ast.Assign(targets=[ast.Name(name)]) if name != "pytestmark":
            return [name]
        case ast.Import(names) | ast.ImportFrom(names=names) if names[0].name != "*":
            return [(alias.asname or alias.name).partition(".")[0] for alias in names]
        case ast.Expr(ast.Constant()):
            return []
        case ast.If(test, _, []) if ast.unparse(test) == "__name__ == '__main__'":
            return []
    return [""]


def _mentions(statement: ast.stmt) -> Iterator[str]:
    """Its names and strings, docstrings aside."""
    docstrings = set()
    for node in ast.walk(statement):
        match node:
            case ast.Expr(ast.Constant() as docstring):
                docstrings.add(docstring)
            case ast.Name(id=name) | ast.Attribute(attr=name) | ast.arg(arg=name):
                yield name
            case ast.alias(name=name) if node.asname:
                yield name
            case ast.ImportFrom(module=str(name)):
                yield name
            case ast.Constant(str(name)) if node not in docstrings:
                yield name


class Contents:
    """For a notebook in its folder of `files`. `context` digests all else that moves a mark.

    The files that change often count only for code that may read them.
    """

    def __init__(self, context: str, files: Files, checks: CheckCode) -> None:
        self._checks = checks
        self._paperwork = {name: data for name, data in files.items() if _is_paperwork(name)}
        rest = {name: data for name, data in files.items() if name not in self._paperwork}
        rest.pop("checks.py", None)
        modules = (data.decode(errors="replace") for n, data in rest.items() if n.endswith(".py"))
        self._context = digest(context, rest, list(map(self._files_used_by, modules)))

    def __call__(self, step: Step) -> str:
        if step.cell and step.cell.checks is not None:
            checks = list(map(self._checks.of, step.cell.checks))
            work: object = [(c.digest, c.may_read_paperwork and self._of_paperwork) for c in checks]
        else:
            code = step.code
            work = code.source, code.author, code.shown, self._files_used_by(code.source)
        name = step.label if step.is_test else ""
        return digest(self._context, name, work, step.seconds, step.is_demo)

    def _files_used_by(self, code: str) -> tuple[object, ...]:
        return (
            _may_read_paperwork(code) and self._of_paperwork,
            _uses_checks(code) and self._checks.whole,
        )

    @functools.cached_property
    def _of_paperwork(self) -> str:
        return digest(self._paperwork)


@functools.lru_cache(1024)
def _may_read_paperwork(code: str) -> bool:
    code = _LAST_CELL.sub("", code)
    if not syntax.is_readable(code):
        return _names_paperwork([code])
    mentions = (word for statement in syntax.statements(code) for word in _mentions(statement))
    return _names_paperwork([*mentions, *syntax.magics(code)])


def _names_paperwork(words: Iterable[str]) -> bool:
    return any(map(_OF_PAPERWORK.search, words))


@functools.lru_cache(1024)
def _uses_checks(code: str) -> bool:
    return bool(_USES_CHECKS.search(code))


def _is_paperwork(name: str) -> bool:
    return is_notebook(name) or any(fnmatch.fnmatchcase(name, kind) for kind in _PAPERWORK)
