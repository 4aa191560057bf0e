import ast
import collections

from tests.conftest import ROOT

SOURCES = [file for folder in ("tfcount", "export") for file in (ROOT / folder).rglob("[!_]*.py")]
# Each of these means the same wherever it is: that part of a kind or a family of models, or that verb.
ROLES = {"config", "model", "head", "task", "inference", "evaluator", "learn", "prepare", "train", "evaluate", "export"}


def repeated(names):
    return {name for name, uses in collections.Counter(names).items() if uses > 1}


def test_no_two_modules_share_a_name_unless_they_have_one_role():
    assert repeated(file.stem for file in SOURCES) <= ROLES


def test_no_two_classes_share_a_name():
    nodes = (node for file in SOURCES for node in ast.parse(file.read_text("utf-8")).body)
    assert not repeated(node.name for node in nodes if isinstance(node, ast.ClassDef) and node.name[0] != "_")
