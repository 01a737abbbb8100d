"""Finding the Python that a notebook's kernelspec names, and seeing that it has what we need."""

import functools
import json
import os
import shlex
import string
import subprocess
import sys
from dataclasses import dataclass, field

from jupyter_client.kernelspec import KernelSpec, KernelSpecManager, NoSuchKernel

from course_utils.model.assignment import Assignment
from course_utils.model.errors import GradingError

_FOR_NOTEBOOKS = ("ipykernel", "numpy")
_FOR_CHECKS = (*_FOR_NOTEBOOKS, "pytest", "msgspec", "psutil", "rapidfuzz")
_OUR_PYTHON = ("python", *(f"python{v}" for v in ("3", f"3.{sys.version_info.minor}")))
_SET_BY_SHELLS = ("_", "PWD", "OLDPWD", "SHLVL", "LC_CTYPE")
_PROBE_SECONDS = 60
_PROBE = """
import glob, importlib.util, json, os, sys
folders = [folder for folder in sys.path if folder]
print("\\n" + json.dumps({
    "executable": sys.executable,
    "version": sys.version_info[:3],
    "variables": dict(os.environ),
    "missing": [name for name in sys.argv[1:] if not importlib.util.find_spec(name)],
    "packages": sorted(os.path.basename(p) for f in folders for p in glob.glob(f + "/*-info")),
}))
"""


@dataclass(frozen=True)
class Python:
    executable: str = sys.executable
    variables: dict[str, str] = field(default_factory=dict)  # that the kernelspec sets
    versions: tuple[str, ...] = ()  # of it and its packages; empty for the grader's own


def kernels_of(assignment: Assignment) -> dict[str, Python]:
    """By kernel name."""
    kernels = {master.kernel for master in assignment.notebooks.values()}
    if not assignment.execute:
        return dict.fromkeys(kernels, Python())
    return {kernel: _python_of(kernel, assignment.has_checks) for kernel in sorted(kernels)}


@functools.cache
def _python_of(kernel: str, has_checks: bool) -> Python:
    """Hidden checks run in the notebook's environment too, so then it must hold the checker."""
    if not kernel:
        return Python()
    spec = _spec(kernel)
    variables = {
        name: string.Template(value).safe_substitute(os.environ) for name, value in spec.env.items()
    }
    command = _command(kernel, spec)
    if command == [sys.executable]:
        return Python(variables=variables)
    found = _probe(kernel, command, variables, _FOR_CHECKS if has_checks else _FOR_NOTEBOOKS)
    version, oldest = tuple(found["version"]), (3, 11) if has_checks else (3, 10)
    if version < oldest:
        raise GradingError(
            f"The kernel {kernel} has Python {version[0]}.{version[1]}, and grading this "
            f"assignment needs {oldest[0]}.{oldest[1]} or later."
        )
    if found["missing"]:
        install = shlex.join([found["executable"], "-m", "pip", "install", *found["missing"]])
        raise GradingError(f"The kernel {kernel} lacks what grading needs. Add it with: {install}")
    for name, value in found["variables"].items():  # a wrapper such as `conda run` sets some
        if os.environ.get(name) != value and name not in _SET_BY_SHELLS:
            variables[name] = value
    return Python(found["executable"], variables, (str(version), *found["packages"]))


def _spec(kernel: str) -> KernelSpec:
    manager = KernelSpecManager()
    try:
        return manager.get_kernel_spec(kernel)
    except NoSuchKernel:
        installed = ", ".join(sorted(manager.find_kernel_specs()))
        raise GradingError(
            f"The notebook names the kernel {kernel}, which is not installed here. Install it, or "
            f"choose one of these with c.Execute.kernel_name: {installed}."
        ) from None
    except ValueError as error:
        raise GradingError(f"The kernel.json of {kernel} cannot be read: {error}") from None


def _command(kernel: str, spec: KernelSpec) -> list[str]:
    """What starts the kernel's Python: its command line, up to `-m ipykernel`."""
    words = [word.replace("{resource_dir}", spec.resource_dir) for word in spec.argv]
    for index, word in enumerate(words):
        if word.startswith("ipykernel") and words[index - 1] == "-m":
            command = [word for word in words[: index - 1] if not word.startswith("-Xfrozen")]
            return [sys.executable, *command[1:]] if command[0] in _OUR_PYTHON else command
    raise GradingError(
        f"The kernel {kernel} does not start with `python -m ipykernel`, so we cannot tell which "
        "Python it runs. In its environment, run `python -m ipykernel install --user --name NAME`, "
        "and set c.Execute.kernel_name to that name."
    )


def _probe(
    kernel: str, command: list[str], variables: dict[str, str], modules: tuple[str, ...]
) -> dict:
    try:
        probe = subprocess.run(
            [*command, "-c", _PROBE, *modules],
            env=os.environ | variables,
            cwd="/",
            capture_output=True,
            text=True,
            timeout=_PROBE_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise GradingError(f"The kernel {kernel} cannot be started: {error}") from None
    try:
        return dict(json.loads(probe.stdout.strip().rpartition("\n")[2]))
    except ValueError:
        raise GradingError(
            f"The kernel {kernel} cannot be started: {probe.stderr[-500:]}"
        ) from None
