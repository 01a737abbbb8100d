"""Doing once, in the fork server, what every notebook would do first."""

import gc
import importlib
import io
import multiprocessing
import sys
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from course_utils.checks.running.kernel import Code, Kernel, fresh_kernel
from course_utils.checks.seeding import seeded
from course_utils.grading.sandbox.guest import main  # noqa: F401


def warm_up(modules: list[str]) -> None:
    """JAX is only imported: once it has run, it cannot fork."""
    _fork_by_default()
    Kernel.get()  # before the imports, so that libraries see that they are in a notebook
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for module in modules:
            with suppress(Exception):  # the notebook's own import will say what is wrong
                importlib.import_module(module)
        if "torch" in modules and "torch" in sys.modules:
            _step_an_optimizer()
        if "matplotlib.pyplot" in sys.modules:
            _draw_a_figure()
    if sys.platform == "linux":
        from course_utils.grading.sandbox.guest import confine, system_calls

        confine.adopt_orphans()
        with suppress(Exception):  # the launcher's trial will say what is wrong
            for redirects in (False, True):
                system_calls.rules(redirects, shares_files=False)
    _run_some_cells()
    gc.collect()
    gc.freeze()  # a child's collector would otherwise copy every page


def _fork_by_default() -> None:
    """As before Python 3.14: only a forked worker has the functions that a notebook defines.

    `set_start_method` would do, but then the notebook's own call of it would raise.
    """
    default: Any = multiprocessing.context._default_context
    default._default_context = multiprocessing.get_context("fork")


def _run_some_cells() -> None:
    """Python specialises code that has run a few times, and fills its caches."""
    with fresh_kernel(Path.cwd(), sink=lambda event: None) as kernel, seeded(0):
        for number in range(10):
            kernel.run(Code(f"def f(x):\n    return x + {number}"))
            kernel.run(Code("print(1)\nassert f(1) == 3\nf(1)", "test", shown=""))
        assert kernel.shell.db is not None  # opened now, as its folder is out of reach later
        kernel.shell.reset()


def _step_an_optimizer() -> None:
    torch = sys.modules["torch"]
    weight = torch.zeros(1, requires_grad=True)
    weight.grad = torch.zeros(1)
    optimizer = torch.optim.Adam([weight])
    optimizer.step()
    optimizer.zero_grad()


def _draw_a_figure() -> None:
    pyplot = sys.modules["matplotlib.pyplot"]
    pyplot.plot([0, 1], label="$x^2$")
    pyplot.legend()
    pyplot.savefig(io.BytesIO(), bbox_inches="tight")
    pyplot.close()
