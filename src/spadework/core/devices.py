"""Setting JAX up: a device for each CPU core, and compiled code kept between runs."""

import contextlib
import glob
import math
import os
import re
import warnings
from functools import cache
from pathlib import Path
from typing import Any

import jax

from spadework.utils.caches import cache_folder
from spadework.utils.cores import count_cores
from spadework.utils.files import remove

AXIS = "device"
MAX_CPU_DEVICES = 16  # past this, each has too few environments to pay for the exchange of gradients
_UNOPTIMISED: Any = {"xla_backend_optimization_level": 0, "xla_cpu_use_fusion_emitters": False}


@cache
def prepare() -> None:
    """Call before any JAX work. What the user has chosen, or JAX has already fixed, is left alone."""
    config = jax.config.values
    if not config["jax_compilation_cache_dir"] and (folder := cache_folder("jax")):
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)
    _drop_damaged_entries()
    if config["jax_num_cpu_devices"] < 0 and "device_count" not in os.environ.get("XLA_FLAGS", ""):
        with contextlib.suppress(RuntimeError):  # JAX has started
            jax.config.update("jax_num_cpu_devices", min(count_cores(), MAX_CPU_DEVICES))


def _drop_damaged_entries() -> None:
    """JAX writes its cache in place, so a kill can cut an entry short. It warns of one, and never replaces
    it."""
    show = warnings.showwarning

    def drop_or_show(message: Warning | str, *arguments: Any, **options: Any) -> None:
        if not (
            found := re.match(r"Error reading persistent compilation cache entry for '(.*?)'", str(message))
        ):
            return show(message, *arguments, **options)
        for entry in Path(jax.config.values["jax_compilation_cache_dir"]).glob(f"{glob.escape(found[1])}-*"):
            remove(entry)

    warnings.showwarning = drop_or_show


@cache
def synchronous_device(device: jax.Device) -> jax.Device:
    """For small calls whose answer is awaited at once: a CPU that runs them in the caller's own thread.

    JAX's own hands each to another thread, and its public switch is global. Through that, `Policy.act` and
    each action of a Gymnasium run take half as long again. If jaxlib drops this call, JAX's own is used.
    """
    if device.platform == "cpu":
        with contextlib.suppress(ImportError, TypeError):
            from jaxlib.xla_client import make_cpu_client

            client: Any = make_cpu_client(asynchronous=False, num_devices=1)
            return client.devices()[0]
    return device


def compile_for_one_call(lowered: jax.stages.Lowered) -> jax.stages.Compiled:
    """On a CPU, leave out the optimisations that take three quarters of the compiler's time."""
    if jax.default_backend() == "cpu":
        with contextlib.suppress(jax.errors.JaxRuntimeError):  # a later XLA may lack an option
            return lowered.compile(_UNOPTIMISED)
    return lowered.compile()


def describe(devices: list[jax.Device]) -> str:
    kind = "CPU core" if devices[0].platform == "cpu" else devices[0].device_kind
    return f"{len(devices)} x {kind}"


def memory(devices: list[jax.Device]) -> float:
    """The bytes of memory on these devices, or infinity where the system does not say."""
    if devices[0].platform != "cpu":
        return sum((device.memory_stats() or {}).get("bytes_limit", math.inf) for device in devices)
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else math.inf
