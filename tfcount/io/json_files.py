"""Parses JSON files, whole or as a stream, and checks their values against a type."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any, TypeVar

import ijson
import msgspec

from tfcount.errors import TfcountError
from tfcount.io import decoding
from tfcount.io.archives import Member

_BLOCK = 2**16  # Characters

_Value = TypeVar("_Value")


def convert(value: object, kind: type[_Value], where: object, place: str = "") -> _Value:
    """Returns `value` as a `kind`, such as a `msgspec.Struct`. It stands at `place` in the file that `where` names."""
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        cause, _, inside = str(error).partition(" - at `$")
        place = f"{place}{inside.rstrip('`')}".lstrip(".")
        raise TfcountError(f"{where}{f', {place}' if place else ''}: {cause[0].lower()}{cause[1:]}.") from error


def read(member: Member) -> Any:
    """Returns the file's one value. No size limit applies, since public COCO files run to gigabytes."""
    with member.open() as file:
        text = decoding.decode(file.read(), member)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise refusal(member, error) from error


def items(member: Member, prefix: str) -> Iterator[Any]:
    """Yields the values at an ijson `prefix`, one at a time, so that a file of any size fits in memory."""
    with member.open() as file, decoding.stream(file) as text:
        blocks = iter(lambda: text.read(_BLOCK).encode(), b"")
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
        start = text.read(_BLOCK).encode()
    with contextlib.suppress(ijson.JSONError, UnicodeDecodeError):
        for prefix, _, value in ijson.parse(start, use_float=True):
            found.setdefault(prefix, value)
    return found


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
