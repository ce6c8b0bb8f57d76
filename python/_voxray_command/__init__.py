"""Starts the `voxray` command that lies inside the installed package, without the time it takes to import that."""

import os
import sys


def main() -> None:
    command = os.path.join(os.path.dirname(os.path.dirname(__file__)), "voxray", "bin", "voxray")
    os.execv(command, [command, *sys.argv[1:]])
