"""The report as one self-contained HTML page, with no script."""

from .. import Report
from ..display import escape_html, html_rows, plural
from ..files import PAGE_MARK
from . import views

_MOST_BARS = 20
_MOST_LINES = 200
_START = f'<!doctype html>\n<html lang="en"><head><meta charset="utf-8">{PAGE_MARK}'
_HEAD = """\
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Voyage AI estimate</title>
<style>
:root { color-scheme: light dark; --bar: #3d85c6; --over: #d9534f; --line: #8884; --dim: #888; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem; }
h2 { margin-top: 2.5rem; border-bottom: 1px solid var(--line); }
h3 { margin: 1.8rem 0 .5rem; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .15rem 1.2rem .15rem 0; text-align: left; }
th { font-weight: normal; }
th, li { overflow-wrap: anywhere; }
.figures th, small { color: var(--dim); }
.compare tr:first-child > * { font-weight: bold; border-bottom: 1px solid var(--line); }
.bars { width: 100%; }
.bars th { width: 40%; }
.bars td { white-space: nowrap; }
.bars td:last-child { width: 30%; padding: 0; }
.bars div { height: .8rem; min-width: 1px; background: var(--bar); }
.histogram { display: flex; align-items: end; font-size: 12px; text-align: center; }
.histogram > div { flex: 1; min-width: 0; }
.histogram b { display: block; margin: 0 2px; background: var(--bar); }
.histogram small { display: block; border-top: 1px solid var(--line); font-size: 11px; }
.histogram .over b { background: var(--over); }
.histogram .limit { height: 12rem; flex: 0; border-left: 2px dashed var(--over); }
.histogram .limit span { position: absolute; margin-left: .4rem; color: var(--over); }
.running { width: 100%; }
.compare tr + tr > * { white-space: nowrap; }
.split { width: 30%; padding: 0; }
i { display: inline-block; height: .8rem; min-width: 2px; }
.key i { width: .8rem; }
.index { background: var(--bar); }
.search { background: #e0a030; }
.failure, .warning { border-left: 4px solid #e0a030; padding-left: 1.8rem; }
.failure { border-color: var(--over); }
.figures th { white-space: nowrap; vertical-align: top; }
.figures tr:first-child td { font-weight: bold; }
</style></head><body><h1>Voyage AI estimate</h1>
"""


def report_page(reports: list[Report], tier: int) -> str:
    """Make the page: the comparison of the models, if there are several, and then each one."""
    parts = [_START, _HEAD, _running_bills(reports)]
    if len(reports) > 1:
        rows = html_rows(views.comparison(reports, tier))
        parts.append(f'<h2>Indexing</h2><table class="compare">{rows}</table>')
    for report in reports:
        parts += [
            f"<h2>{escape_html(views.heading(report))}</h2>",
            f'<table class="figures">{html_rows(views.figures(report, tier))}</table>',
            *map(_listing, views.troubles(report, _MOST_LINES)),
            _bars("Cost by format", views.costliest_formats(report, _MOST_BARS)),
            _bars("Cost by folder", views.costliest_folders(report, _MOST_BARS)),
            _histogram(report),
            _bars("Costliest files", views.costliest_files(report, _MOST_BARS)),
            *map(_listing, views.details(report, _MOST_LINES)),
        ]
    return "\n".join([*filter(None, parts), "</body></html>\n"])


def _running_bills(reports: list[Report]) -> str:
    """Show indexing and searching side by side, for whoever approves the budget."""
    searched = [(report, report.searches) for report in reports if report.searches]
    if not searched:
        return ""
    most = max(report.total.cost + searches.cost for report, searches in searched) or 1
    labels = [label for label, _ in views.running_bill(reports[0])]
    rows = [html_rows([["Model", *labels, ""]])]
    notes = []
    for report, searches in searched:
        cells = "".join(f"<td>{cost}</td>" for _, cost in views.running_bill(report))
        bars = "".join(
            f'<i class="{kind}" style="width:{cost / most:.1%}"></i>'
            for kind, cost in (("index", report.total.cost), ("search", searches.cost))
        )
        name = escape_html(report.model.name)
        rows.append(f'<tr><th>{name}</th>{cells}<td class="split">{bars}</td></tr>')
        notes.append(f"For {name}, {escape_html(searches.assumptions())}.")
    key = '<i class="index"></i> indexing <i class="search"></i> searching'
    return (
        f"<h2>{views.searches_title(searched[0][1])}</h2>"
        f'<table class="compare running">{"".join(rows)}</table>'
        f'<p class="key"><small>{key}<br>{"<br>".join(notes)}</small></p>'
    )


def _bars(title: str, shares: list[views.Share]) -> str:
    if not shares:
        return ""
    rows = "".join(
        f"<tr><th>{escape_html(name)}</th><td>{cost}</td><td>{tokens}</td>"
        f'<td><div style="width:{share:.1%}"></div></td></tr>'
        for name, cost, tokens, share in shares
    )
    return f'<h3>{title}</h3><table class="bars">{rows}</table>'


def _histogram(report: Report) -> str:
    """Draw the lengths of the inputs, with a line at the model's context."""
    tallest = max(report.lengths.values())
    if not tallest:
        return ""
    limit = report.model.context
    columns = []
    for edge, count in report.lengths.items():
        over = edge is None or edge > limit
        label = "more" if edge is None else f"≤{edge:,}"
        height = max(9 * count / tallest, 0.1) if count else 0
        figure = f"{count:,}" if count else ""
        columns.append(
            f'<div class="{"over" if over else "fits"}">{figure}'
            f'<b style="height:{height:.2f}rem"></b><small>{label}</small></div>'
        )
        if edge == limit:
            columns.append(f'<div class="limit"><span>limit: {limit:,} tokens</span></div>')
    inputs = plural(sum(report.lengths.values()), "input")
    return f'<h3>Lengths of {inputs}, in tokens</h3><div class="histogram">{"".join(columns)}</div>'


def _listing(listing: views.Listing) -> str:
    if not listing.lines:
        return ""
    items = "".join(f"<li>{escape_html(line)}</li>" for line in listing.lines)
    return f'<h3>{listing.title}</h3><ul class="{listing.tone}">{items}</ul>'
