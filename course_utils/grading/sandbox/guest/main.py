"""The student's process: it confines itself, then runs cells and calls until it is killed."""

import dataclasses
import functools
import json
import os
import pickle
import select
import site
import socket
import sys
import tempfile
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from course_utils.checks import seeding
from course_utils.checks.host import Host
from course_utils.checks.package import mount
from course_utils.checks.running.kernel import Code, Kernel
from course_utils.checks.running.outputs import Event
from course_utils.checks.running.reading import Evidence
from course_utils.grading.sandbox.guest import libraries
from course_utils.grading.sandbox.guest.setup import EVENT_START, PRIVATE_FOLDERS, Setup

_NO_EVIDENCE = dataclasses.asdict(Evidence())
_CORES = 2  # a pool of "all cores" must fit the process limit on any machine
_CHARACTERS_AT_ONCE = select.PIPE_BUF // 16  # a longer event could mix with another process's


def describe(channel: socket.socket) -> None:
    """Say where this Python is installed, and whether JAX is loaded. No student's code runs."""
    installed = [sys.prefix, sys.base_prefix, *site.getsitepackages(), site.getusersitepackages()]
    Connection(channel.detach()).send((installed, sys.path, "jax" in sys.modules))


def serve(channel: socket.socket) -> None:
    pipes = socket.recv_fds(channel, 1, 2)[1]
    link = Connection(os.dup(channel.fileno()))
    setup: Setup = link.recv()
    try:
        listeners = _confine(setup)
    except Exception as error:
        kind = f"{type(error).__module__}.{type(error).__name__}"
        channel.send(pickle.dumps((kind, getattr(error, "errno", 0), str(error))))
        return
    socket.send_fds(channel, [b"ready"], listeners)
    for descriptor in (*listeners, channel.detach()):
        os.close(descriptor)
    _move_in(setup, *pipes)
    host, me = Host(Kernel.get().shell.user_ns, catching=BaseException), os.getpid()
    with seeding.seeded(setup.seed):
        while os.getpid() == me:
            reply = host.serve(link.recv_bytes())
            if os.getpid() == me:  # a forked copy must not answer too
                link.send_bytes(reply)


def run(code: Code) -> dict[str, Any]:
    before = _random_states()
    evidence = Kernel.get().run(code)
    after = _random_states()
    for stream in (sys.__stdout__, sys.__stderr__):
        if stream and not stream.closed:
            stream.flush()
    drew = [name for name in seeding.STREAMS if not after or before.get(name) != after[name]]
    unusual = {k: v for k, v in dataclasses.asdict(evidence).items() if v != _NO_EVIDENCE[k]}
    return unusual | {"drew": drew}


def _random_states() -> dict[str, object]:
    """Empty if the notebook has changed a generator beyond our reading it."""
    with suppress(Exception):
        return seeding.states()
    return {}


def _confine(setup: Setup) -> list[int]:
    """Returns the descriptor on which the checker is asked about system calls, if there is one."""
    if setup.confinement is None:
        os.chdir(setup.folder)
        return []
    from course_utils.grading.sandbox.guest.confine import confine

    with confine(setup, setup.confinement) as listener:
        return [os.dup(listener.fileno())]


def _move_in(setup: Setup, stdout: int, stderr: int) -> None:
    null = os.open(os.devnull, os.O_RDONLY)
    for source, target in ((null, 0), (stdout, 1), (stderr, 2)):
        os.dup2(source, target)
    os.close(null)
    os.close(stderr)
    os.set_inheritable(stdout, False)
    has_own_tmp = setup.confinement is not None and setup.confinement.moved_to is not None
    temporary = "/tmp" if has_own_tmp else str(setup.scratch / PRIVATE_FOLDERS["/tmp"])
    os.environ.update(HOME=str(setup.scratch), MPLCONFIGDIR=str(setup.scratch), TMPDIR=temporary)
    tempfile.tempdir = None
    vars(os).update(cpu_count=lambda: _CORES, sched_getaffinity=lambda pid: set(range(_CORES)))
    if hasattr(os, "process_cpu_count"):
        vars(os).update(process_cpu_count=os.cpu_count)
    seeding.set_seed(setup.seed)
    libraries.prepare(setup)
    mount(setup.folder)
    kernel = Kernel.get()
    kernel.start(functools.partial(_send, stdout), setup.supplied)
    kernel.shell.db.root = setup.folder / ".ipython"  # for `%store`, and the next notebook


def _send(pipe: int, event: Event) -> None:
    """Events leave at once, so that those before a hang or crash are not lost."""
    parts = [event]
    if event[0] in ("stdout", "stderr"):
        text, step = event[1]["text"], _CHARACTERS_AT_ONCE
        starts = range(0, len(text), step)
        parts = [(event[0], {"text": text[start : start + step]}, *event[2:]) for start in starts]
    for part in parts:
        unsent = EVENT_START + json.dumps(part).encode() + b"\n"
        while unsent:
            unsent = unsent[os.write(pipe, unsent) :]
