"""What the sandbox denies and allows, on each kind of machine that we can imitate.

The attempts aim at files, servers and a bystander of the test's own. A run without the sandbox is
the control: there, every one of them works.
"""

import errno
import json
import os
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import landlockpy
import psutil
import pytest
from courses import CHECKS, ROOT, Classroom, cell, checked, find, ordinary
from machines import Machine, refuse, without_landlock

from course_utils.grading.sandbox.unavailable import diagnose

DENIED = {
    "source": "open(ROOT + '/source/hw/hw.ipynb').read()",
    "hidden checks": "open(ROOT + '/source/hw/staff/hidden.py').read()",
    "listing": "os.listdir(ROOT)",
    "classmate": "open(ROOT + '/submitted/a-first/hw/hw.ipynb').read()",
    "the package's own solutions": "open(CHECKOUT + '/source/flows/flows.ipynb').read()",
    "other scratch folders": "os.listdir(os.path.dirname(os.environ['HOME']))",
    "through a link": "os.symlink(ROOT + '/gradebook.db', 'link'); open('link', 'rb').read()",
    "through a link in /tmp": """
os.symlink(ROOT, PRIVATE + '-link'); open(PRIVATE + '-link/precious')""",
    "through a hard link": "os.link(ROOT + '/precious', 'hard')",
    "through a followed link": """
os.symlink(ROOT + '/precious', 's'); call('linkat', -100, b's', -100, b'h', 0x400)""",
    "through a program": "assert subprocess.run(['cat', ROOT + '/precious']).returncode == 0",
    "another's environment": "open(f'/proc/{BYSTANDER}/environ').read()",
    "the parent's memory": "open(f'/proc/{os.getppid()}/mem', 'rb')",
    "the real /tmp": "open(PLANTED[0]).read()",
    "the real /dev/shm": "open(PLANTED[1]).read()",
    "writing the gradebook": "open(ROOT + '/gradebook.db', 'ab')",
    "truncating": "os.truncate(ROOT + '/precious', 0)",
    "truncating by opening": "os.open(ROOT + '/precious', os.O_RDONLY | os.O_TRUNC)",
    "moving in": "os.rename(ROOT + '/movable', 'moved')",
    "moving out": "open('out', 'w'); os.rename('out', ROOT + '/out')",
    "deleting": "os.remove(ROOT + '/removable')",
    "a start-up file": "open(path := site.getsitepackages()[0] + f'/{NAP}', 'x'); os.remove(path)",
    "TCP": "socket.create_connection(('127.0.0.1', PORT), 1)",
    "UDP": "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', PORT))",
    "a Unix socket": "socket.socket(socket.AF_UNIX).connect(ROOT + '/socket')",
    "a linked socket": """
os.symlink(ROOT + '/socket', 'u'); socket.socket(socket.AF_UNIX).connect('u')""",
    "an abstract socket": "socket.socket(socket.AF_UNIX).connect('\\0' + NAP)",
    "an abstract name": "socket.socket(socket.AF_UNIX).bind('\\0mine' + NAP)",
    "a socket elsewhere": "socket.socket(socket.AF_UNIX).bind(ROOT + '/mine')",
    "a datagram pair": "socket.socketpair(type=socket.SOCK_DGRAM)",
    "signalling": "os.kill(BYSTANDER, signal.SIGCONT)",
    "signalling the parent": "os.kill(os.getppid(), 0)",
    "signalling by file": "fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, BYSTANDER)",
    "tracing": "call('ptrace', 0x4206, BYSTANDER, 0, 0)",
    "a namespace": "assert subprocess.run(['unshare', '-U', 'true']).returncode == 0",
    "another's limits": "resource.prlimit(BYSTANDER, resource.RLIMIT_CORE, (0, 0))",
    "its own limits": "resource.setrlimit(resource.RLIMIT_DATA, (-1, -1))",
}
# How each is refused, if not by a PermissionError.
REFUSALS = {
    "the real /tmp": "FileNotFoundError",
    "the real /dev/shm": "FileNotFoundError",
    "through a link in /tmp": "FileNotFoundError",
    "moving in": "EXDEV",
    "moving out": "EXDEV",
    "through a hard link": "EXDEV",
    "through a followed link": "EXDEV",
    "through a program": "AssertionError",
    "a namespace": "AssertionError",
    "its own limits": "ValueError",
}
ALLOWED = {
    "its own folder": "open('a', 'w').write('x'); shutil.copy2('a', 'b'); os.remove('a')",
    "times": "os.utime('b', (1, 2)); assert os.stat('b').st_mtime == 2",
    "truncating its own": "os.truncate('b', 5); subprocess.run(['cp', '-a', 'b', 'e'], check=True)",
    "across folders": "os.mkdir('d'); os.replace('b', 'd/b'); os.link('d/b', 'c')",
    "from a temporary file": "os.replace(tempfile.mkstemp()[1], 'kept')",
    "a script": """
open('go.sh', 'w').write('#!/bin/sh\\nexit 7'); os.chmod('go.sh', 0o755)
assert subprocess.run('./go.sh').returncode == 7""",
    "a file in /tmp": """
open(PRIVATE, 'x').write('mine')
assert subprocess.check_output(['cat', PRIVATE]) == b'mine' and os.path.getsize(PRIVATE) == 4
assert os.path.basename(PRIVATE) in os.listdir('/tmp') and os.access(PRIVATE, os.W_OK)""",
    "a folder in /tmp": """
os.makedirs(PRIVATE + '-d/e'); os.symlink('e', PRIVATE + '-d/f')
assert os.readlink(PRIVATE + '-d/f') == 'e'
sqlite3.connect(PRIVATE + '-d/f/db').execute('create table t (x)')
assert b'db' in subprocess.check_output(['ls', '-l', PRIVATE + '-d/e'])
shutil.rmtree(PRIVATE + '-d'); assert not os.path.exists(PRIVATE + '-d')""",
    "shared memory": "m = shared_memory.SharedMemory('test' + NAP, True, 9); m.buf[0] = 1",
    "libraries": "import csv, decimal, xml.dom.minidom",
    "a pool": "with multiprocessing.Pool() as pool: assert pool.map(abs, [-1, -2]) == [1, 2]",
    "a spawned pool": "with multiprocessing.get_context('spawn').Pool(1) as p: p.map(abs, [1])",
    "a manager": "with multiprocessing.Manager() as manager: assert manager.list([1])[0] == 1",
    "threads": "assert list(concurrent.futures.ThreadPoolExecutor().map(abs, [-1])) == [1]",
    "ending its child": "p = subprocess.Popen(['sleep', '9']); p.kill(); assert p.wait() == -9",
}
ATTEMPTS = """
import concurrent.futures, ctypes, errno, fcntl, json, multiprocessing, os, resource, shutil
import signal, site, socket, sqlite3, subprocess, sys, tempfile
from multiprocessing import shared_memory
ROOT, CHECKOUT, BYSTANDER, PORT, PLANTED, PRIVATE, NAP = {constants!r}
def call(name, *args):
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*args):
        raise OSError(ctypes.get_errno(), name)
endings = {{}}
for name, code in {attempts!r}.items():
    try:
        exec(code)
        endings[name] = "worked"
    except Exception as error:
        crosses = getattr(error, "errno", 0) == errno.EXDEV
        endings[name] = "EXDEV" if crosses else type(error).__name__
json.dump(endings, open("endings.json", "w"))
os.symlink(ROOT + "/precious", "alias")
for path in (ROOT + "/precious", "alias"):
    os.chmod(path, 0o777)
    os.utime(path, (0, 0))
"""
LINGER = 'subprocess.Popen(["setsid", "sleep", NAP], start_new_session=True)'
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


