import ast
import importlib

import pytest

from tests.conftest import ROOT

SCRIPTS = sorted(file.relative_to(ROOT) for folder in ("benchmarks", "tools") for file in (ROOT / folder).rglob("*.py"))


@pytest.mark.parametrize("script", SCRIPTS, ids=str)
def test_what_a_script_takes_from_the_package_is_there(script):
    """Most of them take too long for a test to run, and some need PyTorch."""
    for node in ast.walk(ast.parse((ROOT / script).read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] in ("tfcount", "tests"):
            module = importlib.import_module(node.module)
            for alias in node.names:
                assert hasattr(module, alias.name) or importlib.import_module(f"{node.module}.{alias.name}")
