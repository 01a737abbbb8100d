"""Archives as an LMS makes them, and the `course` command without the cost of a new process."""

import contextlib
import io
import json
import zipfile

from click.testing import CliRunner

from course_utils.cli import main

DUE = "2030-03-01 12:00:00 UTC"
PENALTY = '\nc.LateSubmissionPlugin.penalty_method = "zero"\n'


def zipped(files, day=5):
    """Names, or ZipInfos, with their contents. `day` dates the download."""
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, content in files.items():
            info = zipfile.ZipInfo(name, (2030, 3, day, 0, 0, 0)) if isinstance(name, str) else name
            content = json.dumps(content) if isinstance(content, dict) else content
            archive.writestr(info, content, info.compress_type or zipfile.ZIP_DEFLATED)
    return data.getvalue()


def course(room, *args, code=0):
    with contextlib.chdir(room.root):
        result = CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def take(room, files, *options, day=5, code=0):
    room.write("archive.zip", files if isinstance(files, bytes) else zipped(files, day))
    return course(room, "import", room.name, "archive.zip", *options, code=code)


def set_due(room, due=DUE):
    with room.gradebook() as gradebook:
        gradebook.update_or_create_assignment(room.name, duedate=due)
