import argparse

from spadework.cli.common import Reply, add_json, add_seed, add_set, count


def configure(parser: argparse.ArgumentParser) -> None:
    add_playing(parser)
    parser.add_argument("--episodes", type=count, metavar="N", help="default: one for each site")
    parser.add_argument("--csv", metavar="FILE.csv", help="also write a row for each site")


def add_playing(parser: argparse.ArgumentParser) -> None:
    """The flags that say who plays what."""
    parser.add_argument("policy", metavar="POLICY", help="a run, a checkpoint, a task's name, or `planner`")
    parser.add_argument("--task", metavar="TASK", help="default: the policy's own")
    parser.add_argument("--sites", metavar="PATH", help="default: unseen generated sites")
    parser.add_argument("--sample", action="store_true", help="draw actions; the default takes the best")
    add_seed(parser)
    add_set(parser)
    add_json(parser)


def playing(args: argparse.Namespace) -> dict:
    from spadework.core.settings import parse_pairs

    flags = {name: getattr(args, name) for name in ("task", "sites", "seed", "sample")}
    return {**flags, "settings": parse_pairs(args.set)}


def run(args: argparse.Namespace) -> Reply:
    from spadework.cli.scores import score_table
    from spadework.core.files import check_output
    from spadework.core.spreadsheets import write_csv
    from spadework.runs.evaluate import evaluate

    path = args.csv and check_output(args.csv, ".csv")
    scores = evaluate(args.policy, episodes=args.episodes, **playing(args))
    if path:
        write_csv(path, scores["sites"][0], (row.values() for row in scores["sites"]))
    return Reply(scores, [score_table(scores)])
