import argparse

from spadework.cli.common import Reply, count
from spadework.cli.eval import add_playing, playing


def configure(parser: argparse.ArgumentParser) -> None:
    add_playing(parser)
    parser.add_argument("-o", "--out", required=True, metavar="DATASET", help="a new or empty folder")
    parser.add_argument("--episodes", type=count, metavar="N", help="in all, or in a suite for each task")


def run(args: argparse.Namespace) -> Reply:
    from spadework.runs.collect import collect

    found = collect(args.policy, args.out, episodes=args.episodes, **playing(args))
    text = f"Wrote {found['episodes']:,} episodes, {found['steps']:,} steps, to {found['path']}."
    text += f" Mean return {found['return_mean']:,.4g}"
    text += f", success {found['success_rate']:.1%}." if "success_rate" in found else "."
    return Reply(found, [text])
