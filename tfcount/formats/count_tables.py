"""The columns of a table of counts. docs/reference/outputs.md explains them."""

from collections.abc import Iterable, Sequence

from tfcount.formats.tables.columns import Columns

_OWN = "image question subject ignored count capped boxes scores error confidence low high labels".split()
_SHOWN = "image question count low high confidence capped subject ignored error".split()


def columns(others: Iterable[str], has_drawings: bool, beside_count: Sequence[str] = ()) -> Columns:
    """`others` are the input table's further headings, and `beside_count` further keys of the answers."""
    return Columns([*_OWN, *beside_count], [*_SHOWN[:3], *beside_count, *_SHOWN[3:]], others, has_drawings, named_by=2)
