"""Measure voyage_tok beside the alternatives, and print the tables of docs/speed.md."""

import argparse

from . import calls, chat, library, processes
from .harness import print_table

TARGETS = "Job", "Figures", "Measured", "Target", ""
SECTIONS = {
    "library": ("The library on large inputs", TARGETS, library.rows),
    "start": ("Process start to first count", TARGETS, processes.start_up_rows),
    "scan": ("Whole folders and datasets", TARGETS, processes.scan_rows),
    "chat": ("Chat, against transformers", TARGETS, chat.rows),
    "install": ("Install", TARGETS, processes.install_rows),
    "calls": ("Every call and command", calls.HEADER, calls.rows),
}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; by default all")
for name in parser.parse_args().sections or SECTIONS:
    if name not in SECTIONS:
        parser.error(f"there is no section {name!r}")
    title, header, rows = SECTIONS[name]
    print_table(title, header, rows())
