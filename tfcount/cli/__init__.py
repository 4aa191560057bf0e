"""The command line: one absl binary per verb, which turns flags into a call of the library and prints the result."""

import sys

from tfcount import startup

if sys.argv[:1] == ["-m"]:  # Python is about to import a module of this package as the program.
    startup.exit_on_ctrl_c()
