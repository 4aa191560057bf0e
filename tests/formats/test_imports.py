import subprocess
import sys

SCRIPT = """
import importlib, pkgutil, sys, tfcount.formats
for module in pkgutil.walk_packages(tfcount.formats.__path__, "tfcount.formats."):
    importlib.import_module(module.name)
assert not {"tfcount.counting", "tfcount.captioning"} & set(sys.modules)
import tfcount.counting.data.box_questions
assert "tensorflow" not in sys.modules
"""


def test_the_readers_need_no_tensorflow():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)
