"""The report on a terminal."""

import sys

from .. import Report
from . import views
from .terminal import BOLD, CYAN, DIM, RED, YELLOW, bar, paint, print_table, wrapped

_MOST_BARS = 5
_MOST_FORMATS = 20
_MOST_LINES = 10
_LONGEST_NAME = 48
_STYLES = {"failure": RED, "warning": YELLOW, "aside": DIM}


def print_reports(command: str, reports: list[Report], tier: int | None) -> None:
    """Print the comparison of the models, if there are several, and then each one's report."""
    if not sys.stdout.isatty():
        # A later scan knows a saved report by this line, and doesn't count it.
        print(f"voyage-tok {command}")
    if len(reports) > 1:
        print()
        table = views.comparison(reports, tier)
        print_table(table, "<" + ">" * (len(table[0]) - 1), header=True)
    printed: list[views.Listing] = []
    for report in reports:
        _print_title(views.heading(report))
        rows = [(f"  {label}", text) for label, text in views.figures(report, tier)]
        print_table(rows, "<<", styles=[DIM])
        _print_listings(views.troubles(report, _MOST_LINES), printed)
        if report.searches:
            _print_title(views.searches_title(report.searches))
            rows = [(f"  {label}", cost) for label, cost in views.running_bill(report)]
            print_table(rows, "<>", styles=[DIM])
            _print_lines([f"Assuming that {report.searches.assumptions()}."], DIM)
        # Models mostly rank files alike, so one set of bars is enough.
        if report is reports[0]:
            _print_bars("Cost by format", views.costliest_formats(report, _MOST_FORMATS), least=1)
            _print_bars("Costliest folders", views.costliest_folders(report, _MOST_BARS))
            _print_bars("Costliest files", views.costliest_files(report, _MOST_BARS))
        _print_listings(views.details(report, _MOST_LINES), printed)


def _print_title(title: str) -> None:
    print("\n" + paint(title, BOLD))


def _print_bars(title: str, shares: list[views.Share], least: int = 2) -> None:
    if len(shares) >= least:
        _print_title(title)
        rows = [(f"  {_tail(row.name)}", row.cost, row.tokens, bar(row.share)) for row in shares]
        print_table(rows, "<<><", styles=["", "", DIM, CYAN])


def _print_listings(listings: list[views.Listing], printed: list[views.Listing]) -> None:
    """Print those that have lines, unless an earlier model's report has the very same."""
    for listing in listings:
        if listing.lines and listing not in printed:
            _print_title(listing.title)
            _print_lines(listing.lines, _STYLES[listing.tone])
            printed.append(listing)


def _print_lines(lines: list[str], style: str) -> None:
    for line in lines:
        for number, part in enumerate(wrapped(line, margin=4)):
            print(f"{'    ' if number else '  '}{paint(part, style)}")


def _tail(name: str) -> str:
    """Shorten a path from its start, since its end says more."""
    return name if len(name) <= _LONGEST_NAME else f"...{name[3 - _LONGEST_NAME :]}"
