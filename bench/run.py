"""Times voxray on a GPU beside its peers, checks its accuracy, and prints the tables of docs/benchmark.md."""

import argparse
import re
import sys

import torch

import command
import files
import iterations
import operations
import voxray as vx
from rows import AWKWARD, HEADLINE


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only rows that match, such as 'fbp.*cone-1024'")
    parser.add_argument("--alone", action="store_true", help="leave out the peers")
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("this needs a GPU, and PyTorch to hold the arrays; bench/cpu.py times the CPU")
    print(f"voxray {vx.__version__} on {vx.devices()[0].name}; times in ms")
    peers = {} if arguments.alone else operations.installed_peers()
    accurate = True
    for table in (HEADLINE, AWKWARD):
        if rows := [row for row in table if re.search(arguments.pattern, row.name)]:
            accurate = operations.run(rows, peers) and accurate
    iterations.run(arguments.pattern)
    for part in (command, files):
        accurate = part.run(arguments.pattern, arguments.alone) and accurate
    if not accurate:
        print("An error or a difference is above its tolerance.", file=sys.stderr)
    return 0 if accurate else 1


if __name__ == "__main__":
    sys.exit(main())
