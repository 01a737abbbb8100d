"""`jax.jit` for small programs, which take longer to compile than to run."""

import functools
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import jax
import numpyro

# XLA's older code generator, working in one piece, compiles them in a third of the time.
# JAX 0.12 no longer has that generator, and takes only the second option.
_SHORT_COMPILATION = {
    "xla_cpu_use_fusion_emitters": False,
    "xla_cpu_parallel_codegen_split_count": 1,
}
_MOST_OPERATIONS = 1000  # more come from a Python loop, which is quicker to run than to compile


def compiled(function: Callable[..., Any], effort: int = 2, fixed: Sequence[int] = ()) -> Any:
    """`jax.jit(function)`, for each value of the arguments at the positions `fixed`.

    An `effort` of 0 suits code that runs once on small arrays, and 2 suits heavy work.
    """
    wanted = {**_SHORT_COMPILATION, "xla_backend_optimization_level": effort}
    options = {name: value for name, value in wanted.items() if _is_known(name, value)}
    # Validation cannot raise in compiled code, and it compiles its own operations one by one.
    unvalidated = numpyro.validation_enabled(False)(function)
    return jax.jit(unvalidated, static_argnums=fixed, compiler_options=options)


def quick(function: Callable[..., Any], effort: int = 0) -> Callable[..., Any]:
    """`function` of arrays and numbers, compiled as a whole if it can be, or else run as it stands.

    Outside `jit`, JAX compiles every operation separately, which takes ten times as long.
    """

    has_long_loop = False

    @functools.cache
    def whole(fixed: tuple[int, ...]) -> Any:
        return compiled(function, effort, fixed)

    def call(*args: Any) -> Any:
        nonlocal has_long_loop
        # Integers are sizes. Floats are fixed only for code that needs it, such as math.log(sigma).
        for fixed in dict.fromkeys([_positions(args, int), _positions(args, int | float)]):
            with suppress(Exception):  # NumPy code cannot be traced; a real fault recurs below
                if not has_long_loop:
                    has_long_loop = len(whole(fixed).trace(*args).jaxpr.eqns) > _MOST_OPERATIONS
                if not has_long_loop:
                    return whole(fixed)(*args)
        with numpyro.validation_enabled(False):
            return function(*map(_on_device, args))

    return call


def _positions(args: Sequence[Any], kind: Any) -> tuple[int, ...]:
    return tuple(index for index, arg in enumerate(args) if isinstance(arg, kind))


def _on_device(arg: Any) -> Any:
    return arg if isinstance(arg, int | float) else jax.device_put(arg)


@functools.cache
def _is_known(option: str, value: Any) -> bool:
    """XLA's options come and go between versions of JAX, and an unknown one is an error."""
    try:
        jax.jit(lambda: None).lower().compile({option: value})
    except jax.errors.JaxRuntimeError:
        return False
    return True
