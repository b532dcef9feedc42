"""voyage-tok models"""

import dataclasses
import json
from argparse import Namespace

from .. import Model
from ..client import Client
from ..display import dollars
from . import DONE
from .terminal import DIM, paint, print_table

_LIMITS = "Model", "Kind", "Status", "Context", "Tokens a request"
_PRICES = "$ per 1M tokens", "Batch", "Free tokens"
_END_OF_LIFE = "Older model", "Deprecation", "Retirement", "Replacement"


def run(args: Namespace, client: Client) -> int:
    models = [client.model(name) for name in args.names] or client.models()
    if args.json:
        print(json.dumps(list(map(_fields, models)), default=str))
    elif args.names:
        for model in models:
            fields = _fields(model).items()
            print_table([(name, _shown(value)) for name, value in fields], "<<", styles=[DIM])
            print()
    else:
        print_table([_LIMITS + _PRICES, *map(_row, models)], "<<<>>>>>", header=True)
        for price in sorted({model.pixel_price for model in models if model.pixel_price}):
            print(f"\n+ and {dollars(price)} per billion pixels")
        endings = [(m.name, m.deprecated_on, m.retired_on, m.replacement) for m in models]
        rows = [tuple(str(cell or "-") for cell in row) for row in endings if any(row[1:])]
        print()
        print_table([_END_OF_LIFE, *rows], "<<<<", header=True)
        checked = min(model.checked for model in models)
        print("\n" + paint(f"List prices as of {checked}. Name a model for its sources.", DIM))
    return DONE


def _fields(model: Model) -> dict[str, object]:
    return dataclasses.asdict(model) | {"notice": model.notice}


def _row(model: Model) -> tuple[str, ...]:
    price = "none" if model.price is None else f"{model.price:f}"
    return (
        model.name,
        model.kind,
        model.status,
        f"{model.context:,}",
        f"{model.request_tokens:,}",
        f"+ {price}" if model.pixel_price else price,
        "no" if model.batch_discount is None else f"{model.batch_discount:.0%} off",
        f"{model.free_tokens:,}",
    )


def _shown(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {inner!r}" for name, inner in value.items())
    if isinstance(value, tuple):
        return ", ".join(map(str, value)) or "none"
    return f"{value:,}" if isinstance(value, int) else "none" if value is None else str(value)
