"""Writes the generated pages of docs/reference/: the Python API, the config keys, and each verb's flags.

Usage: python tools/make_reference.py

Run it after a change to a public docstring or signature, a config, or a flag. A test fails until then.
"""

import ast
import dataclasses
import importlib
import inspect
import re
import textwrap
import typing
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import tfcount
from tfcount import configuration
from tfcount.cli import main as command_line
from tfcount.configuration import kinds
from tfcount.configuration.schema import Role

FOLDER = Path(__file__).resolve().parents[1] / "docs/reference"
MODULES = ("tfcount", "tfcount.models", "tfcount.layers", "tfcount.losses", "tfcount.metrics", "tfcount.datasets")
# The classes of the other modules come from `load` and the verbs, so their constructors are not public.
CONSTRUCTED = ("tfcount.layers", "tfcount.losses", "tfcount.metrics", "tfcount.datasets")
# A whole model's other methods are its stages, which may change.
MODEL_METHODS = ("compile", "export", "save_folder")

_WIDTH = 100
_ENTRY = re.compile(r"    (\w+(?:, \w+)*): (.*)")


def pages() -> dict[Path, str]:
    """Returns what each generated page should hold."""
    notice = "<!-- Written by tools/make_reference.py. Change the code, and run that. -->"
    makers = {"api.md": api, "config.md": config_keys, "commands.md": commands}
    return {FOLDER / name: "\n\n".join(filter(None, [notice, *make()])) + "\n" for name, make in makers.items()}


def api() -> Iterator[str]:
    yield "# Python API"
    yield "[Python and Keras](../python.md) has examples."
    yield _table(["Module", "Names"], ([f"`{module}`", _links(_public(module))] for module in MODULES))
    for module in MODULES:
        yield f"## `{module}`"
        yield _markdown(importlib.import_module(module).__doc__)
        for item in _public(module):
            yield f"### `{item.__name__}`"
            if inspect.isclass(item):
                yield from _class(item, module)
            else:
                yield from (_signature(item, item.__name__), _markdown(item.__doc__))


def config_keys() -> Iterator[str]:
    yield "# Config keys"
    yield (
        "`--config` takes the name of a packaged config, or a Python file whose `get_config()` returns a dict or a\n"
        "`ConfigDict`. `--config.KEY=VALUE` changes one value. A config names its `kind` of model and that kind's\n"
        "parts, and the keys that it leaves out come from their base config. Without a `kind`, it is `captioner` if\n"
        '`task` is `"captioning"`, `paper_counter` if it names a `front_end` or a head of that kind, else `counter`.'
    )
    yield _table(["Keys", "`kind`", "Parts", "Base config"], map(_variant_row, kinds.VARIANTS))
    yield "Each key has a role:"
    yield _table(["Role", "Meaning"], ([role.name.lower(), role.value] for role in Role))
    for kind in kinds.VARIANTS:
        base = configuration.load(kind.base_configs[-1])
        yield f"## {_title(kind)}"
        rows = []
        for name, key in sorted(base.schema().items()):
            values = ": ".join(filter(None, [key.values, key.within.description]))
            rows.append([f"`{name}`", key.meaning, values, key.role.name.lower(), _value(base[name])])
        yield _table(["Key", "Meaning", "Values", "Role", f"In `{kind.base_configs[-1]}`"], rows)
    yield "## Packaged configs"
    yield "They are in [configs/](../../configs). Each also imports as `tfcount.configs.NAME`."
    modules = {name: importlib.import_module(f"tfcount.configs.{name}") for name in configuration.names()}
    yield _table(["Name", "Is"], ([f"`{name}`", _first_sentence(module.__doc__)] for name, module in modules.items()))


def commands() -> Iterator[str]:
    yield "# Commands"
    yield (
        "`tfcount VERB --help` prints what is below. Each verb is an absl binary, which also runs as\n"
        "`python -m tfcount.cli.VERB`. So it takes `--flagfile`, and the flags that `--helpfull` lists, such as\n"
        "`--verbosity=1` to show tracebacks and `--profile_file`. [Outputs](outputs.md) has the exit statuses."
    )
    for verb in command_line._VERBS:
        command = importlib.import_module(f"tfcount.cli.{verb}").COMMAND
        summary, _, usage = command.description.strip().partition("\n\n")
        yield from (f"## {verb}", summary, f"```text\n{usage}\n```")
        rows = []
        for name in command.flags:
            text = command.flags[name].help.split(";\n")[0]  # absl adds a note to flags that repeat.
            rows.append([f"`--{name}`", f"Required. {text}" if name in command.required else text])
        yield _table(["Flag", "Meaning"], rows)


