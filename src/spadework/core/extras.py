"""Heavy libraries, which are imported on use."""

import importlib
from typing import Any

from spadework.core.errors import InputError


def need(module: str, extra: str) -> Any:
    """Import a module that an extra installs, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise missing(error.name or module, extra) from None


def missing(what: str, extra: str) -> InputError:
    return InputError(f'{what} is not installed; in spadework\'s folder, run: pip install ".[{extra}]"')
