"""`course export`: from the gradebook to an LMS's grade sheet, and feedback for upload."""

import zipfile
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from nbgrader.converters import GenerateFeedback

from course_utils.classroom.course import Course
from course_utils.classroom.scores.standing import Standing
from course_utils.classroom.scores.standings import open_records
from course_utils.lms.identities import read_records, slug
from course_utils.lms.sheets import MoodleSheet, Sheet, is_number, to_number
from course_utils.lms.table import Row
from course_utils.model.errors import GradingError
from course_utils.model.lms_record import CANVAS, MOODLE
from course_utils.reports.feedback import generate_feedback


class Export:
    def __init__(self, course: Course, assignment: str, sheet: Sheet) -> None:
        self.course, self.assignment, self.sheet = course, assignment, sheet
        with open_records(course) as book:
            everyone = book.standings(assignment)
            self.standings = {s.student: s for s in everyone if s.submitted or s.excused}
            self.canvas_ids = {id: person.lms_user_id for id, person in book.roster.items()}
        self.records = read_records(course, assignment)
        self.lines: dict[str, list[str]] = defaultdict(list)  # to report, by heading
        self.filled: list[str] = []

    def fill(self, title: str | None, out_of: float | None) -> str:
        """Change the sheet, in memory. Returns a summary."""
        sheet = self.sheet
        column = sheet.titled(title) if title else sheet.grade_column(self.assignment)
        maximum = out_of or self.maximum(column)
        mark, locked = sheet.decimal_mark(column), sheet.locked()
        handed_in = {student for student, standing in self.standings.items() if standing.submitted}
        index, unmatched = self.index(), set(handed_in)
        for key, row in sheet.people:
            logins = (index["login", login.casefold()] for login in sheet.logins(row))
            found = index[sheet.lms, key].union(*logins)
            unmatched -= found
            who, before = f"{sheet.name(row)} ({key})".strip(), row[column]
            if key in locked:
                self.lines["Left alone, as the grade is locked"].append(who)
            elif before and not is_number(before):
                self.lines["Left alone, as excused or not a number"].append(f"{who}: {before}")
            elif not found:
                self.lines["Left alone, with no submission"].append(who)
            elif len(found) > 1:
                self.lines["Left alone, as several match"].append(f"{who}: {sorted(found)}")
            elif hindrance := self.hindrance(standing := self.standings[min(found)], row):
                self.lines[f"Left alone, {hindrance[0]}"].append(f"{who}: {hindrance[1]}")
                if before:  # the upload must not confirm it
                    sheet.table.rows.remove(row)
                    heading = "Left out of the sheet; the LMS keeps a grade that is not final"
                    self.lines[heading].append(f"{who}: {before}")
            else:
                text = f"{self.scaled(standing, maximum, who):.2f}".replace(".", mark)
                if to_number(before) != to_number(text):
                    sheet.table.put(row, column, text)
                    if before:
                        self.lines["Changed"].append(f"{who}: {before} -> {text}")
                self.filled.append(standing.student)
        if unmatched and unmatched == handed_in:
            raise sheet.error(
                f"none of those who handed in {self.assignment} has a row. Is it the sheet of "
                "another assignment or course, or was the archive anonymous or by groups? "
                "Nothing was written"
            )
        self.lines["Handed in, but unmatched in the sheet"] = sorted(unmatched)
        heading = sheet.header[column]
        sheet.drop_other_grades(column)
        return (
            f"{self.assignment}, for {sheet.lms}: {len(self.filled)} of {len(sheet.people)} grades "
            f"filled in under {heading!r}, out of {maximum:g}."
        )

    def maximum(self, column: int) -> float:
        text = self.sheet.maximum(column)
        if maximum := to_number(text):
            return maximum
        found = f"{text!r} is no clear maximum" if text else "there is no maximum"
        raise self.sheet.error(f"{found} for {self.sheet.header[column]!r}. Give it with --out-of")

    def index(self) -> dict[tuple[str, str], set[str]]:
        """Imported work goes by the LMS's own number, and other work by the gradebook's roster."""
        index = defaultdict(set)
        for student, standing in self.standings.items():
            if record := self.records.get(student):
                index[record.lms, record.key].add(student)
            else:
                index[CANVAS, self.canvas_ids.get(student) or ""].add(student)
                for login in filter(None, (student, standing.email)):
                    index["login", login.casefold()].add(student)
        return index

    def hindrance(self, standing: Standing, row: Row) -> tuple[str, str] | None:
        """Why the score, if there is one, is not yet the one to hand back."""
        record = self.records.get(standing.student)
        # A group's archive has the group's number where a participant's would be.
        sheet = self.sheet
        if record and isinstance(sheet, MoodleSheet) and not sheet.agrees(record.name, row):
            return "as the archive has another name for that number", record.name
        if standing.excused:
            return "as excused in this course; excuse them in the LMS too", standing.student
        if standing.problem:
            return "as not graded", standing.problem
        if standing.to_mark:
            return "with essays or other answers to mark", ", ".join(standing.to_mark)
        return None

    def scaled(self, standing: Standing, maximum: float, who: str) -> float:
        if not standing.max_score:
            raise self.sheet.error(f"{self.assignment} has no points to scale to its maximum")
        score = (standing.final_score or 0) / standing.max_score * maximum
        if round(score, 2) > maximum and self.sheet.lms == MOODLE:
            self.lines["Capped, as Moodle skips a grade above the maximum"].append(who)
            return maximum
        return score

    def pack_feedback(self, path: Path) -> str:
        """The pages of those whose grade was filled in, named as the LMS expects of an upload."""
        # Afresh, so that they agree with the sheet. Whoever is left without one is listed below.
        with suppress(GradingError):
            converter = GenerateFeedback(coursedir=self.course.directory, parent=self.course.app)
            self.course.directory.assignment_id = self.assignment
            generate_feedback(self.course, converter)
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for student in dict.fromkeys(self.filled):
                record = self.records.get(student)
                pages = sorted(
                    self.course.folder("feedback", self.assignment, student).glob("*.html")
                )
                if not (record and pages):
                    why = "it has no page" if record else "the work was not imported"
                    self.lines["Not in the feedback archive"].append(f"{student}: {why}")
                    continue
                # Both split the name at its underscores, and look for numbers.
                part = record.attempt if record.lms == CANVAS else "assignsubmission_file"
                prefix = f"for-{slug(record.name)}_{record.key}_{part}"
                for page in pages:
                    archive.write(page, f"{prefix}_feedback-{page.name}")
            return f"{len(archive.namelist())} feedback pages are in {path}."
