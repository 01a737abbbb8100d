"""Saying why the sandbox cannot start on this machine, and what would let it."""

import errno
import platform
import re
from contextlib import suppress
from pathlib import Path

from course_utils.model.errors import GradingError

_LAST_RESORT = (
    "To run students' code with your own rights instead, set "
    "c.Grader.allow_unsandboxed = True in nbgrader_config.py."
)


class NoSandbox(GradingError):
    """Made from the error that a student's process met while it confined itself."""

    def __init__(self, kind: str, number: int | None, message: str) -> None:
        super().__init__(kind, number, message)

    def __str__(self) -> str:
        kind, number, message = self.args
        cause = diagnose(kind, number, message, platform.system(), platform.release())
        return f"Student code cannot be sandboxed here. {cause} {_LAST_RESORT}"


def diagnose(kind: str, number: int | None, message: str, system: str, release: str) -> str:
    if system != "Linux":
        return f"The sandbox needs Linux, and this is {system}. Grade in a Linux virtual machine."
    if kind.startswith("landlockpy"):
        return _landlock(number, message, release)
    if kind.startswith("seccompy") and number == errno.EBUSY:
        remedy = (
            "WSL 2 takes it when its networking is mirrored: set networkingMode=NAT in .wslconfig, "
            "then run `wsl --shutdown`."
            if "microsoft" in release.lower()
            else "Grade outside the container or tool that holds it."
        )
        return f"A process may have one seccomp listener, and this one's is taken. {remedy}"
    if kind.startswith("seccompy"):
        return (
            f"A seccomp filter cannot be loaded ({message}). Use a kernel with "
            "CONFIG_SECCOMP_FILTER, on x86-64 or 64-bit Arm, and let any container call seccomp."
        )
    if kind == "Supervisor":
        return (
            f"The grader cannot look into its own child processes ({message}). Set the sysctl "
            "kernel.yama.ptrace_scope to 0 or 1, and mount /proc without hidepid."
        )
    return f"Confining a process failed with {kind.rpartition('.')[2]}: {message}."


def _landlock(number: int | None, message: str, release: str) -> str:
    version = tuple(map(int, re.findall(r"\d+", release)[:2]))
    if number == errno.EOPNOTSUPP:
        return (
            "This kernel has Landlock, but it is switched off. Add `landlock` to the `lsm=` list "
            "among the kernel's boot options, and restart. On RHEL 9, update to 9.6 or later."
        )
    if number not in (errno.ENOSYS, errno.EPERM):
        return f"Landlock refused the rules ({message})."
    if release == "4.4.0" or "gvisor" in release.lower():
        return "This looks like gVisor, which has no Landlock. Use a runtime such as runc."
    if version < (5, 13):
        return f"Landlock came with Linux 5.13, and this is {release}. Use a newer kernel."
    if _is_filtered():
        return (
            "A seccomp profile, such as an old Docker's, may be blocking Landlock's system calls. "
            "Allow landlock_create_ruleset, landlock_add_rule and landlock_restrict_self, or "
            "update the container runtime. If they are allowed, the kernel lacks Landlock."
        )
    return (
        f"Linux {release} was built without Landlock. Use a kernel with CONFIG_SECURITY_LANDLOCK, "
        "such as Ubuntu's, Debian's, Docker Desktop's, or RHEL's from 9.6."
    )


def _is_filtered() -> bool:
    with suppress(OSError):
        return "Seccomp:\t2" in Path("/proc/self/status").read_text()
    return False
