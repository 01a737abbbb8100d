"""Confining a freshly forked process, without root: Landlock for files, seccomp for the rest.

Landlock leaves metadata, and by version also truncation, sockets and signals, so a list of allowed
system calls closes those on every kernel that has Landlock at all.
"""

import ctypes
import errno
import fcntl
import functools
import os
import resource
import signal
import site
import socket
import sys
import termios
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import landlockpy
from landlockpy import AccessFS
from seccompy import Action, ArgCmp, CmpOp, Filter, FilterFlag
from seccompy.notify import Listener
from seccompy.syscalls import syscall_nr

import course_utils
from course_utils.model.jobs import Grants, Setup

_SYSTEM = """/bin /lib /lib32 /lib64 /sbin /usr /nix/store /etc/alternatives /etc/fonts /etc/group
/etc/ld.so.cache /etc/localtime /etc/mime.types /etc/nsswitch.conf /etc/os-release /etc/passwd
/etc/ssl/certs /etc/ssl/openssl.cnf /proc/cpuinfo /proc/meminfo /proc/stat /sys/devices/system/cpu
/sys/devices/system/node /dev/random /dev/urandom /dev/zero"""
_ALLOWED = """access alarm arch_prctl brk capget chdir clock_getres clock_gettime clock_nanosleep
close close_range copy_file_range creat dup dup2 dup3 epoll_create epoll_create1 epoll_ctl
epoll_pwait epoll_pwait2 epoll_wait eventfd eventfd2 execve execveat exit exit_group faccessat
faccessat2 fadvise64 fchdir fdatasync fgetxattr flistxattr flock fstat fstatfs fsync ftruncate futex
get_mempolicy getcpu getcwd getdents getdents64 getegid geteuid getgid getgroups getitimer
getpeername getpgid getpgrp getpid getppid getpriority getrandom getresgid getresuid getrlimit
getrusage getsid getsockname getsockopt gettid gettimeofday getuid link linkat listxattr llistxattr
lseek lstat madvise membarrier mincore mkdir mkdirat mknod mknodat mmap mprotect mremap msync munmap
nanosleep newfstatat pause pipe pipe2 poll ppoll pread64 preadv preadv2 pselect6 pwrite64 pwritev
pwritev2 read readlink readlinkat readv recvfrom recvmsg rename renameat renameat2 restart_syscall
rmdir rseq rt_sigaction rt_sigpending rt_sigprocmask rt_sigreturn rt_sigsuspend rt_sigtimedwait
sched_get_priority_max sched_get_priority_min sched_getaffinity sched_getparam sched_getscheduler
sched_yield select sendfile sendmsg sendto set_robust_list set_tid_address setitimer setrlimit
setsockopt shutdown sigaltstack splice stat statfs statx symlink symlinkat sysinfo time timer_create
timer_delete timer_gettime timer_settime timerfd_create timerfd_gettime timerfd_settime times umask
uname unlink unlinkat wait4 waitid write writev"""
# Honest code makes these in passing (shutil.copy, subprocess), so they succeed and do nothing.
# Without setsid and setpgid, killing one process group ends everything that a student started.
_IGNORED = """chmod fchmod fchmodat chown fchown fchownat lchown utime utimes utimensat futimesat
setsid setpgid setpriority sched_setaffinity"""
_FORKS = "clone fork vfork"
_SIGNALS = "kill tgkill"
_IOCTLS = ("TCGETS", "TIOCGWINSZ", "FIONREAD", "FIONBIO", "FIOCLEX", "FIONCLEX")
_READ = AccessFS.READ_FILE | AccessFS.EXECUTE
_DEVICES = AccessFS.MAKE_CHAR | AccessFS.MAKE_BLOCK
_F_SETOWN_EX, _GET_NOTIF_SIZES, _PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 15, 3, 1, 36
_libc = ctypes.CDLL(None, use_errno=True)


def _numbers(calls: str) -> set[int]:
    found = set()
    for name in calls.split():
        with suppress(ValueError, KeyError):  # not every processor has every call
            found.add(syscall_nr(name))
    return found


SIGNAL_CALLS, CLONE_CALLS = _numbers(_SIGNALS), _numbers("clone")


def grants(private: Iterable[str], extra: Iterable[str]) -> Grants:
    """What may be read: the system and the Python installation, less anything private in them."""
    package = Path(course_utils.__file__).resolve().parent
    hidden = {Path(path).resolve() for path in private}
    installed = {sys.prefix, sys.base_prefix, *site.getsitepackages(), site.getusersitepackages()}
    hidden |= {
        Path(path, "course_utils", "course").resolve() for path in (*sys.path, str(package.parent))
    }
    if str(package.parent) not in {os.path.realpath(path) for path in installed}:
        hidden.add(package.parent)  # a checkout, with the course's own solutions
    roots = {
        Path(p).resolve() for p in (*_SYSTEM.split(), *installed, *sys.path, *extra, str(package))
    }
    return [grant for root in roots if root.exists() for grant in _around(root, hidden)]


