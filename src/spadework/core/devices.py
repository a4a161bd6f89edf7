"""Setting JAX up: a device for each CPU core, and compiled code kept between runs."""

import contextlib
import math
import os
from collections.abc import Callable
from functools import cache
from typing import Any

import jax
from platformdirs import user_cache_path

from spadework.core.cores import count_cores

AXIS = "device"
MAX_CPU_DEVICES = 16  # past this, each has too few environments to pay for the exchange of gradients
CPU_OPTIONS = {"xla_cpu_prefer_vector_width": 512}  # where the processor has such vectors
TURNS: list[Callable[[Any], contextlib.AbstractContextManager]] = []  # how a sweep's workers take turns


@cache
def prepare() -> None:
    """Call before any JAX work. What the user has chosen, or JAX has already fixed, is left alone."""
    config = jax.config.values
    if not config["jax_compilation_cache_dir"]:
        with contextlib.suppress(OSError):
            folder = user_cache_path("spadework", ensure_exists=True)
            jax.config.update("jax_compilation_cache_dir", str(folder / "jax"))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)
    if config["jax_num_cpu_devices"] < 0 and "device_count" not in os.environ.get("XLA_FLAGS", ""):
        with contextlib.suppress(RuntimeError):  # JAX has started
            jax.config.update("jax_num_cpu_devices", min(count_cores(), MAX_CPU_DEVICES))


def compiled(function: Callable, **options: Any) -> Any:
    """`jax.jit`, with the options that suit long loops of small steps."""
    return jax.jit(
        function, compiler_options=CPU_OPTIONS if jax.default_backend() == "cpu" else None, **options
    )


def build(lowered: Any) -> Any:
    """Compile ahead of time, inside each of `TURNS`."""
    with contextlib.ExitStack() as stack:
        for turn in TURNS:
            stack.enter_context(turn(lowered))
        return lowered.compile()


def describe(devices: list[jax.Device]) -> str:
    kind = "CPU core" if devices[0].platform == "cpu" else devices[0].device_kind
    return f"{len(devices)} x {kind}"


def memory(devices: list[jax.Device]) -> float:
    """Bytes on these devices, or infinity where the system does not say."""
    if devices[0].platform != "cpu":
        return sum((device.memory_stats() or {}).get("bytes_limit", math.inf) for device in devices)
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else math.inf
