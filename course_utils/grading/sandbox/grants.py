"""What a student's process may read: the system and Python, less anything private in them."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import landlockpy
import seccompy
from landlockpy import AccessFS

import course_utils
from course_utils.grading.sandbox.guest.setup import Grants

_SYSTEM = """/bin /lib /lib32 /lib64 /sbin /usr /nix/store /etc/alternatives /etc/fonts /etc/group
/etc/ld.so.cache /etc/localtime /etc/mime.types /etc/nsswitch.conf /etc/os-release /etc/passwd
/etc/protocols /etc/services /etc/timezone
/etc/ssl/certs /etc/ssl/openssl.cnf /proc/cpuinfo /proc/meminfo /proc/stat /sys/devices/system/cpu
/sys/devices/system/node /dev/random /dev/urandom /dev/zero"""
_READ = AccessFS.READ_FILE | AccessFS.EXECUTE


class _Places(NamedTuple):
    hidden: set[Path]
    above_hidden: set[Path]
    listed: set[Path]


def grants(private: list[str], wanted: list[str], installed: list[str], path: list[str]) -> Grants:
    """`installed` and `path` are the folders and `sys.path` of the notebook's Python."""
    package, *bindings = (
        Path(module.__path__[0]).resolve() for module in (course_utils, landlockpy, seccompy)
    )
    hidden = {Path(folder).resolve() for folder in private}
    for folder in (*path, str(package.parent)):  # an installed package holds the solutions
        hidden.add(Path(folder, "course_utils/course/source").resolve())
    if (package.parent / "source").is_dir():  # a checkout, with the course's own solutions
        hidden.add(package.parent)
    roots = {Path(root).resolve() for root in (*_SYSTEM.split(), *installed, *path, *wanted)}
    roots |= {package, *bindings}
    listed = {package, *(Path(os.path.realpath(folder)) for folder in path)}
    secrets = {secret for secret in hidden if secret.exists()}
    places = _Places(secrets, {folder for secret in secrets for folder in secret.parents}, listed)
    return [grant for root in roots if root.exists() for grant in _around(root, places)]


def _around(path: Path, places: _Places) -> Iterator[tuple[str, int]]:
    """Landlock can only allow, so a folder that holds a secret is allowed piece by piece."""
    if path in places.hidden or path.is_symlink():
        return
    if not path.is_dir():
        yield str(path), int(_READ)
    elif path not in places.above_hidden:
        yield str(path), int(_READ | AccessFS.READ_DIR)
    else:
        if path in places.listed:  # imports need the listing
            yield str(path), int(AccessFS.READ_DIR)
        for child in path.iterdir():
            yield from _around(child, places)