def _around(path: Path, hidden: set[Path]) -> Iterator[tuple[str, int]]:
    """Landlock can only allow, so a folder that holds a secret is allowed piece by piece."""
    if path in hidden or path.is_symlink():
        return
    if not path.is_dir():
        yield str(path), _READ
    elif not any(path in secret.parents for secret in hidden if secret.exists()):
        yield str(path), _READ | AccessFS.READ_DIR
    else:
        if str(path) in sys.path or path.name == "course_utils":  # imports need the listing
            yield str(path), AccessFS.READ_DIR
        for child in path.iterdir():
            yield from _around(child, hidden)


@functools.cache
def system_call_filter() -> Filter:
    """Built before forking, so that each student's process only has to load it."""
    rules = Filter(Action.ERRNO | errno.EPERM, flags=FilterFlag.NEW_LISTENER)

    def low_bits(index: int, value: int, mask: int = 0xFFFFFFFF) -> list[ArgCmp]:
        return [ArgCmp(index, CmpOp.MASKED_EQ, value, mask)]

    for call, flags in (("open", 1), ("openat", 2)):
        for number in _numbers(call):
            for mode in (os.O_RDONLY, os.O_ACCMODE):  # these would truncate without writing
                args = low_bits(flags, os.O_TRUNC | mode, os.O_TRUNC | os.O_ACCMODE)
                rules.errno(number, errno.EACCES, args=args)
            rules.allow(number)
    for command in (fcntl.F_SETOWN, _F_SETOWN_EX, fcntl.F_SETLEASE):  # these send signals
        rules.errno("fcntl", errno.EPERM, args=low_bits(1, command))
    rules.allow("fcntl")
    for name in _IOCTLS:
        rules.allow("ioctl", args=low_bits(1, getattr(termios, name)))
    rules.errno("ioctl", errno.ENOTTY)
    rules.errno("prctl", errno.EPERM, args=low_bits(0, _PR_SET_PDEATHSIG))
    rules.allow("prctl")
    rules.allow("seccomp", args={0: _GET_NOTIF_SIZES})
    rules.allow("prlimit64", args={0: 0})
    pair = low_bits(0, socket.AF_UNIX) + low_bits(1, socket.SOCK_STREAM, 0xF)
    rules.allow("socketpair", args=pair)
    for number in _numbers(_ALLOWED):
        rules.allow(number)
    for number in _numbers(_IGNORED):
        rules.errno(number, 0)
    for number in _numbers("clone3 openat2 pidfd_open fchmodat2"):  # libc then uses older calls
        rules.errno(number, errno.ENOSYS)
    for number in _numbers(f"{_FORKS} {_SIGNALS}"):  # the checker process decides on these
        rules.notify(number)
    assert rules.program
    return rules


def confine(setup: Setup) -> Listener:
    """Confine this process for good. The listener must go to the checker, and be closed here."""
    _libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    data_in_use = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    for kind, limit in (
        (resource.RLIMIT_DATA, data_in_use + setup.memory_bytes),
        (resource.RLIMIT_FSIZE, setup.file_bytes),
        (resource.RLIMIT_NOFILE, 1024),
        (resource.RLIMIT_CORE, 0),
    ):
        hard = resource.getrlimit(kind)[1]
        resource.setrlimit(kind, (limit if hard < 0 else min(limit, hard),) * 2)
    with landlockpy.Ruleset() as rules:
        for path, access in setup.readable or ():
            with suppress(FileNotFoundError, PermissionError):
                rules.allow_path(path, AccessFS(access))
        rules.allow_path("/proc/self", AccessFS.READ_FILE | AccessFS.READ_DIR)
        rules.allow_path(os.devnull, AccessFS.READ_FILE | AccessFS.WRITE_FILE)
        rules.allow_path(setup.scratch, writing := rules.handled_fs & ~_DEVICES)
        if setup.jax_cache:
            rules.allow_path(setup.jax_cache, writing if setup.fills_cache else AccessFS.READ_FILE)
        rules.restrict()
    version_3 = (ctypes.c_uint32 * 2)(0x20080522, 0)
    if _libc.capset(version_3, (ctypes.c_uint32 * 6)()):  # root's powers, if the grader has them
        raise OSError(ctypes.get_errno(), "cannot drop capabilities")
    listener = system_call_filter().load()
    assert listener is not None
    return listener


def adopt_orphans() -> None:
    """Make this process the one that reaps whatever its descendants leave behind."""
    _libc.prctl(_PR_SET_CHILD_SUBREAPER, 1)
