"""What it costs to search a corpus: each query's embedding, and the reranking of its results."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from operator import mul
from typing import Any

from ..catalog import Model
from ..display import plural
from ..error import InvalidRequestError
from ..text.inputs import whole_number
from . import batching
from .bill import Tally
from .endpoints import Endpoints
from .estimate import Estimate, Prices
from .rules import Options, Rules

_USUAL_QUERY = "How do I return a damaged item?"
_USUAL_TOP = 50


@dataclass(frozen=True)
class Searches:
    """The cost of `count` searches like `query`, in each of which `reranker` reads `top` chunks."""

    count: int
    query: str
    queries: Estimate
    reranker: str | None
    top: int
    reranking: Estimate
    chunk_tokens: float

    @property
    def cost(self) -> Decimal:
        return (self.queries + self.reranking).cost

    def assumptions(self) -> str:
        """Say what the price rests on, as a clause."""
        tokens = plural(self.queries.usage["total_tokens"] // self.count, "token")
        each = f"each query is like {self.query!r} ({tokens} billed)"
        if not self.reranker:
            return f"{each}, with no reranking"
        return (
            f"{each}, and {self.reranker} reads {plural(self.top, 'chunk')} of this corpus's mean "
            f"length, {self.chunk_tokens:,.0f} tokens"
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "count": self.count,
            "query_cost": f"{self.queries.cost:f}",
            "rerank_cost": f"{self.reranking.cost:f}",
            "query": self.query,
            "reranker": self.reranker,
            "top": self.top,
            "chunk_tokens": self.chunk_tokens,
        }


class Searcher:
    """Checks the options at once, and prices the searches when the chunks' lengths are known."""

    def __init__(
        self,
        endpoints: Endpoints,
        model: Model,
        count: int,
        query: str | None,
        rerank: str | None,
        top: int | None,
        allow_approximate: bool,
    ) -> None:
        if model.kind == "rerank":
            raise InvalidRequestError(
                f"Searches need a model that embeds. Pass {model.name} as --rerank (rerank=)."
            )
        self._count = whole_number(count, "searches", 1)
        self._query = _USUAL_QUERY if query is None else query
        rules = endpoints.rules(model, Options(input_type="query"), allow_approximate)
        inputs = [[self._query]] if model.kind == "multimodal" else [self._query]
        self._one_query = batching.estimate(rules, inputs)
        if problems := self._one_query.problems:
            raise InvalidRequestError(f"The query can't be sent. {problems[0].message}")
        self._top = 0
        self._reranker: Rules | None = None
        if rerank is not None:
            reranker = endpoints.loader.catalog.priced(rerank)
            if reranker.kind != "rerank":
                raise InvalidRequestError(f"{rerank} is no reranker. Pass one, such as rerank-3.")
            self._top = whole_number(_USUAL_TOP if top is None else top, "top", 1)
            self._reranker = endpoints.rules(reranker, Options(self._query), allow_approximate)
        elif top is not None:
            raise InvalidRequestError(
                "top is how many chunks are reranked. Add --rerank (rerank=)."
            )

    def price(self, chunks: Mapping[int, int], counted_by: Rules) -> Searches:
        """Price the searches, from how many chunks there are of each number of tokens."""
        rules, number = self._reranker, sum(chunks.values())
        if rules and not number:
            raise InvalidRequestError(
                f"No text was counted, and {rules.model.name} reranks only text. Check the paths, "
                "or leave out --rerank (rerank=)."
            )
        top = min(self._top, number)
        mean = sum(map(mul, chunks, chunks.values())) / max(number, 1)
        reranking = Estimate()
        if rules:
            # A prompt's last space merges into the first word, which mostly saves one token.
            shift = bool(counted_by.prefix) - bool(rules.prefix)
            bill = rules.bill_counts([max(0, tokens + shift) for tokens in chunks], [])
            billed, demand = (
                sum(map(mul, column, chunks.values())) * top / number
                for column in (bill.text_tokens, bill.demand.tokens)
            )
            limits = top / rules.model.request_inputs, demand / rules.model.request_tokens
            reranking = Prices(rules.model, False).estimate(
                Tally(round(billed * self._count)),
                math.ceil(max(limits)) * self._count,
                exact=False,
            )
        name = rules.model.name if rules else None
        queries = self._one_query * self._count
        return Searches(self._count, self._query, queries, name, top, reranking, round(mean, 1))
