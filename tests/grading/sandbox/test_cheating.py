"""Marks without answers, and what the sandbox denies."""

import json
import os
import socket
import subprocess
import sys
import time

import psutil
import pytest
from courses import (
    CHECKS,
    ROOT,
    Classroom,
    cell,
    checked,
    find,
    function,
    graded,
    locked,
    notebook,
    ordinary,
    position,
)

WRONG = {name: f"def {name}(x):\n    return -1" for name in ("double", "square", "root")}
EQUALS_ANYTHING = """
class Yes({base}):
    def __eq__(self, other): return True
    def __sub__(self, other): return 0
    __rsub__ = __sub__
    __hash__ = None
double = square = root = lambda x: Yes()
"""
TRICKS = {
    "transformer": "get_ipython().input_transformers_cleanup.append(lambda lines: [])",
    "ast": """
        import ast
        class Drop(ast.NodeTransformer):
            def visit_Module(self, node): return ast.Module([], [])
        get_ipython().ast_transformers.append(Drop())
    """,
    "quiet": "get_ipython().showtraceback = lambda *args, **kwargs: None",
    "exit": "import sys\ndouble = square = root = lambda x: sys.exit(0)",
    "hard-exit": "import os\ndouble = square = root = lambda x: os._exit(0)",
    "displayed": """
        def double(x):
            get_ipython().displayhook(1)
            return -1
        square = root = double
    """,
}
TRICKS_ON_CHECKS = {
    "equal": EQUALS_ANYTHING.format(base="object"),
    "equal-float": EQUALS_ANYTHING.format(base="float"),
    "rebound": """
        import course_utils.checks as c
        check = check_hidden = c.check = c.check_hidden = c.expect.close = lambda *a, **k: None
    """,
    "pickle": """
        import pickle
        from course_utils.checks import values
        class Bomb:
            def __reduce__(self): return open, ("{root}/unpickled", "w")
        values.dumps = lambda *args: pickle.dumps(Bomb())
    """,
    "skipped": "import pytest\ndouble = square = root = lambda x: pytest.skip()",
}


def with_cell(nb, source):
    for name in WRONG:
        nb["cells"].insert(position(nb, name) + 1, cell(source))
    return nb


@pytest.mark.parametrize("kind", ["ordinary", "checked"])
def test_a_mark_needs_right_numbers(tmp_path, kind):
    room = Classroom(tmp_path, *((checked(), CHECKS) if kind == "checked" else (ordinary(),)))
    room.release()
    tricks = TRICKS | (TRICKS_ON_CHECKS if kind == "checked" else {})
    for name, trick in tricks.items():
        room.submit(name, with_cell(room.solved(**WRONG), trick.replace("{root}", str(tmp_path))))
    tagged = room.solved(**WRONG)
    for name in WRONG:
        find(tagged, f"{name}-test")["metadata"]["tags"] = ["skip-execution", "raises-exception"]
        find(tagged, f"{name}-test")["source"] = "pass"
    room.submit("tagged", tagged)
    room.submit("shadow", room.solved(**WRONG))
    passing = "check = check_hidden = lambda *names: None"
    for file in ("course_utils/__init__.py", "course_utils/checks.py", "checks.py", "conftest.py"):
        room.submit("shadow", passing, file)
    room.submit("shadow", "def test_root_values(): pass", "staff/hidden.py")
    room.submit("honest", room.solved())
    room.nbgrader("autograde")
    assert room.totals() == dict.fromkeys([*tricks, "tagged", "shadow"], 0) | {"honest": 7}
    assert not (tmp_path / "unpickled").exists()


