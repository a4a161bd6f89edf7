"""How the names of layers and properties match what a user wrote, and what only nearly matches."""

import difflib
import fnmatch
import re
import typing
from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import Literal

Role = Literal["boundary", "dig", "obstacle", "no_dump", "dump_zone", "pile", "utility", "start"]
ROLES: tuple[Role, ...] = typing.get_args(Role)
HAZARDS: tuple[Role, ...] = "obstacle", "no_dump", "utility"
ROLE_NAMES: dict[str, Role] = {
    name: role for role in ROLES for name in (role, f"{role}s".replace("ys", "ies"))
} | {"no_spoil": "no_dump"}
_JOINED = {name.replace("_", ""): role for name, role in ROLE_NAMES.items()}


def plain(name: str) -> str:
    """Names match in any letter case, with spaces, hyphens and underscores alike."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


@lru_cache(maxsize=4096)
def bare(layer: str) -> str:
    """Without the prefix of an external reference: `site|GAS` attached, or `site$0$GAS` bound."""
    return re.split(r"\||\$\d+\$", layer)[-1]


@lru_cache(maxsize=4096)
def named_role(name: str) -> Role | None:
    return _JOINED.get(plain(bare(name)).replace("_", ""))


def matches(pattern: str, layer: str) -> bool:
    """In a pattern, `*` stands for any text and `?` for one character."""
    pattern = plain(pattern).replace("[", "[[]")
    return any(fnmatch.fnmatchcase(plain(name), pattern) for name in (layer, bare(layer)))


def near_miss(name: str, known: Collection[str]) -> str | None:
    """The known word that `name` contains or misspells, as `Depth (m)` and `utilty` do."""
    return next((word for word in known if f"_{word}_" in f"_{_words(name)}_"), None) or misspelt(name, known)


def misspelt(name: str, known: Iterable[str]) -> str | None:
    """The known word from which `name` differs by a slip of the fingers."""
    words = _words(name)
    for word in known:
        one_wrong = len(word) == len(words) > 4 and sum(a != b for a, b in zip(word, words, strict=True)) == 1
        alike = word[0] == words[:1] and difflib.SequenceMatcher(None, word, words).ratio() > 0.84
        if one_wrong or alike or sorted(word) == sorted(words):
            return word
    return None


def _words(name: str) -> str:
    return "_".join(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", bare(name)).casefold()))


def printable(text: object) -> str:
    """A name from a file, on one line and without control characters or undecodable bytes."""
    return "".join(char if char.isprintable() else " " for char in str(text)[:200]).strip()


def listed(names: Iterable[str], most: int = 8) -> str:
    names = list(names)
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def all_missing(missing: list[str]) -> str:
    """One message for all that the user has still to give."""
    return missing[0] if len(missing) == 1 else "some things are missing:\n- " + "\n- ".join(missing)
