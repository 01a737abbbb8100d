"""What a grade sheet adds to an archive: who people are, when they handed in, and who has not."""

from course_utils.lms.lateness import parse_time
from course_utils.lms.layouts import HandIn
from course_utils.lms.sheets import MoodleSheet, Sheet


def add_details(sheet: Sheet, arrivals: list[HandIn], with_times: bool) -> set[str]:
    """Fill in each record and person from their row. Returns the keys of those with a draft."""
    if sheet.lms != arrivals[0].record.lms:
        raise sheet.error(f"it is from {sheet.lms}, but the archive from {arrivals[0].record.lms}")
    rows, drafts = dict(sheet.people), set()
    for record, person, _ in arrivals:
        row = rows.get(record.key)
        if row is None and isinstance(sheet, MoodleSheet):
            raise sheet.error(f"{record.name} has no row. Download it with the archive")
        if row is None:  # anonymous, or no longer in the course
            continue
        if isinstance(sheet, MoodleSheet) and not sheet.agrees(record.name, row):
            problem = f"the archive has {record.name} for this number. Is it a group's work"
            raise sheet.error(
                f"{problem}, or the sheet of another assignment? Download both again", row
            )
        person.name = sheet.name(row) or person.name
        person.logins = sheet.logins(row)
        person.email = next((login for login in person.logins if "@" in login), "")
        if not isinstance(sheet, MoodleSheet):
            continue
        if sheet.is_draft(row):
            drafts.add(record.key)
        if with_times:
            text = row[sheet.times()]
            record.local_time = parse_time(text)
            if not record.local_time and record.key not in drafts:
                problem = f"{text!r} is no clear date and time. Use the file as Moodle wrote it"
                raise sheet.error(problem, row)
    return drafts
