"""Which of the files that a student handed in is which of the assignment's notebooks."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from course_utils.grading.repair.match_cells import is_blank, match
from course_utils.grading.repair.rebuild import Piece, rebuild
from course_utils.model.assignment import Master
from course_utils.model.errors import Unreadable
from course_utils.model.files import Files, is_notebook
from course_utils.model.notebook_file import MAX_NOTEBOOKS, Written, read_notebook
from course_utils.model.results import Note

_EXPORTS = (".pdf", ".html", ".docx", ".zip")
_MOST_FILES_NAMED = 8


@dataclass
class Choice:
    """A file that was taken for one of the assignment's notebooks, rebuilt."""

    path: str  # empty if this notebook was not handed in
    pieces: list[Piece]
    notes: list[Note]

    @property
    def answers(self) -> list[str]:
        """The text of each answer that is not blank."""
        return [
            piece.source
            for piece in self.pieces
            if piece.cell and piece.cell.role == "answer" and not is_blank(piece.source, piece.cell)
        ]


def choose(files: Files, masters: dict[str, Master]) -> dict[str, Choice | Unreadable]:
    """Each of the assignment's notebooks, repaired, or the reason that it cannot be graded."""
    paths = [path for path in files if is_notebook(path)]
    if not paths:
        return dict.fromkeys(masters, _no_notebook(files))
    if len(paths) > MAX_NOTEBOOKS:
        too_many = Unreadable(f"there are over {MAX_NOTEBOOKS} notebooks", "too_large")
        return dict.fromkeys(masters, too_many)
    candidates: dict[str, list[Choice]] = {name: [] for name in masters}
    unreadable = {}
    for path in paths:
        try:
            written = read_notebook(files[path])
            master = _closest_master(path, written, masters)
            candidates[master.name].append(Choice(path, *rebuild(written, master.cells)))
        except Unreadable as error:
            unreadable[path] = Unreadable(f"{path}: {error}", *error.causes)
        except RecursionError:
            unreadable[path] = Unreadable(f"{path}: its code is nested too deeply")
    choices = {}
    for name, master in masters.items():
        # A file that cannot be read may be this notebook, unless it is named for another.
        other_names = masters.keys() - {name}
        doubts = [why for path, why in unreadable.items() if _stem(path) not in other_names]
        choices[name] = _best_candidate(master, candidates[name], doubts, files)
    return choices


def _no_notebook(files: Files) -> Unreadable:
    problem = "no notebook was handed in"
    others = [path for path in list(files)[:_MOST_FILES_NAMED] if not path.endswith(".txt")]
    if others:
        problem += f", only {', '.join(others)}"
    return Unreadable(problem, "no_notebook")


def _stem(path: str) -> str:
    return PurePosixPath(path).stem


def _closest_master(path: str, written: list[Written], masters: dict[str, Master]) -> Master:
    scores = {name: _likeness(path, written, master) for name, master in masters.items()}
    best = max(scores, key=scores.__getitem__)
    if not scores[best]:
        raise Unreadable("none of its cells belongs to this assignment", "foreign")
    return masters[best]


def _likeness(path: str, written: list[Written], master: Master) -> float:
    """Points per instructor's cell: one if it is there, one for its name and one for its text."""
    points = {}
    for position, slot in match(written, master.cells).items():
        student_cell, cell = written[position], master.cells[slot]
        same_name = student_cell.name == cell.name
        same_text = student_cell.source == cell.released
        points[slot] = 1 + same_name + same_text
    likeness = sum(points.values()) / max(len(master.cells), 1)
    # Notebooks of one assignment may be much alike, so the file's name counts for a lot.
    if _stem(path) == master.name:
        return 2 * likeness
    return likeness


def _best_candidate(
    master: Master, candidates: list[Choice], doubts: list[Unreadable], files: Files
) -> Choice | Unreadable:
    """The file with the most answers. Blank work beside an unreadable file is not graded."""
    file_name = f"{master.name}.ipynb"
    if doubts and not any(candidate.answers for candidate in candidates):
        causes = dict.fromkeys(cause for doubt in doubts for cause in doubt.causes)
        return Unreadable("; ".join(map(str, doubts)), *causes)
    if not candidates:
        blank_pieces, _ = rebuild([], master.cells)
        return Choice("", blank_pieces, [Note("flag", f"{file_name} was not handed in.")])

    def rank(candidate: Choice) -> tuple[int, bool, str]:
        return -len(candidate.answers), candidate.path != file_name, candidate.path

    best, *others = sorted(candidates, key=rank)
    best.notes += _notes_on_choice(master.name, best, others, files)
    best.notes += [Note("flag", f"Not read: {doubt}.") for doubt in doubts]
    return best


def _notes_on_choice(name: str, best: Choice, others: list[Choice], files: Files) -> Iterator[Note]:
    if not best.answers:
        for path in files:
            if path.lower().endswith(_EXPORTS) or path.lower() == f"{name.lower()}.py":
                yield Note("flag", f"{best.path} is blank; the work may be in {path}.")
    if best.path != f"{name}.ipynb":
        yield Note("repair", f"{best.path} was graded as {name}.ipynb.")
    for other in others:
        if other.answers and other.answers != best.answers:
            text = f"{other.path} holds other answers than {best.path}, which was graded."
            yield Note("flag", text)
