"""Digests of all that a mark depends on: the submission, the assignment and the grader."""

import functools
import hashlib
import platform
from importlib import metadata
from pathlib import Path

import msgspec

import course_utils
from course_utils.model.files import read_folder

_LIBRARIES = ("ipython", "jax", "jaxlib", "numpy", "numpyro", "pytest", "scipy", "torch")


def digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.msgpack.encode(parts, order="deterministic")).hexdigest()


@functools.cache
def versions() -> dict[str, str]:
    """What must be the same on two machines for their marks to be."""
    found = {"Python": platform.python_version()}
    for library in _LIBRARIES:
        installed = next(iter(metadata.distributions(name=library)), None)
        found[library] = installed.version.partition("+")[0] if installed else "none"
    package = Path(course_utils.__file__).parent
    code = [
        read_folder(package / part, [], limited=False)
        for part in ("checks", "grading", "lab", "model")
    ]
    return found | {"course_utils": digest(code)[:12]}
