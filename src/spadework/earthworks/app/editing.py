"""Changing values in a job file's text, while its comments, order and quoting stay."""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from ruamel.yaml import YAML, CommentedMap, CommentedSeq, YAMLError

from spadework.earthworks.readers.job.file import SHORT_FORMS
from spadework.utils.errors import InputError
from spadework.utils.plain_yaml import parse_yaml
from spadework.utils.settings import merge

Keys = Sequence[str | int]
_SHORT_FORMS = SHORT_FORMS | dict.fromkeys(("surface", "pipes", "top", "as_dug"), "file")


class Change(NamedTuple):
    keys: Keys
    """Such as `("work", 0, "depth")`. The index after a list's last item appends one."""
    value: Any
    """None takes the key out."""


class _Line(NamedTuple):
    code: str
    rest: str
    """Spaces and a comment."""


def values_of(text: bytes, name: str) -> dict[str, Any]:
    """A job file's values, nested, and with short forms such as `soil: clay` written out."""
    values = parse_yaml(text, name) or {}
    if not isinstance(values, dict):
        raise InputError(f"{name}: expected lines of `name: value`, with a space after the colon")
    values = _written_out(merge(values))
    if isinstance(work := values.get("work"), list):
        values["work"] = [_written_out(merge(item)) if isinstance(item, dict) else item for item in work]
    return values


def edited(text: bytes, changes: Sequence[Change], name: str) -> bytes:
    expected = parse_yaml(text, name) or {}
    try:
        lines = _lines(text.decode("utf-8-sig"))
        bare = "".join(f"{line.code}\n" for line in lines if line.code)
        yaml = _round_trip(bare)
        document = yaml.load(bare) or CommentedMap()
        for change in changes:
            _apply(expected, change, lambda value: value)
            _apply(document, change, _styled)
        document.fa.set_block_style()
        yaml.dump(document, stream := io.StringIO())
        new = "".join(_commented(stream.getvalue().splitlines() if document else [], lines))
    except (YAMLError, UnicodeError):
        new = None
    if new is None or (parse_yaml(new, name) or {}) != expected:  # as when merge keys would spread a change
        raise InputError(f"{name} is written in a way that cannot be changed safely here; edit it as text")
    return new.replace("\n", "\r\n" if b"\r\n" in text else "\n").encode()


def _written_out(values: dict[str, Any]) -> dict[str, Any]:
    return {
        key: {_SHORT_FORMS[key]: value} if key in _SHORT_FORMS and isinstance(value, str) else value
        for key, value in values.items()
        if value is not None
    }


def _round_trip(text: str) -> YAML:
    """It reads and writes YAML 1.2, in which `1:1` is text and no number in base 60."""
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 2**16
    dash = len(item[1]) if (item := re.search(r"^( *)- ", text, re.MULTILINE)) else 2
    yaml.indent(mapping=2, sequence=dash + 2, offset=dash)
    return yaml


def _apply(node: Any, change: Change, styled: Callable[[Any], Any]) -> None:
    """Change a mapping or a list in place. A section is made when it is needed, and goes once it is empty."""
    (key, *rest), value = change
    if isinstance(node, dict) and rest and (dotted := ".".join(map(str, change.keys))) in node:
        key, rest = dotted, []
    if isinstance(node, dict) and isinstance(key, str):
        present = key in node
    elif isinstance(node, list) and isinstance(key, int) and 0 <= key <= len(node):
        present = key < len(node)
    else:
        raise InputError(f"the job has no place for {'.'.join(map(str, change.keys)):.80}")
    if rest:
        inner = node[key] if present else None
        if isinstance(inner, str) and key in _SHORT_FORMS:
            inner = styled({_SHORT_FORMS[str(key)]: inner})
        elif inner is None:
            inner = styled([] if isinstance(rest[0], int) else {})
            if isinstance(inner, CommentedSeq | CommentedMap) and (present or isinstance(inner, list)):
                inner.fa.set_block_style()  # an item to a line, or under a heading that was left blank
        _apply(inner, Change(rest, value), styled)
        value = inner or None
    else:
        value = styled(value)
    if value is None:
        if present:
            del node[key]
    elif present or isinstance(node, dict):
        node[key] = value
    else:
        node.append(value)


def _styled(value: Any) -> Any:
    """New mappings and lists go on one line, as in the manual."""
    node: CommentedMap | CommentedSeq
    if isinstance(value, dict):
        node = CommentedMap({key: _styled(inner) for key, inner in value.items()})
    elif isinstance(value, list):
        node = CommentedSeq(map(_styled, value))
    else:
        return str(value) if isinstance(value, str) else value
    node.fa.set_flow_style()
    return node


def _lines(text: str) -> list[_Line]:
    ends = {token.end_mark.line: token.end_mark.column for token in YAML(typ="safe", pure=True).scan(text)}
    lines = []
    for number, line in enumerate(text.splitlines()):
        end = ends.get(number, 0)
        end = end if line[end:].lstrip()[:1] in ("#", "") else len(line)  # the middle of a long text
        lines.append(_Line(line[:end], line[end:]))
    return lines


def _commented(new: list[str], old: list[_Line]) -> Iterator[str]:
    """The new lines, with each old comment at or after the line that it belonged to.

    ruamel.yaml is not shown them, as it drops those that follow a deleted value and garbles some lists.
    """
    numbers = [number for number, line in enumerate(old) if line.code]
    partners, done = dict[int, int](), 0
    for _, start, stop, first, last in SequenceMatcher(
        None, [old[n].code for n in numbers], new
    ).get_opcodes():
        partners.update(zip(range(first, last), numbers[start:stop], strict=False))
    loose = [f"{rest.strip() if code else rest}\n" if rest.strip() or not code else "" for code, rest in old]
    if not numbers:
        yield from loose
        done = len(old)
    for number, code in enumerate(new):
        if (partner := partners.get(number)) is not None:
            yield from loose[done:partner]
            code, done = code + old[partner].rest, partner + 1
        yield f"{code}\n"
    yield from loose[done:]
