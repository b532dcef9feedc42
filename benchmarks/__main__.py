"""Measure voyage_tok beside the alternatives, and print each figure with its target."""

import argparse

from . import buckets, calls, changing, chat, cuts, drive, library, metering, processes, traffic
from .harness import print_table

TARGETS = "Job", "Figures", "Measured", "Target", ""
SECTIONS = {
    "library": ("The library on large inputs", TARGETS, library.rows),
    "start": ("Process start to first count", TARGETS, processes.start_up_rows),
    "page": ("Commands on a page", TARGETS, processes.page_rows),
    "scan": ("Whole folders and datasets", TARGETS, processes.scan_rows),
    "engines": ("Jobs over 500 MB", TARGETS, processes.engine_rows),
    "drive": ("A mixed drive", TARGETS, drive.rows),
    "loaders": ("Tokens against the usual loaders", drive.RATIO_HEADER, drive.ratio_rows),
    "buckets": ("Small objects in a bucket", TARGETS, buckets.rows),
    "cuts": ("Stable cuts", TARGETS, cuts.rows),
    "again": ("A second scan", TARGETS, changing.second_scan_rows),
    "manifest": ("A large manifest", TARGETS, changing.manifest_rows),
    "sample": ("Samples", TARGETS, changing.sample_rows),
    "metering": ("Metering", TARGETS, metering.rows),
    "traffic": ("`run` and `serve`", TARGETS, traffic.rows),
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
