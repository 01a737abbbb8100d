"""The part of this package that goes into a release: the self-check, and what is imported."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import course_utils
from course_utils.model import syntax
from course_utils.model.assignment import Assignment
from course_utils.model.files import Files, read_folder

_PACKAGE = Path(course_utils.__file__).parent
_DOTTED_NAME = re.compile(r"\bcourse_utils(?:\.\w+)+")


def bundle(assignment: Assignment) -> Files:
    """Nothing, for an assignment that neither imports it nor has a test for the self-check."""
    code = list(code_of(assignment))
    if not (_has_visible_tests(assignment) or any(map(_our_modules, code))):
        return {}
    files = {"course_utils/__init__.py": (_PACKAGE / "__init__.py").read_bytes()}
    return files | _read("checks") | _lab_files(code)


def _has_visible_tests(assignment: Assignment) -> bool:
    for master in assignment.notebooks.values():
        language = master.metadata.get("kernelspec", {}).get("language", "python")
        tests = [cell for cell in master.cells if cell.role == "test" and cell.kind == "code"]
        if language.lower() == "python" and any(syntax.statements(t.released) for t in tests):
            return True
    return False


def code_of(assignment: Assignment) -> Iterator[str]:
    """With the solutions, since students need whatever those import."""
    for master in assignment.notebooks.values():
        yield from (cell.solution for cell in master.cells if cell.kind == "code")
    for name, data in assignment.files.items():
        if name.endswith(".py"):
            yield data.decode("utf-8-sig", errors="replace")


def _read(part: str) -> Files:
    files = read_folder(_PACKAGE / part, ["*.pyc"], limited=False)
    return {f"course_utils/{part}/{name}": data for name, data in files.items()}


def _our_modules(code: str) -> set[str]:
    """Dotted names count too, for `%run -m` and `import_module` take them as text."""
    names = {*syntax.imported(code), *_DOTTED_NAME.findall(code)}
    return {name for name in names if name.partition(".")[0] == "course_utils"}


def _lab_files(code: list[str]) -> Files:
    lab, chosen, pending = _read("lab"), {}, list(code)
    while pending:
        text = pending.pop()
        for name in [*_module_files(text), *_data_files(text, lab)]:
            if name in lab and name not in chosen:
                chosen[name] = lab[name]
                if name.endswith(".py"):
                    pending.append(lab[name].decode())
    return dict(sorted(chosen.items()))


def _module_files(code: str) -> Iterator[str]:
    """Every file that importing these names could run, whether or not it exists."""
    for name in _our_modules(code):
        path = PurePosixPath(*name.split("."))
        for module in (path, *path.parents):
            yield from (f"{module}.py", f"{module}/__init__.py")


def _data_files(code: str, lab: Files) -> list[str]:
    """Those that the code names, each with its namesakes: digits.md is digits.npz's credit."""
    data = [PurePosixPath(name) for name in lab if not name.endswith(".py")]
    named = {path.with_suffix("") for path in data if path.name in code}
    return [str(path) for path in data if path.with_suffix("") in named]
