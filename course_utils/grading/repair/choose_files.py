"""Which of the files that a student handed in is which of the assignment's notebooks."""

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


@dataclass
class Choice:
    path: str  # empty if this notebook was not handed in
    pieces: list[Piece]
    notes: list[Note]

    @property
    def answers(self) -> list[str]:
        return [
            piece.source
            for piece in self.pieces
            if piece.cell and piece.cell.role == "answer" and not is_blank(piece.source, piece.cell)
        ]


def choose(files: Files, masters: dict[str, Master]) -> dict[str, Choice | Unreadable]:
    """Each of the assignment's notebooks, repaired, or the reason that it cannot be graded."""
    paths = [path for path in files if is_notebook(path)]
    if len(paths) > MAX_NOTEBOOKS:
        too_many = Unreadable(f"there are over {MAX_NOTEBOOKS} notebooks", "too_large")
        return dict.fromkeys(masters, too_many)
    found: dict[str, list[Choice]] = {name: [] for name in masters}
    broken = {}
    for path in paths:
        try:
            written = read_notebook(files[path])
            master = _closest(path, written, masters)
            found[master.name].append(Choice(path, *rebuild(written, master.cells)))
        except Unreadable as error:
            broken[path] = Unreadable(f"{path}: {error}", *error.causes)
        except RecursionError:
            broken[path] = Unreadable(f"{path}: its code is nested too deeply")
    if not broken and not any(found.values()):
        others = ", ".join(path for path in list(files)[:8] if not path.endswith(".txt"))
        problem = "no notebook was handed in" + (others and f", only {others}")
        return dict.fromkeys(masters, Unreadable(problem, "no_notebook"))
    choices: dict[str, Choice | Unreadable] = {}
    for name, master in masters.items():
        doubts = [why for path, why in broken.items() if _stem(path) not in masters.keys() - {name}]
        ranked = sorted(
            found[name], key=lambda c: (-len(c.answers), c.path != f"{name}.ipynb", c.path)
        )
        if doubts and not (ranked and ranked[0].answers):
            causes = dict.fromkeys(cause for doubt in doubts for cause in doubt.causes)
            choices[name] = Unreadable("; ".join(map(str, doubts)), *causes)
        elif ranked:
            choices[name] = _explained(name, ranked, doubts, files)
        else:
            note = Note("flag", f"{name}.ipynb was not handed in.")
            choices[name] = Choice("", rebuild([], master.cells)[0], [note])
    return choices


def _stem(path: str) -> str:
    return PurePosixPath(path).stem


def _closest(path: str, written: list[Written], masters: dict[str, Master]) -> Master:
    def likeness(master: Master) -> float:
        alike = {
            i: 1 + (written[j].name == cell.name) + (written[j].source == cell.released)
            for j, i in match(written, master.cells).items()
            for cell in [master.cells[i]]
        }
        # Notebooks of one assignment may be much alike, so the name counts for a lot.
        return sum(alike.values()) / max(len(master.cells), 1) * (1 + (_stem(path) == master.name))

    scores = {name: likeness(master) for name, master in masters.items()}
    best = max(scores, key=scores.__getitem__)
    if not scores[best]:
        raise Unreadable("none of its cells belongs to this assignment", "foreign")
    return masters[best]


def _explained(name: str, ranked: list[Choice], doubts: list[Unreadable], files: Files) -> Choice:
    best = ranked[0]
    for path in files if not best.answers else ():
        if path.lower().endswith(_EXPORTS) or path.lower() == f"{name.lower()}.py":
            best.notes.append(Note("flag", f"{best.path} is blank; the work may be in {path}."))
    if best.path != f"{name}.ipynb":
        best.notes.append(Note("repair", f"{best.path} was graded as {name}.ipynb."))
    for other in ranked[1:]:
        if other.answers and other.answers != best.answers:
            text = f"{other.path} holds other answers than {best.path}, which was graded."
            best.notes.append(Note("flag", text))
    best.notes += [Note("flag", f"Not read: {doubt}.") for doubt in doubts]
    return best
