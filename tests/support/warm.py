"""Commands forked from a parent that has imported nbgrader, which takes most of their time.

A fork runs the command's real entry point, with its own folder, environment and output.
"""

import multiprocessing
import os
import signal
import sys
from pkgutil import resolve_name

ENTRY_POINTS = {"nbgrader": "nbgrader.apps.nbgraderapp:main", "course": "course_utils.cli:main"}
_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(
    [
        "pytest",
        "warm",
        "alembic.script",
        "sqlalchemy.dialects.sqlite",
        "nbgrader.apps.nbgraderapp",
        "course_utils.cli",
        "course_utils.config",
        "course_utils.authoring.audit",
        "course_utils.grading.autograde",
        "course_utils.grading.pool.local",
        "course_utils.reports.export",
    ]
)


def _become(command, folder, environment, output, prepare):
    for descriptor in (1, 2):
        os.dup2(output.fileno(), descriptor)
    output.close()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.modules["tempfile"].tempdir = None
    sys.argv = command
    if prepare:
        prepare()
    resolve_name(ENTRY_POINTS[command[0]])()


class Forked:
    """As much of `subprocess.Popen` as the tests use. Standard error goes to `stdout` too."""

    def __init__(self, command, cwd, env, preexec_fn=None):
        reader, writer = _forks.Pipe(duplex=False)
        with reader, writer:
            self._process = _forks.Process(
                target=_become, args=(command, cwd, env, writer, preexec_fn)
            )
            self._process.start()
            self.stdout = os.fdopen(os.dup(reader.fileno()), errors="replace")
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    returncode = property(poll)

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def communicate(self):
        with self.stdout:
            output = self.stdout.read()
        self._process.join()
        return output, None
