"""The command line. Each command is a module with `configure(parser)` and `run(args) -> Reply`.

A command imports the library inside `run`, so that `--help` loads none of it.
"""

import argparse
import atexit
import contextlib
import gc
import importlib
import json
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from spadework.core.errors import InputError, LostHostError, SpadeworkError

COMMANDS = {
    "list": "show tasks, learners and shipped policies",
    "train": "train a policy, or resume a run",
    "eval": "score a policy",
    "render": "draw a policy at work, as a GIF or MP4",
    "sites": "generate, import, convert and show earthworks sites",
    "plan": "make a dig plan for sites or a drawing",
    "check": "replay a plan and name the first step that fails",
    "report": "draw a plan as a page, PNG or PDF",
    "collect": "record episodes as a Minari dataset",
    "sweep": "train many runs over a range of settings",
    "compare": "tabulate and plot runs or a sweep",
    "export": "write a policy as ONNX",
    "import": "read a policy that another library trained",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:
        _own_the_process()
    argv = sys.argv[1:] if argv is None else [*argv]
    parser = _Parser(prog="spadework", description="Train and score robot policies, and plan earthworks.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if argv[:1] == [name]:
            module = importlib.import_module(f"spadework.cli.{name}")
            module.configure(command)
    try:
        if argv[:1] == ["train"]:
            from spadework.runs.tracking import from_agent

            argv = ["train", *from_agent(argv[1:], [*vars(parser.parse_args(["train"])), "help"])]
        args = parser.parse_args(argv)
        if names := vars(args).pop("trust", None):
            importlib.import_module("spadework.core.code").trust(names)
        with contextlib.redirect_stdout(sys.stderr):  # what users' own code prints
            reply = module.run(args)
    except LostHostError as error:
        os._exit(_fail(str(error), error.status, argv))
    except SpadeworkError as error:
        return _fail(str(error), error.status, argv)
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 2, argv)
    except KeyboardInterrupt:
        return _fail("interrupted", 130, argv)
    if args.json:
        print(json.dumps(reply.data, allow_nan=False))
    else:
        reply.show()
    return reply.status


def _own_the_process() -> None:
    gc.set_threshold(100_000)  # importing and tracing make many objects and little garbage
    atexit.register(gc.freeze)
    if "--json" in sys.argv:  # libraries in C print to the descriptor itself
        sys.stdout = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)


def _fail(message: str, status: int, argv: Sequence[str]) -> int:
    print(f"spadework: {message}", file=sys.stderr)
    if "--json" in argv:
        print(json.dumps({"error": message}), flush=True)
    return status
