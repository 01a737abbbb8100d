"""Doing once, in the fork server, what every notebook would do first."""

import gc
import importlib
import io
import sys
import warnings
from contextlib import suppress

from course_utils.checks.running.kernel import Kernel
from course_utils.grading.sandbox.guest import main  # noqa: F401


def warm_up(modules: list[str]) -> None:
    """JAX is only imported: once it has run, it cannot fork."""
    kernel = Kernel.get()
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
            system_calls.rules(redirects=False), system_calls.rules(redirects=True)
    kernel.shell.run_cell("1;", silent=True)
    kernel.shell.display_formatter.format(1)
    kernel.shell.db.keys()  # opened now, as its folder is out of reach later
    gc.collect()
    gc.freeze()  # a child's collector would otherwise copy every page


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
