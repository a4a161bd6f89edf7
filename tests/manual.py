"""Reading the manual's pages, and following their examples with small budgets."""

import re
import shlex
import shutil
import textwrap
from pathlib import Path

from support import ROOT

import spadework
from spadework import cli
from spadework.cli.parser import parse

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)
_MOST = {"--episodes": 3, "--count": 6, "--run-cap": 2}


def blocks(page):
    """The language and text of each."""
    return [(kind, textwrap.dedent(text)) for kind, text in _BLOCK.findall(page.read_text("utf-8"))]


def prose(page):
    return _BLOCK.sub("", page.read_text("utf-8"))


def anchors(page):
    """Of its headings, as GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def commands(script):
    """The words after `spadework` in each of a shell script's commands."""
    for line in script.replace("\\\n", " ").splitlines():
        reader = shlex.shlex(line, posix=True, punctuation_chars=True)
        reader.whitespace_split, words = True, []
        for word in [*reader, ";"]:
            if word.strip("&|;<>"):
                words += [word] if words or "=" not in word else []
                continue
            if words[:1] == ["spadework"]:
                yield words[1:]
            words = []


def follow(page, monkeypatch):
    """Run a page's examples in order, in the current folder. Returns how many there were.

    A block that starts with a comment such as `# cart.py` is saved under that name. A Python block that
    asserts something trains for as long as it says; all other training is cut to one update.
    """
    shutil.copytree(ROOT / "examples", "examples")
    names, train, count = {"__name__": "__main__"}, spadework.train, 0

    def briefly(*arguments, **options):
        budget = {"steps": None, "minutes": 0.001} if options.get("resume") else {"steps": 1, "minutes": None}
        return train(*arguments, **options | budget)

    for kind, text in blocks(page):
        if named := re.match(r"# ([\w/-]+\.\w+)\n", text):
            Path(named[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(named[1]).write_text(text, "utf-8")
        if kind == "python":
            monkeypatch.setattr(spadework, "train", train if "assert " in text else briefly)
            exec(compile(text, page.name, "exec"), names)
            count += 1
        for words in commands(text) if kind == "sh" else ():
            print("$ spadework", shlex.join(words := _cut(words)))
            untrained = "--policy" in words or (words[0] == "check" and "--policy" in text)
            assert _status(words) in ((0, 1) if untrained else (0,)), shlex.join(words)
            count += 1
    return count


def _status(words):
    try:
        return cli.main(words)
    except SystemExit as end:  # of --help
        return end.code


def _cut(words):
    if {"--help", "--version"} & set(words):
        return words
    args, words = parse(words), list(words)
    for place, flag in enumerate(words[:-1]):
        if flag in _MOST:
            words[place + 1] = str(int(min(float(words[place + 1]), _MOST[flag])))
    if args.command == "train":
        for flag in {"--steps", "--minutes"} & set(words):
            del words[words.index(flag) : words.index(flag) + 2]
        words += ["--minutes", "0.001"] if args.resume else ["--steps", "1", "--set", "run.eval_episodes=2"]
    elif args.command == "eval" and not args.episodes:
        words += ["--episodes", "3"]
    elif args.command == "sweep":
        file = Path(args.file)
        file.write_text(re.sub(r"(?m)^(steps|minutes): .*", "steps: 1", file.read_text("utf-8")), "utf-8")
        words += ["--run-cap", "2"]
    return words
