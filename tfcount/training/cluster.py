"""Reads `TF_CONFIG`, which names the machines of a run, and refuses one that TensorFlow would crash or wait on."""

import dataclasses
import os
from typing import Annotated, Any

import msgspec

from tfcount.errors import TfcountError, first_line

_EXAMPLE = '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}'
_ROLES = ("chief", "worker")


class _TfConfig(msgspec.Struct):
    """`task` is not read in a run on one machine."""

    cluster: dict[str, list[Annotated[str, msgspec.Meta(pattern=r"\A\S+:\d+\Z")]]] = msgspec.field(default_factory=dict)
    task: Any = None


@dataclasses.dataclass(frozen=True)
class Cluster:
    """Every process's `host:port`, with the chief's first, and this process's place among them."""

    addresses: tuple[str, ...]
    index: int


def from_environment() -> Cluster | None:
    """Returns None for a run on one machine."""
    try:
        described = msgspec.json.decode(os.environ.get("TF_CONFIG") or "{}", type=_TfConfig)
    except msgspec.ValidationError as error:
        raise _refusal(f"it must be an object whose cluster gives each role a list of host:port ({error})") from error
    except ValueError as error:
        raise _refusal(f"it is not JSON ({first_line(error)})") from error
    roles, task = described.cluster, described.task
    if sum(map(len, roles.values())) < 2:
        return None
    if others := [role for role in roles if role not in _ROLES]:
        raise _refusal(f"training has workers and at most one chief, and no {others[0]}")
    addresses = tuple(address for role in _ROLES for address in roles.get(role, ()))
    if len(set(addresses)) < len(addresses) or len(roles.get("chief", ())) > 1:
        raise _refusal("it lists an address twice, or two chiefs")
    tasks = [(role, index) for role in _ROLES for index in range(len(roles.get(role, ())))]
    if not isinstance(task, dict) or (task.get("type"), task.get("index")) not in tasks:
        raise _refusal("its task must give the type and the index of one of its cluster's entries")
    return Cluster(addresses, tasks.index((task["type"], task["index"])))


def is_chief() -> bool:
    """Says whether this is the one process that writes the workdir."""
    cluster = from_environment()
    return cluster is None or cluster.index == 0


def _refusal(cause: str) -> TfcountError:
    return TfcountError(f"TF_CONFIG: {cause}. An example: {_EXAMPLE}")
