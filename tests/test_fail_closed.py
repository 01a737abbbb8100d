"""A course whose config is broken does nothing, and other courses go on as before."""

import shutil

import pytest
from courses import BIN, CHECKS, ROOT, Classroom, checked, ordinary

SHIPPED = (ROOT / "nbgrader_config.py").read_text()
SHORT = "from course_utils.config import configure\nconfigure(c)\n"


@pytest.fixture(autouse=True)
def installed_guard(tmp_path_factory, monkeypatch):
    """As the wheel installs it; test_install.py shows that it does."""
    folder = tmp_path_factory.mktemp("etc")
    shutil.copy(ROOT / "course_utils/guard.py", folder / "jupyter_config.py")
    monkeypatch.setenv("JUPYTER_CONFIG_PATH", str(folder))
    return folder


@pytest.fixture
def room(tmp_path):
    return Classroom(tmp_path / "course", checked(), CHECKS)


def files(folder):
    return sorted(folder.rglob("*"))


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (SHIPPED + "c.Exchange.root = '/srv", "unterminated string"),
        ("import yamll\n" + SHIPPED, "No module named 'yamll'"),
        (SHIPPED.replace("import configure", "import confgure"), "cannot import name"),
        (SHIPPED + "c.Exchange.root = root", "name 'root' is not defined"),
        ("raise SystemExit(0)\n" + SHIPPED, "cannot be read"),
        (SHIPPED.encode("utf-16"), "cannot be read"),
        ("c.Grader.enabled = True", "does not set the grader up"),
        ("", "does not set the grader up"),
        (None, "is missing"),
        (SHIPPED + "c.Grader.wokers = 2", "Is it Grader.workers?"),
        (SHIPPED + "c.Grader.sandbox = True", "Grader has: allow_unsandboxed"),
        (SHIPPED + "c.Gradr.seed = 2", "Is it Grader.seed?"),
        (SHIPPED + "c.grader.seed = 2", "Is it Grader.seed?"),
        (SHIPPED + "c.Grader.workers = 'two'", "expected an int"),
        (SHIPPED + "c.LateSubmissionPlugin.penalty_metod = 'zero'", "Plugin.penalty_method?"),
        (SHIPPED + "c.Exchange.timezone = 'Europe/Pariss'", "is it Europe/Paris?"),
    ],
    ids=lambda value: value[-24:] if isinstance(value, str) else "",
)
def test_a_broken_config_releases_nothing(room, config, cause):
    (room.root / "nbgrader_config.py").unlink()
    if config is not None:
        room.write("nbgrader_config.py", config)
    before = files(room.root)
    output = room.nbgrader("generate_assignment", code=1)
    assert cause in output and "Traceback" not in output and files(room.root) == before


@pytest.mark.parametrize(
    "command",
    [
        "nbgrader autograde hw",
        "nbgrader export",
        "nbgrader db student list",
        "nbgrader validate source/hw/hw.ipynb",
        "nbgrader generate_assignment hw --config=other.py",
        "course report hw",
    ],
)
def test_every_command_stops(room, command):
    room.write("nbgrader_config.py", SHIPPED + "'")
    room.write("other.py", "")
    assert "Nothing was done" in room.run(*command.split(), code=1)
    assert not (room.root / "gradebook.db").exists()


def test_a_course_of_ordinary_notebooks_is_known_by_having_been_graded(tmp_path):
    room = Classroom(tmp_path, ordinary()).release()
    room.write("nbgrader_config.py", "c.CourseDirectory.course_id = 'mine'")
    assert "does not set the grader up" in room.nbgrader("autograde", code=1)


def test_from_elsewhere_only_a_working_config_runs(room, tmp_path):
    there = f"--course-dir={room.root}"
    room.write("nbgrader_config.py", "'" + SHIPPED)
    room.nbgrader("generate_assignment", there, cwd=tmp_path, code=1)
    assert not (room.root / "release").exists()
    room.write("nbgrader_config.py", SHORT)
    room.nbgrader("generate_assignment", there, "--Grader.sed=1", cwd=tmp_path, code=1)
    room.nbgrader("generate_assignment", there, cwd=room.root / "source")
    assert (room.root / "release/hw/checks.py").exists()
    assert not list(room.root.glob("release/**/staff"))


@pytest.mark.parametrize("folder", ["source/hw", "submitted/one/hw"])
def test_a_subfolder_gets_no_stray_gradebook_and_a_students_config_is_not_run(room, folder):
    room.write("submitted/one/hw/nbgrader_config.py", f"open('ran', 'w')\n{SHORT}")
    before = files(room.root)
    output = room.run("nbgrader", "export", cwd=room.root / folder, code=1)
    assert f"in the course's own folder, {room.root}" in output and files(room.root) == before


def test_a_broken_config_of_the_user_stops_this_course_and_no_other(room, installed_guard):
    (installed_guard / "nbgrader_config.py").write_text("'")
    assert "unterminated" in room.nbgrader("generate_assignment", code=1)
    # Even one that lies inside ours, has a staff/ folder, and is broken itself.
    other = Classroom(room.root / "other", ordinary(), {"staff/list.txt": "TAs"})
    other.write("nbgrader_config.py", "c.Grader.wokers = '")
    other.nbgrader("generate_assignment", env={"PATH": str(BIN)})
    assert (other.root / "release/hw/staff/list.txt").exists()


def test_options_of_plugins_and_a_courses_own_ignore_list_are_kept(room):
    more = "c.Exchange.base_service_url = 'x'\nc.MyPlugin.rate = 1\nc.NbGrader.log_level = 20"
    room.write("nbgrader_config.py", f"c.CourseDirectory.ignore = ['*.key']\n{SHORT}{more}")
    room.write("source/hw/answers.key", "secret")
    assert not (room.release().root / "release/hw/answers.key").exists()
