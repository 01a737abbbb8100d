"""A notebook is graded in the environment that its kernelspec names."""

import subprocess
import sys

import pytest
from courses import CHECKS, ROOT, Classroom, checked, function, graded, locked, notebook

pytestmark = pytest.mark.slow

OLD = ROOT / ".venv" / "older-kernel"  # `make test-slow` makes it, with Python 3.11


def install_kernel(room, argv, **more):
    spec = {"argv": argv, "display_name": "Course", "language": "python", **more}
    room.write("jupyter/kernels/course/kernel.json", spec)
    return {"JUPYTER_PATH": str(room.root / "jupyter")}


def ipykernel_of(*python):
    return [*map(str, python), "-m", "ipykernel_launcher", "-f", "{connection_file}"]


def for_course_kernel(source):
    source["metadata"]["kernelspec"]["name"] = "course"
    return source


def test_a_course_keeps_its_own_numpy(tmp_path):
    source = notebook(
        locked("setup", "import os, numpy as np"),
        function("area", "np.trapz(x)"),
        graded("area-test", 1, "assert area([0, 2]) == 1 and np.__version__ < '2'"),
        graded("variables", 2, "assert os.environ['OF_SPEC'] + os.environ['OF_WRAPPER'] == 'ab'"),
        graded(
            "confined", 4, "import socket\ntry:\n    socket.socket()\n    1 / 0\nexcept OSError: 4"
        ),
    )
    room = Classroom(tmp_path, for_course_kernel(source)).release()
    argv = ipykernel_of("env", "OF_WRAPPER=b", OLD / "bin/python")
    env = install_kernel(room, argv, env={"OF_SPEC": "a"})
    room.submit("right", room.solved())
    room.submit("wrong", room.solved(area="area = np.sum"))
    room.nbgrader("autograde", env=env)
    assert room.totals() == {"right": 7, "wrong": 6}
    install_kernel(room, ipykernel_of(sys.executable))  # another environment means a regrade
    assert "trapz" in room.nbgrader("autograde", env=env, code=1)


def test_checks_run_in_the_courses_environment_too(tmp_path):
    hidden = CHECKS["staff/hidden.py"] + "\nnp.trapz"
    source = for_course_kernel(checked())
    room = Classroom(tmp_path, source, CHECKS | {"staff/hidden.py": hidden}).release()
    room.submit("one", room.solved(square="square = abs"))
    room.nbgrader("autograde", env=install_kernel(room, ipykernel_of(OLD / "bin/python")))
    assert room.totals() == {"one": 5}


@pytest.mark.parametrize("fault", ["bare", "absent", "script", "gone"])
def test_an_unusable_kernel_stops_the_run_and_says_what_to_do(tmp_path, fault):
    source = notebook(function("f", "x"), graded("f-test", 1, "assert f(1)"))
    room = Classroom(tmp_path, for_course_kernel(source)).release()
    room.submit("one", room.solved())
    python = tmp_path / "bare/bin/python"
    if fault == "bare":
        subprocess.run(
            [sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True
        )
    argv = ["start.sh", "{connection_file}"] if fault == "script" else ipykernel_of(python)
    env = {} if fault == "absent" else install_kernel(room, argv)
    expected = {
        "bare": f"{python} -m pip install ipykernel numpy",
        "absent": "c.Execute.kernel_name: python3",
        "script": "python -m ipykernel install",
        "gone": "cannot be started",
    }
    assert expected[fault] in room.nbgrader("autograde", env=env, code=1)
    assert not (tmp_path / "autograded").exists()