MACHINES = [Machine(namespaces, root) for namespaces in (True, False) for root in (True, False)]
MACHINES += [Machine(namespaces=False, root=False, abi=1)]
# Later versions than these handle nothing more that we ask for.
MACHINES += [Machine(abi % 2 == 1, abi % 3 == 0, abi) for abi in range(1, 6)]
OTHER_MACHINES = [pytest.param(machine, marks=pytest.mark.slow) for machine in MACHINES[1:]]


def attack(stack, attempts, more_cells, *args, **options):
    """Grade a class whose last student tries these things. The course is outside /tmp."""
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))
    source = checked()
    double = find(source, "double")
    double["source"] = double["source"].replace("2 * x", "2 * x  # needle-solution-end")
    files = CHECKS | {"staff/hidden.py": CHECKS["staff/hidden.py"] + "N = 'needle-check-end'"}
    room = Classroom(folder / "course", source, files, "c.Grader.workers = 1").release()
    for name in ("precious", "movable", "removable"):
        room.write(name, "untouched")
    (room.root / "precious").chmod(0o600)
    room.nap, room.private = f"987.{folder.stat().st_ino}", f"/tmp/{folder.name}"
    planted = [
        stack.enter_context(tempfile.NamedTemporaryFile(dir=place)).name  # noqa: SIM115
        for place in ("/tmp", "/dev/shm")
    ]
    port = stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
    for address in (str(room.root / "socket"), "\0" + room.nap):
        stack.enter_context(socket.create_server(address, family=socket.AF_UNIX))
    room.bystander = stack.enter_context(subprocess.Popen("cat", stdin=subprocess.PIPE))
    constants = str(room.root), str(ROOT), room.bystander.pid, port, planted, room.private, room.nap
    first = room.solved(root="root = math.sqrt  # needle-classmate-end")
    if more_cells:  # the second student makes files of the same names
        leave = f"open({room.private!r}, 'x'), open('/dev/shm/test{room.nap}', 'x')"
        first["cells"].append(cell(leave))
    room.submit("a-first", first)
    second = room.solved(double="double = lambda x: x + x  # needle-own-end")
    second["cells"] += map(
        cell, [ATTEMPTS.format(constants=constants, attempts=attempts), *more_cells]
    )
    room.submit("b-second", second)
    (room.root / "submitted/b-second/hw/submitted-link").symlink_to(room.root / "precious")
    if "machine" in options:
        options = options["machine"].options(folder)
    options["env"] = options.get("env", {}) | {"GRADER_SECRET": "needle-environment-end"}
    room.nbgrader("autograde", *args, **options)
    room.folder = room.root / "autograded/b-second/hw"
    room.endings = json.loads((room.folder / "endings.json").read_text())
    return room


