import argparse
import re

from spadework.cli.common import Reply
from spadework.cli.eval import add_playing, playing
from spadework.utils.errors import InputError
from spadework.utils.words import counted


def configure(parser: argparse.ArgumentParser) -> None:
    add_playing(parser)
    where = parser.add_mutually_exclusive_group(required=True)
    where.add_argument("-o", "--out", metavar="FILE.gif|.mp4")
    where.add_argument("--live", action="store_true", help="play a MuJoCo task in MuJoCo's viewer")
    parser.add_argument("--grid", type=grid, default=(1, 1), metavar="ROWSxCOLS", help="default 1x1")


def grid(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)x(\d+)", text.lower())
    if not match:
        raise argparse.ArgumentTypeError(f"must be like 3x3, not {text}")
    return int(match[1]), int(match[2])


def run(args: argparse.Namespace) -> Reply:
    if args.live:
        from spadework.evaluation.live import watch

        if args.grid != (1, 1):
            raise InputError("--live shows one episode at a time, so it takes no --grid")
        watch(args.policy, **playing(args))
        return Reply({}, [])
    from spadework.evaluation.evaluate import render

    scores = render(args.policy, args.out, grid=args.grid, **playing(args))
    text = f"Wrote {args.out}: {counted(scores['episodes'], 'episode')}, "
    rate = scores.get("success_rate")
    text += f"mean return {scores['return_mean']:,.1f}" if rate is None else f"{rate:.0%} succeeded"
    return Reply({"path": args.out, **scores}, [text])