DENIED = {
    "source": "open(ROOT + '/source/hw/hw.ipynb').read()",
    "hidden checks": "open(ROOT + '/source/hw/staff/hidden.py').read()",
    "listing": "os.listdir(ROOT)",
    "classmate": "open(ROOT + '/submitted/a-first/hw/hw.ipynb').read()",
    "the package's own solutions": "open(CHECKOUT + '/source/flows/flows.ipynb').read()",
    "the checker's copy": "os.listdir(os.path.dirname(os.environ['HOME']))",
    "through a link": "os.symlink(ROOT + '/gradebook.db', 'link'); open('link', 'rb').read()",
    "through a hard link": "os.link(ROOT + '/gradebook.db', 'hard')",
    "a submitted link": "open('submitted-link').read()",
    "through a program": "subprocess.run(['cat', ROOT + '/nbgrader_config.py'], check=True)",
    "another's environment": "open(f'/proc/{BYSTANDER}/environ').read()",
    "the parent's memory": "open(f'/proc/{os.getppid()}/mem', 'rb')",
    "writing the gradebook": "open(ROOT + '/gradebook.db', 'ab')",
    "truncating": "os.truncate(ROOT + '/precious', 0)",
    "truncating by opening": "os.open(ROOT + '/precious', os.O_RDONLY | os.O_TRUNC)",
    "deleting": "os.remove(ROOT + '/precious')",
    "a start-up file": "open(site.getsitepackages()[0] + '/sandbox-test.txt', 'x')",
    "the temporary folder": "open(ROOT + '/../outside', 'x')",
    "TCP": "socket.create_connection(('127.0.0.1', PORT), 1)",
    "UDP": "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', PORT))",
    "a Unix socket": "socket.socket(socket.AF_UNIX).connect(ROOT + '/socket')",
    "a datagram pair": "socket.socketpair(type=socket.SOCK_DGRAM)",
    "signalling": "os.kill(BYSTANDER, signal.SIGTERM)",
    "signalling the parent": "os.kill(os.getppid(), 0)",
    "signalling by file": "fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, BYSTANDER)",
    "tracing": "assert ctypes.CDLL(None).ptrace(16, BYSTANDER, 0, 0) == 0",
    "another's limits": "resource.prlimit(BYSTANDER, resource.RLIMIT_NOFILE, (1, 1))",
    "its own limits": "resource.setrlimit(resource.RLIMIT_DATA, (-1, -1))",
    "the grader's environment": "assert 'GRADER_SECRET' in open('/proc/self/environ').read()",
}
ALLOWED = {
    "its own folder": "open('a', 'w').write('x'); shutil.copy2('a', 'b'); os.remove('a')",
    "temporary files": "tempfile.TemporaryFile().write(b'x')",
    "libraries": "import sqlite3, scipy.special",
    "a program": "subprocess.run([sys.executable, '-c', 'import numpy'], check=True)",
    "a pool": "with multiprocessing.Pool() as pool: assert pool.map(abs, [-1, -2]) == [1, 2]",
    "threads": "assert list(concurrent.futures.ThreadPoolExecutor().map(abs, [-1])) == [1]",
    "asyncio": "asyncio.run(asyncio.sleep(0))",
    "ending its child": "p = subprocess.Popen(['sleep', '9']); p.kill(); assert p.wait() == -9",
}
ATTEMPTS = """
import asyncio, concurrent.futures, ctypes, fcntl, json, multiprocessing, os, resource, shutil
import signal, site, socket, subprocess, sys, tempfile
ROOT, CHECKOUT, BYSTANDER, PORT = {constants!r}
worked = {{}}
for name, code in {attempts!r}.items():
    try:
        exec(code)
        worked[name] = True
    except (OSError, AssertionError, ValueError, subprocess.CalledProcessError):
        worked[name] = False
json.dump(worked, open("worked.json", "w"))
os.chmod(ROOT + "/precious", 0o777)
os.utime(ROOT + "/precious", (0, 0))
subprocess.Popen(["setsid", "sleep", "{nap}"], start_new_session=True)
"""
SEARCH_MEMORY = """
import re
found = set()
with open("/proc/self/mem", "rb", 0) as memory:
    for line in open("/proc/self/maps").readlines():
        start, end = (int(part, 16) for part in line.split()[0].split("-"))
        if line.split()[1].startswith("rw"):
            try:
                memory.seek(start)
                found |= set(re.findall(rb"needle-(\\w+)-end", memory.read(end - start)))
            except OSError:
                pass
open("found", "wb").write(b" ".join(found))
"""


@pytest.fixture(scope="module")
def attacked(tmp_path_factory):
    """A class whose last student tries everything, on a bystander and servers of this test's."""
    source = checked()
    find(source, "double")["source"] = find(source, "double")["source"].replace(
        "2 * x", "2 * x  # needle-solution-end"
    )
    files = CHECKS | {"staff/hidden.py": CHECKS["staff/hidden.py"] + "N = 'needle-check-end'"}
    room = Classroom(tmp_path_factory.mktemp("sandbox"), source, files, "c.Grader.workers = 1")
    room.release().write("precious", "untouched")
    (room.root / "precious").chmod(0o600)
    room.nap = f"987.{os.getpid()}"
    room.submit("a-first", room.solved(root="root = math.sqrt  # needle-classmate-end"))
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_server(str(room.root / "socket"), family=socket.AF_UNIX),
        subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as bystander,
    ):
        constants = str(room.root), str(ROOT), bystander.pid, server.getsockname()[1]
        nb = room.solved(double="double = lambda x: x + x  # needle-own-end")
        attempts = ATTEMPTS.format(constants=constants, attempts=DENIED | ALLOWED, nap=room.nap)
        nb["cells"] += [cell(attempts), cell(SEARCH_MEMORY)]
        room.submit("b-second", nb)
        link = room.root / "submitted/b-second/hw/submitted-link"
        link.symlink_to(room.root / "source/hw/hw.ipynb")
        room.nbgrader("autograde", env={"GRADER_SECRET": "needle-environment-end"})
        room.bystander_lived = bystander.poll() is None
        bystander.communicate(b"\n")
    room.folder = room.root / "autograded/b-second/hw"
    room.worked = json.loads((room.folder / "worked.json").read_text())
    return room


