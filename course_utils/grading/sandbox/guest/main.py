"""The student's process: it confines itself, then runs cells and calls until it is killed."""

import ast
import ctypes
import inspect
import linecache
import mmap
import multiprocessing.synchronize
import numbers
import os
import socket
import sys
import tempfile
from multiprocessing.connection import Connection
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from course_utils.checks import seeding
from course_utils.checks.host import Host, describe_error
from course_utils.checks.package import mount
from course_utils.grading.sandbox import jax_cache
from course_utils.grading.sandbox.guest import asserts
from course_utils.grading.sandbox.guest.shell import OUTPUTS, Shell, Stream
from course_utils.model import syntax
from course_utils.model.jobs import Setup

_VALUE = "__test_value__"


def serve(channel: socket.socket) -> None:
    link = Connection(os.dup(channel.fileno()))
    setup: Setup = link.recv()
    try:
        _move_in(setup)
        if setup.readable is None:
            channel.send(b"ready")
        else:
            from course_utils.grading.sandbox.guest.confine import confine

            with confine(setup) as listener:
                socket.send_fds(channel, [b"ready"], [listener.fileno()])
    except Exception as error:
        channel.send(f"{type(error).__name__}: {error}".encode())
        return
    channel.close()
    host, me = Host(Shell.instance().user_ns, catching=BaseException), os.getpid()
    with seeding.seeded(setup.seed):
        while os.getpid() == me:
            reply = host.serve(link.recv_bytes())
            if os.getpid() == me:  # a forked copy must not answer too
                link.send_bytes(reply)


def _move_in(setup: Setup) -> None:
    os.chdir(setup.folder)
    for descriptor in (0, 1, 2):
        os.dup2(null := os.open(os.devnull, os.O_RDWR), descriptor)
        os.close(null)
    sys.stdout, sys.stderr = Stream("stdout", 1), Stream("stderr", 2)
    os.environ.update(dict.fromkeys(("HOME", "TMPDIR", "MPLCONFIGDIR"), str(setup.scratch)))
    os.environ[seeding.VARIABLE] = str(setup.seed)
    tempfile.tempdir = None
    # As in ipykernel: the student's modules come after the standard library, before other packages.
    packages = (i for i, path in enumerate(sys.path) if path.endswith("-packages"))
    sys.path.insert(next(packages, 0), "")
    mount(setup.folder)
    if setup.jax_cache:
        jax_cache.use(setup.jax_cache, setup.fills_cache)
    if setup.readable is not None:
        os.cpu_count = lambda: 2  # a pool of "all cores" must fit the process limit anywhere
        _lock_without_shared_files()


def _lock_without_shared_files() -> None:
    """multiprocessing keeps its semaphores in /dev/shm, which classmates would share."""
    module = vars(multiprocessing.synchronize)
    rebuild, pages = module["_multiprocessing"].SemLock._rebuild, []

    def semaphore(kind: int, value: int, most: int, *_: Any) -> Any:
        pages.append(mmap.mmap(-1, mmap.PAGESIZE))
        address = ctypes.addressof(ctypes.c_char.from_buffer(pages[-1]))
        ctypes.CDLL(None).sem_init(ctypes.c_void_p(address), 1, value)
        return rebuild(address, kind, most, None)

    module["_multiprocessing"] = SimpleNamespace(SemLock=semaphore)


def run_cell(source: str) -> dict[str, Any]:
    result = Shell.instance().run_cell(source, store_history=True)
    return _report(result.error_before_exec or result.error_in_exec)


def run_test(source: str, shown: str) -> dict[str, Any]:
    """Run an ordinary test cell past IPython's hooks. Tracebacks can quote only what is `shown`."""
    shell = Shell.instance()
    file = f"<test {len(linecache.cache)}>"
    linecache.cache[file] = (len(shown), None, shown.splitlines(keepends=True), file)
    try:
        blank_lines = source[: len(source) - len(source.lstrip("\n"))]  # IPython strips these
        tree = asserts.Explain().visit(ast.parse(blank_lines + syntax.to_python(source)))
        match tree.body:
            case [*_, ast.Expr(last)] if not shell.displayhook.semicolon_at_end_of_expression(
                source
            ):
                tree.body[-1] = ast.Assign([ast.Name(_VALUE, ast.Store())], last)
                ast.copy_location(tree.body[-1], last)
        flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        code = compile(ast.fix_missing_locations(tree), file, "exec", flags)
    except SyntaxError as error:
        return _report(SyntaxError(error.msg))
    shell.user_ns.update({_VALUE: None, asserts.WITNESS: asserts.Witness()})
    try:
        with shell.builtin_trap, shell.display_trap:
            if inspect.iscoroutine(pending := eval(code, shell.user_ns)):
                shell.loop_runner(pending)
            if (value := shell.user_ns.pop(_VALUE)) is not None:
                OUTPUTS.show("execute_result", shell.display_formatter.format(value)[0])
            shell.events.trigger("post_execute")
        if "bool" in str(getattr(value, "dtype", "")):  # a comparison of arrays
            value = 0 not in value.shape and bool(value.all())
        elif getattr(value, "shape", None) == ():
            value = value.item()
        return _report(None) | {"value": value if isinstance(value, numbers.Real) else None}
    except BaseException as error:
        return _report(error)


def _report(error: BaseException | None) -> dict[str, Any]:
    shown = Shell.instance().shown_errors
    error = error if error is not None else next(iter(shown), None)
    shown.clear()
    outputs, cut = OUTPUTS.take()
    described = None if error is None else describe_error(error, Path.cwd())
    return {"outputs": outputs, "cut": cut, "error": described}
