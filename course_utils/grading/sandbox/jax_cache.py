"""Compiled JAX programs, shared within one run. Only the instructor's solution writes them.

Students may open the folder's files but not list it. A file is named after a hash of its program,
so they can get only what they would have compiled themselves.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path


def ready(root: Path) -> Path | None:
    return root / "jax" if (root / "jax").is_dir() else None


def fill_once(root: Path, run_solution: Callable[[Path], object]) -> None:
    """The first worker to ask fills it, while the others carry on without."""
    if "jax" in sys.modules:
        with suppress(FileExistsError):
            (root / "jax-filling").mkdir()
            (folder := root / "jax-filling" / "jax").mkdir()
            run_solution(folder)
            folder.rename(root / "jax")


def use(folder: Path, writes: bool) -> None:
    config = sys.modules["jax"].config
    config.update("jax_compilation_cache_dir", str(folder))
    config.update(
        "jax_persistent_cache_enable_xla_caches", "none"
    )  # or keys hold the folder's path
    config.update("jax_persistent_cache_min_entry_size_bytes", -1)
    config.update("jax_persistent_cache_min_compile_time_secs", 0 if writes else float("inf"))