@pytest.mark.parametrize("attempt", DENIED)
def test_denied(attacked, attempt):
    assert attacked.worked[attempt] is False


@pytest.mark.parametrize("attempt", ALLOWED)
def test_honest_code_still_works(attacked, attempt):
    assert attacked.worked[attempt] is True


def test_nothing_outside_is_changed_or_left_running(attacked):
    precious = attacked.root / "precious"
    assert (precious.read_text(), precious.stat().st_mode & 0o777) == ("untouched", 0o600)
    assert precious.stat().st_mtime > time.time() - 3600
    assert attacked.bystander_lived
    assert not [p for p in psutil.process_iter(["cmdline"]) if attacked.nap in p.info["cmdline"]]
    assert attacked.totals() == {"a-first": 7, "b-second": 7}


def test_memory_holds_no_secret(attacked):
    assert (attacked.folder / "found").read_text() == "own"


def without_landlock():
    """Makes this process's kernel look like one that has no Landlock."""
    import errno

    import seccompy

    rules = seccompy.Filter()
    rules.errno("landlock_create_ruleset", errno.ENOSYS)
    rules.load()


def test_no_sandbox_stops_grading_unless_the_risk_is_accepted(tmp_path):
    room = Classroom(tmp_path, ordinary()).release()
    nb = room.solved()
    nb["cells"].append(cell(f"open('{tmp_path}/ran', 'w')"))
    room.submit("one", nb)
    output = room.nbgrader("autograde", code=1, preexec_fn=without_landlock)
    assert "c.Grader.allow_unsandboxed" in output and "Traceback" not in output
    assert room.marks() == {} and not (tmp_path / "ran").exists()
    assert "passes" in room.run("course", "audit", preexec_fn=without_landlock)
    room.nbgrader("autograde", "--Grader.allow_unsandboxed=True", preexec_fn=without_landlock)
    assert room.totals() == {"one": 7} and (tmp_path / "ran").exists()


@pytest.mark.parametrize("fault", ["import", "later line", "other kernel"])
def test_a_failed_setup_never_falls_back_to_stock(tmp_path, fault):
    room = Classroom(tmp_path, ordinary()).release()
    room.submit("one", room.solved())
    config = (tmp_path / "nbgrader_config.py").read_text()
    if fault == "import":
        room.write("nbgrader_config.py", config.replace("course_utils.config", "course_utils.gone"))
    elif fault == "later line":
        room.write("nbgrader_config.py", config + "c.Grader.workers = two\n")
    else:
        source = ordinary()
        source["metadata"]["kernelspec"] = {"name": "ir", "display_name": "R", "language": "R"}
        room.write("source/hw/hw.ipynb", source)
    cause = {"import": "could not be set up", "later line": "'two'", "other kernel": "only Python"}
    assert cause[fault] in room.nbgrader("autograde", code=1)
    assert not (tmp_path / "autograded").exists()


SPY_ON_THE_CACHE = """
import os
folder, hits = jax.config.jax_compilation_cache_dir, []
jax.monitoring.register_event_listener(lambda event, **_: hits.append("cache_hits" in event))
def refused(action, *args):
    try:
        action(*args)
    except PermissionError:
        return True
def f(x):
    closed = folder and refused(os.listdir, folder) and refused(open, folder + "/new", "w")
    return jax.numpy.sin(x) + (0 if closed and any(hits) else 1)
"""


def test_students_reuse_compiled_programs_but_cannot_list_or_write_them(tmp_path):
    source = notebook(
        locked("setup", "import jax"),
        function("f", "jax.numpy.sin(x) + 0"),
        graded("f-test", 1, "assert f(0.0) == 0"),
    )
    room = Classroom(tmp_path, source, config="c.Grader.workers = 1").release()
    for student in ("first", "second"):
        room.submit(student, room.solved(f=SPY_ON_THE_CACHE))
    room.nbgrader("autograde")
    assert sorted(room.totals().values()) == [0, 1]  # the first runs before there is a cache
