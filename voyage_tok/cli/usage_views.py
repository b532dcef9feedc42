"""A ledger's figures in words, for the terminal and the page alike."""

from collections.abc import Iterable, Mapping

from .. import Budget, Spend, SpendReport
from ..display import dollars, plural


def cost(spend: Spend) -> str:
    if not spend.unpriced_requests:
        return dollars(spend.cost)
    return f"{dollars(spend.cost)} + unknown" if spend.cost else "unknown"


def tags(tags: Mapping[str, str]) -> str:
    return " ".join(f"{name}={value}" for name, value in tags.items())


def budget_table(budgets: Iterable[Budget]) -> list[list[str]]:
    """A header and the budgets. One for each value of a tag has no spend of its own."""
    rows = [["Budget for", "Period", "Limit", "Spent", "Used"]]
    for budget in budgets:
        used = ["", ""] if budget.for_each else [dollars(budget.spent), f"{budget.share:.0%}"]
        whose = tags(budget.tags) or "all spend"
        rows.append([whose, budget.period or "ever", dollars(budget.limit), *used])
    return rows


def table(report: SpendReport) -> list[list[str]]:
    """A header, the groups and the total. A column that would be empty is left out."""
    total = report.total

    def figures(spend: Spend) -> dict[str, str]:
        cells = {
            "Requests": f"{spend.requests:,}",
            "Tokens": f"{spend.total_tokens:,}",
            "Cost": cost(spend),
        }
        if total.unsettled_requests:
            cells["Unsettled"] = dollars(spend.unsettled_cost) if spend.unsettled_cost else "-"
        if total.predicted_requests:
            for name, tokens in (
                ("Predicted", spend.predicted_tokens),
                ("Billed", spend.billed_tokens),
            ):
                cells[name] = f"{tokens:,}" if spend.predicted_requests else "-"
        return cells

    return [
        [*(name[:1].upper() + name[1:] for name in report.by), *figures(total)],
        *(
            [*("(none)" if value is None else value for value in key), *figures(spend).values()]
            for key, spend in report.groups.items()
        ),
        ["Total", *[""] * (len(report.by) - 1), *figures(total).values()],
    ]


def notes(total: Spend) -> list[str]:
    lines = []
    if total.predicted_requests:
        wrong = total.mispredicted_requests
        requests = plural(total.predicted_requests, "request")
        lines.append(
            f"Predicted and Billed are the tokens of the {requests} with an exact prediction: "
            + (f"{wrong:,} billed otherwise." if wrong else "all billed as predicted.")
        )
    if total.unsettled_requests:
        lines.append(
            f"Unsettled: {plural(total.unsettled_requests, 'request')} in flight or of unknown "
            f"fate, charged as predicted. The cost includes their {dollars(total.unsettled_cost)}."
        )
    if total.unpriced_requests:
        lines.append(
            f"Unpriced: {plural(total.unpriced_requests, 'request')} with "
            f"{plural(total.unpriced_tokens, 'token')}. The cost leaves them out."
        )
    return lines
