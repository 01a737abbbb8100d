"""Making a command believe that it runs on another kind of Linux machine."""

import ctypes
import errno
import os
from dataclasses import dataclass
from pathlib import Path

import seccompy

OLDER_LANDLOCK = """
import landlockpy._syscall
landlockpy._syscall.abi_version = lambda: {abi}
"""


def refuse(call, number):
    rules = seccompy.Filter()
    rules.errno(call, number)
    rules.load()


def without_landlock():
    refuse("landlock_create_ruleset", errno.ENOSYS)


def become_user(number):
    """In a user namespace, where our own files belong to that user. It has no powers there."""
    user, group, libc = os.geteuid(), os.getegid(), ctypes.CDLL(None)
    assert libc.unshare(0x10000000) == 0
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{number} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{number} {group} 1")
    if number:
        assert libc.capset((ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()) == 0


@dataclass(frozen=True)
class Machine:
    namespaces: bool = True
    root: bool = True
    abi: int = 0  # of Landlock; 0 for the kernel's own

    def __str__(self):
        words = ("namespaces" if self.namespaces else "none", "root" if self.root else "user")
        return f"{'-'.join(words)}-{self.abi}"

    @classmethod
    def named(cls, name):
        namespaces, root, abi = name.split("-")
        return cls(namespaces == "namespaces", root == "root", int(abi))

    def __call__(self):
        """Runs in the command's process, before the command."""
        if self.root != (os.geteuid() == 0):
            become_user(0 if self.root else 1000)
        if not self.namespaces:
            refuse("unshare", errno.EPERM)

    def options(self, folder):
        """For `Classroom.run`. An older ABI makes the real kernel apply that version's rules."""
        if not self.abi:
            return {"preexec_fn": self}
        (folder / "older").mkdir(exist_ok=True)
        (folder / "older/sitecustomize.py").write_text(OLDER_LANDLOCK.format(abi=self.abi))
        return {"preexec_fn": self, "env": {"PYTHONPATH": str(folder / "older")}}