def _public(name: str) -> list[Any]:
    """Returns a module's functions, its classes, and the dataclasses that those functions return or list."""
    module = importlib.import_module(name)
    items = [getattr(module, own) for own in module.__all__]
    returned = [inspect.signature(item).return_annotation for item in items if inspect.isfunction(item)]
    items += [item for item in returned if dataclasses.is_dataclass(item) and item not in items]
    fields = [field.type for item in items if dataclasses.is_dataclass(item) for field in dataclasses.fields(item)]
    items += [
        own for kind in fields for own in typing.get_args(kind) if dataclasses.is_dataclass(own) and own not in items
    ]
    return sorted(items, key=lambda item: (inspect.isclass(item), item.__name__.lower()))


def _class(item: type, module: str) -> Iterator[str]:
    ours = [base for base in item.__mro__ if base.__module__.startswith(tfcount.__name__)]
    if dataclasses.is_dataclass(item):
        fields = (node for base in ours for node in _source(base).body if isinstance(node, ast.AnnAssign))
        lines = [f"{node.target.id}: {ast.unparse(node.annotation)}" for node in fields]
        yield "\n".join(["```py", *(line for line in lines if not line.startswith("_")), "```"])
        yield from (_markdown(base.__doc__) for base in ours)
    else:
        yield _signature(item.__init__, item.__name__) if module in CONSTRUCTED else ""
        yield _markdown(item.__doc__)
    if issubclass(item, Exception):
        yield f"It is a subclass of {' and '.join(f'`{base.__name__}`' for base in item.__bases__)}."
    ours = ours[:1] if item.__name__ in ("PaperCounter", "TiledCounter") else ours  # The rest is under `Counter`.
    for name, method in {name: value for base in reversed(ours) for name, value in vars(base).items()}.items():
        is_public = name in MODEL_METHODS if module == "tfcount.models" else not name.startswith("_")
        if is_public and inspect.isfunction(method) and method.__doc__:
            yield from (f"#### `{item.__name__}.{name}`", _signature(method, name), _markdown(method.__doc__))


def _source(item: Any) -> Any:
    """The source keeps the names of type aliases, which `inspect.signature` would spell out."""
    return ast.parse(textwrap.dedent(inspect.getsource(item))).body[0]


def _signature(function: Any, name: str) -> str:
    node, parts = _source(function), []
    given = node.args
    positional = zip(given.args, [None] * (len(given.args) - len(given.defaults)) + given.defaults, strict=True)
    parts += [_parameter(*pair) for pair in positional if pair[0].arg != "self"]
    if given.vararg or given.kwonlyargs:
        parts.append(f"*{given.vararg.arg}" if given.vararg else "*")
    parts += map(_parameter, given.kwonlyargs, given.kw_defaults)
    if given.kwarg:
        parts.append(f"**{given.kwarg.arg}")
    returns = "" if node.name == "__init__" or not node.returns else f" -> {ast.unparse(node.returns)}"
    text = f"{name}({', '.join(parts)}){returns}"
    if len(text) > _WIDTH:
        text = "\n".join([f"{name}(", *(f"    {part}," for part in parts), f"){returns}"])
    return f"```py\n{text}\n```"


def _parameter(argument: ast.arg, default: ast.expr | None) -> str:
    return ast.unparse(argument) + (f" = {ast.unparse(default)}" if default else "")


def _markdown(docstring: str | None) -> str:
    """Turns a docstring's sections into lists, and its examples into code blocks."""
    blocks = []
    for block in inspect.cleandoc(docstring or "").split("\n\n"):
        title, *lines = block.split("\n")
        if title.startswith(">>>"):
            block = f"```pycon\n{block}\n```"
        elif lines and not title.startswith(" ") and _ENTRY.fullmatch(lines[0]):
            block = "\n".join([title, "", *map(_list_line, lines)])
        blocks.append(block)
    return "\n\n".join(blocks)


def _list_line(line: str) -> str:
    entry = _ENTRY.fullmatch(line)
    return f"- `{entry[1].replace(', ', '`, `')}`: {entry[2]}" if entry else f"  {line.strip()}"


def _links(items: Iterable[Any]) -> str:
    return ", ".join(f"[`{item.__name__}`](#{item.__name__.lower()})" for item in items)


def _title(variant: kinds.Variant) -> str:
    return variant.config_class.__name__.removesuffix("Config")


def _variant_row(variant: kinds.Variant) -> list[str]:
    parts = ", ".join(f"`{key}={name}`" for key, name in variant.parts.items())
    bases = ", or else ".join(f"`{name}`" for name in variant.base_configs)
    return [f"[{_title(variant)}](#{_title(variant).lower()})", f"`{variant.kind}`", parts, bases]


def _value(value: Any) -> str:
    if isinstance(value, tuple) and len(value) > 3:
        return f"{len(value)} strings, such as `{value[0]!r}`"
    return f"`{value!r}`"


def _first_sentence(text: str) -> str:
    return re.split(r"(?<=\.)\s", text.strip())[0]


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


if __name__ == "__main__":
    for path, content in pages().items():
        path.write_text(content, "utf-8")
