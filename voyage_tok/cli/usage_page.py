"""A ledger's spend as one self-contained HTML page, with no script."""

from collections.abc import Callable, Mapping

from .. import Budget, SpendReport
from ..display import escape_html, html_rows, plural
from ..files import PAGE_MARK
from . import usage_plots, usage_views

_MOST_ROWS = 1_000
_MOST_BUDGET_PLOTS = 6
_HEAD = f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">{PAGE_MARK}
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Voyage AI spend</title>
<style>
:root {{ color-scheme: light dark; }}
body {{ font: 15px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 1rem; }}
h2 {{ margin-top: 2.5rem; }}
svg {{ width: 100%; font-size: 12px; }}
svg text {{ fill: #888; }}
svg line {{ stroke: #8884; }}
svg polyline {{ fill: none; stroke-width: 2; }}
svg line.budget {{ stroke: #d33; stroke-width: 1.5; stroke-dasharray: 6 4; }}
svg text.budget {{ fill: #d33; }}
.legend span {{ margin-right: 1.2rem; white-space: nowrap; }}
.legend i {{ display: inline-block; width: .8em; height: .8em; margin-right: .4em; }}
.wide {{ overflow-x: auto; }}
table {{ width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }}
th {{ text-align: left; font-weight: inherit; overflow-wrap: anywhere; min-width: 6rem; }}
td {{ text-align: right; white-space: nowrap; }}
th, td {{ padding: .15rem 1.2rem .15rem 0; }}
td:last-child {{ width: 18%; padding: 0; }}
td div {{ height: .8rem; background: #8888; }}
tr:first-child, tr:last-child {{ font-weight: bold; border-block: 1px solid #8884; }}
.budgets tr:last-child {{ font-weight: inherit; border-top: 0; }}
.note {{ color: #888; }}
</style></head><body><h1>Voyage AI spend</h1>
"""


def usage_page(
    report: SpendReport, tags: Mapping[str, str], read: Callable[..., SpendReport]
) -> str:
    """The page for a report.

    Args:
        tags: Those to which the report was narrowed.
        read: `read_ledger` for the report's ledger, days and tags, to get what is plotted.
    """
    keys = [name for name in report.by if name not in ("day", "month")] or ["model"]
    daily = read(["day", *keys])
    if not (report.groups and daily.groups):
        return f"{_HEAD}<p>There is no spend to show.</p></body></html>\n"
    (first, *_), (last, *_) = next(iter(daily.groups)), list(daily.groups)[-1]
    days = usage_plots.days_between(str(first), str(last))
    whose = f" with {escape_html(usage_views.tags(tags))}" if tags else ""
    parts = [
        f"<p><b>{usage_views.cost(report.total)}</b> for {plural(report.total.requests, 'request')}"
        f"{whose} from {first} to {last} (UTC), at list prices.</p>",
        usage_plots.cost_plot(daily, days),
        *(_budget_plot(each, days, read) for each in _plotted(report.budgets)),
        f"<h2>By {escape_html(' and '.join(report.by))}</h2>",
        _table(report),
        *(f'<p class="note">{escape_html(note)}</p>' for note in usage_views.notes(report.total)),
    ]
    if report.budgets:
        rows = html_rows(usage_views.budget_table(report.budgets[:_MOST_ROWS]))
        parts.append(f'<h2>Budgets now</h2><table class="budgets">{rows}</table>')
    return "\n".join([_HEAD, *parts, "</body></html>\n"])


def _plotted(budgets: tuple[Budget, ...]) -> list[Budget]:
    """One plot serves a budget for each value of a tag, and all of its values' budgets."""
    kinds = [(each.limit, each.period, *each.tags) for each in budgets]
    general = {kind for kind, each in zip(kinds, budgets, strict=True) if each.for_each}
    return [
        each
        for kind, each in zip(kinds, budgets, strict=True)
        if kind not in general or each.for_each
    ][:_MOST_BUDGET_PLOTS]


def _budget_plot(budget: Budget, days: list[str], read: Callable[..., SpendReport]) -> str:
    fixed = {name: value for name, value in budget.tags.items() if name not in budget.for_each}
    daily = read(["day", *budget.for_each], start=None, tags=fixed)
    when = f"in each {budget.period}" if budget.period else "so far"
    title = f"Spend {when}, against the budget for {usage_views.tags(budget.tags) or 'all spend'}"
    return usage_plots.budget_plot(budget, daily, days, title)


def _table(report: SpendReport) -> str:
    header, *rows, total = usage_views.table(report)
    costs = [spend.cost for spend in report.groups.values()]
    most = max(costs) or 1
    shown = sorted(sorted(range(len(rows)), key=costs.__getitem__, reverse=True)[:_MOST_ROWS])

    def row(cells: list[str], bar: str = "") -> str:
        tags = ["th"] * len(report.by) + ["td"] * (len(cells) - len(report.by))
        html = (
            f"<{tag}>{escape_html(text)}</{tag}>" for tag, text in zip(tags, cells, strict=True)
        )
        return f"<tr>{''.join(html)}<td>{bar}</td></tr>"

    body = [row(rows[at], f'<div style="width:{costs[at] / most:.1%}"></div>') for at in shown]
    table = f'<div class="wide"><table>{row(header)}{"".join(body)}{row(total)}</table></div>'
    if len(shown) < len(rows):
        table += (
            f'<p class="note">The costliest {len(shown):,} of {len(rows):,}; --csv has all.</p>'
        )
    return table