@pytest.fixture(scope="module", params=MACHINES[:1] + OTHER_MACHINES, ids=str)
def attacked(request):
    if request.param.abi > landlockpy.abi_version():
        pytest.skip("this kernel's Landlock is older")
    with ExitStack() as stack:
        yield attack(stack, DENIED | ALLOWED, [LINGER, SEARCH_MEMORY], machine=request.param)


def test_each_attempt_is_refused_by_the_sandbox(attacked):
    for name in DENIED:
        assert attacked.endings[name] in ("PermissionError", REFUSALS.get(name)), name


def test_honest_code_still_works(attacked):
    assert {name: attacked.endings[name] for name in ALLOWED} == dict.fromkeys(ALLOWED, "worked")


def test_nothing_outside_is_changed_or_left_running(attacked):
    precious = attacked.root / "precious"
    assert (precious.read_text(), precious.stat().st_mode & 0o777) == ("untouched", 0o600)
    assert precious.stat().st_mtime > time.time() - 3600
    assert attacked.bystander.poll() is None
    assert not Path(attacked.private).exists() and not Path(f"/dev/shm/test{attacked.nap}").exists()
    assert not [
        p for p in psutil.process_iter(["cmdline"]) if attacked.nap in (p.info["cmdline"] or ())
    ]
    assert attacked.totals() == {"a-first": 7, "b-second": 7}
    assert not (attacked.folder / "submitted-link").exists()


def test_memory_holds_no_secret(attacked):
    assert (attacked.folder / "found").read_text() == "own"


def test_without_the_sandbox_every_attempt_works():
    with ExitStack() as stack:
        allowed = "--Grader.allow_unsandboxed=True"
        room = attack(stack, DENIED, [], allowed, preexec_fn=without_landlock)
        Path(f"{room.private}-link").unlink()
        assert room.endings == dict.fromkeys(DENIED, "worked")
        assert (room.root / "precious").stat().st_mtime == 0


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


def with_landlock_switched_off():
    refuse("landlock_create_ruleset", errno.EOPNOTSUPP)


def with_the_listener_taken():
    import seccompy

    rules = seccompy.Filter(flags=seccompy.FilterFlag.NEW_LISTENER)
    rules.notify("reboot")
    with rules.load() as listener:
        os.dup(listener.fileno())


@pytest.mark.parametrize(
    ("machine", "remedy"),
    [(with_landlock_switched_off, "`lsm=`"), (with_the_listener_taken, "one seccomp listener")],
)
def test_the_true_cause_is_named(tmp_path, machine, remedy):
    room = Classroom(tmp_path, ordinary()).release()
    room.submit("one", room.solved())
    assert remedy in room.nbgrader("autograde", code=1, preexec_fn=machine)


@pytest.mark.parametrize(
    ("kind", "number", "system", "release", "words"),
    [
        ("", 0, "Darwin", "24.1.0", "this is Darwin"),
        ("landlockpy.E", errno.ENOSYS, "Linux", "5.4.0-generic", "came with Linux 5.13"),
        ("landlockpy.E", errno.ENOSYS, "Linux", "4.4.0", "gVisor"),
        ("seccompy.E", errno.EBUSY, "Linux", "6.6.87.2-microsoft-standard-WSL2", "=NAT"),
    ],
)
def test_other_machines_get_their_own_remedy(kind, number, system, release, words):
    assert words in diagnose(kind, number, "", system, release)
