"""Compiled JAX programs, shared within one run. Only the instructor's solution writes them.

Students may open the folder's files but not list it. A file is named after a hash of its program,
so they can get only what they would have compiled themselves.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path


def ready(root: Path) -> Path | None:
    return root / "jax" if (root / "jax").is_dir() else None


def fill_once(root: Path, run_solution: Callable[[Path], object]) -> None:
    """The first checker to ask fills it, while the others carry on without."""
    with suppress(FileExistsError):
        (root / "jax-filling").mkdir()
        (folder := root / "jax-filling" / "jax").mkdir()
        run_solution(folder)
        folder.rename(root / "jax")
