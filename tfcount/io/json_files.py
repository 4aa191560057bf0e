"""Parses JSON files, whole or as a stream, and checks their values against a type."""

import collections
import contextlib
import dataclasses
import json
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import ijson
import msgspec
import numpy as np

from tfcount.errors import TfcountError
from tfcount.io import decoding
from tfcount.io.archives import Member

_BLOCK = 2**16  # Characters
_MAX_DEPTH = 900  # About where Python's own parser gives up
_NOT_MARKS = bytes(set(range(256)) - set(b'"[]{}'))
_STEPS = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)])

_Value = TypeVar("_Value")


@dataclasses.dataclass(frozen=True, repr=False)
class RepeatedKey:
    """Stands for the different `values` of a key that an object has more than once, so that none is lost unnoticed."""

    values: list[Any]

    def __repr__(self) -> str:
        return f"{len(self.values)} values under one key"


def loads(text: str) -> Any:
    """Parses JSON as `json.loads` does, but for repeated keys."""
    return _DECODER.decode(text)


def to_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) == len(pairs):
        return found
    grouped = collections.defaultdict(list)
    for key, value in pairs:
        grouped[key].append(value)
    return {key: own[0] if own.count(own[0]) == len(own) else RepeatedKey(own) for key, own in grouped.items()}


_DECODER = json.JSONDecoder(object_pairs_hook=to_object)


def convert(value: object, kind: type[_Value], where: object, place: str = "", strict: bool = True) -> _Value:
    """Returns `value` as a `kind`, such as a `msgspec.Struct`. It stands at `place` in the file that `where` names."""
    try:
        return msgspec.convert(value, kind, strict=strict)
    except msgspec.ValidationError as error:
        cause, _, inside = str(error).partition(" - at `$")
        place = f"{place}{inside.rstrip('`')}".lstrip(".")
        raise TfcountError(f"{where}{f', {place}' if place else ''}: {cause[0].lower()}{cause[1:]}.") from error


def read(member: Member) -> Any:
    """Returns the file's one value."""
    text = decoding.decode(member.read_bytes(is_data_set=True), member)
    try:
        return loads(text)
    except (ValueError, RecursionError) as error:
        raise refusal(member, error) from error


def items(member: Member, prefix: str) -> Iterator[Any]:
    """Yields the values at an ijson `prefix`, one at a time, so that a file of any size fits in memory."""
    member.check_size(is_data_set=True)
    with member.open() as file, decoding.stream(file) as text:
        blocks = _shallow(member, iter(lambda: text.read(_BLOCK).encode(), b""))
        try:
            yield from ijson.items(ijson.from_iter(blocks), prefix, use_float=True)
        except UnicodeDecodeError as error:
            raise TfcountError(f"{member}: not {error.encoding.upper()} text. Save it in UTF-8.") from error
        except ijson.JSONError as error:
            # ijson gives its message as bytes where the text that it quotes is cut in mid-character.
            message = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
            raise TfcountError(f"{member}: not valid JSON ({message.splitlines()[0].rstrip('.')}).") from error


def outline(member: Member) -> dict[str, Any]:
    """Maps each ijson prefix near the start of a file to its first value, which is None for a list or an object."""
    found = dict[str, Any]()
    with member.open() as file, decoding.stream(file, "replace") as text:
        start = b"".join(_shallow(member, [text.read(_BLOCK).encode()]))
    with contextlib.suppress(ijson.JSONError, UnicodeDecodeError):
        for prefix, _, value in ijson.parse(start, use_float=True):
            found.setdefault(prefix, value)
    return found


def _shallow(member: Member, blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Refuses deep nesting before ijson sees it, since its memory grows with the square of the depth."""
    depth, quotes, escape = 0, 0, b""
    for block in blocks:
        unescaped = (escape + block).replace(b"\\\\", b"").replace(b'\\"', b"")
        escape = b"\\" if unescaped.endswith(b"\\") else b""
        if (marks := np.frombuffer(unescaped.translate(None, _NOT_MARKS), np.uint8)).size:
            in_string = (quotes + np.cumsum(marks == ord('"'))) % 2
            depths = depth + np.cumsum(_STEPS[marks] * (1 - in_string))
            if depths.max() > _MAX_DEPTH:
                raise TfcountError(f"{member}: not valid JSON (it is nested too deeply).")
            depth, quotes = depths[-1], in_string[-1]
        yield block


def refusal(name: object, error: Exception) -> TfcountError:
    """Makes the error for a file that `json.loads` failed on."""
    line = f", line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
    return TfcountError(f"{name}{line}: {problem(error)}")


def problem(error: Exception) -> str:
    """Says in a sentence why `json.loads` failed."""
    if not isinstance(error, json.JSONDecodeError):
        return "not valid JSON (it is nested too deeply, or has a number that is too long)."
    hint = r" In a path, write \ as \\ or /." if error.doc[error.pos :].startswith("\\") else ""
    return f"not valid JSON ({error.msg}).{hint}"
