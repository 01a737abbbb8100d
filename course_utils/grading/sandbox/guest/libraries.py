"""Setting up PyTorch and JAX, whether the fork server or only the notebook imports them."""

import functools
import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from typing import Any

from course_utils.grading.sandbox.guest import gpu
from course_utils.grading.sandbox.guest.setup import Setup


def prepare(setup: Setup) -> None:
    actions = {"torch": _prepare_torch, "jax": _prepare_jax}
    later = _AfterImport()
    for name, action in actions.items():
        if name in sys.modules:
            action(setup, sys.modules[name])
        else:
            later.actions[name] = functools.partial(action, setup)
    sys.meta_path.insert(0, later)


def _prepare_torch(setup: Setup, torch: Any) -> None:
    torch.default_generator.manual_seed(setup.seed)
    if setup.fakes_gpu:
        gpu.fake_for_torch(torch)


def _prepare_jax(setup: Setup, jax: Any) -> None:
    if setup.fakes_gpu:
        gpu.fake_for_jax(jax)
    if setup.jax_cache is None:
        return
    settings = {
        "jax_compilation_cache_dir": str(setup.jax_cache),
        "jax_persistent_cache_enable_xla_caches": "none",  # or keys hold the folder's path
        "jax_persistent_cache_min_entry_size_bytes": -1,
        "jax_persistent_cache_min_compile_time_secs": 0 if setup.fills_cache else float("inf"),
    }
    for name, value in settings.items():
        if name in jax.config.values:  # an older JAX lacks some
            jax.config.update(name, value)


class _AfterImport:
    """An import finder that finds nothing of its own, and acts once a module has loaded."""

    def __init__(self) -> None:
        self.actions: dict[str, Callable[[Any], None]] = {}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        action = self.actions.pop(name, None)
        if action is None:
            return None
        spec: Any = importlib.util.find_spec(name)
        self.actions[name] = action  # a caller may only be asking whether it is installed
        if spec is not None and spec.has_location:
            execute = spec.loader.exec_module

            def execute_and_act(module: Any) -> None:
                execute(module)
                action(module)

            spec.loader.exec_module = execute_and_act
        return spec
