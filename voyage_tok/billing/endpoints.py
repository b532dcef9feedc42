"""Choose a model's rules and tokenizer, and put inputs to them."""

import dataclasses
import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from .. import jsontext
from ..catalog import InputType, Model, PixelRule, voyage_name
from ..error import InvalidRequestError, TokenizerError, UnknownModelError
from ..media.remote import Fetcher
from ..text.approximate import APPROXIMATION
from ..text.inputs import whole_number
from ..text.loader import Loader
from ..text.tokenizer import Counting
from ..transfer import HttpClient
from . import batching
from .autochunking import AutoChunkingRules
from .contextualized import ContextualizedRules
from .estimate import Estimate, Prices
from .multimodal import MultimodalRules
from .packing import Packer
from .rules import Options, RerankRules, Rules

PIXEL_RULES_FILE = "client_config.json"
_Options = tuple[str | None, InputType | None, bool, bool, bool, int | None, int | None]
_BY_KIND = {"embedding": Rules, "rerank": RerankRules, "contextualized": ContextualizedRules}


@dataclass(eq=False)
class Endpoints:
    loader: Loader
    http_client: "HttpClient | None" = None
    # About how many bytes of text will be put to each tokenizer. See Loader.tokenizer.
    size: float | None = None
    # Why each model is approximated. Remembered, so that a dead Hub is waited for only once.
    unavailable: dict[str, str] = field(default_factory=dict)
    _usage_rules: dict[str, MultimodalRules] = field(default_factory=dict)

    def rules(self, model: Model, options: Options, allow_approximate: bool = False) -> Rules:
        load = functools.partial(self.counting, model.name, allow_approximate)
        if options.enable_auto_chunking:
            if model.kind != "contextualized":
                raise InvalidRequestError(
                    f"enable_auto_chunking is for contextualized models, and {model.name} is not "
                    "one. Cut the texts with split."
                )
            return AutoChunkingRules(model, options, load)
        if model.kind == "multimodal":
            fetcher = Fetcher(self.http_client, self.loader.timeout) if self.http_client else None
            return MultimodalRules(model, options, load, fetcher)
        return _BY_KIND[model.kind](model, options, load)

    def counting(self, name: str, allow_approximate: bool) -> Counting:
        if allow_approximate and name in self.unavailable:
            return APPROXIMATION
        try:
            return self.loader.tokenizer(name, self.size)
        except TokenizerError as error:
            if not allow_approximate:
                raise
            self.unavailable[name] = str(error)
            return APPROXIMATION

    def estimate(
        self, inputs: object, name: str, options: _Options, allow_approximate: bool
    ) -> Estimate:
        model = self.loader.catalog.priced(name)
        rules = self.rules(model, Options(*options), allow_approximate)
        estimate = batching.estimate(rules, inputs)
        is_query = rules.options.input_type == "query"
        return dataclasses.replace(estimate, _is_query=True) if is_query else estimate

    def batches(
        self,
        inputs: object,
        name: str,
        options: _Options,
        max_tokens: int | None,
        max_inputs: int | None,
        skip_invalid: bool,
    ) -> Iterator[batching.Batch]:
        """Not a generator itself, so that a bad option raises at the call."""
        rules = self.rules(self.loader.catalog.priced(name), Options(*options))
        prices = Prices(rules.model, rules.options.batch_api)
        packer = Packer(
            rules.model,
            None if max_tokens is None else whole_number(max_tokens, "max_tokens", 1),
            None if max_inputs is None else whole_number(max_inputs, "max_inputs", 1),
        )
        return batching.batches(rules, prices, packer, inputs, skip_invalid)

    def count_usage(self, inputs: object, name: str) -> dict[str, int]:
        key = voyage_name(name)
        if key not in self._usage_rules:
            model = self.loader.catalog.get(name) or self._from_client_config(name)
            rules = self.rules(model, Options()) if model.kind == "multimodal" else None
            if not isinstance(rules, MultimodalRules):
                raise InvalidRequestError(
                    f"count_usage is for multimodal models, such as voyage-multimodal-3.5, and "
                    f"{model.name} is not one. Use count_tokens or estimate."
                )
            self._usage_rules[key] = rules
        return self._usage_rules[key].count_usage(inputs)

    def __reduce__(self) -> tuple[Any, ...]:
        return Endpoints, (self.loader, self.http_client, self.size)

    def _from_client_config(self, name: str) -> Model:
        catalog = self.loader.catalog
        try:
            image, video = self.loader.repository(name).read(PIXEL_RULES_FILE, pixel_rules)
        except TokenizerError as error:
            raise UnknownModelError(
                f"The catalogue has no model {name!r}, and its pixel rules can't be had."
                f"{catalog.suggest(name)} {error}"
            ) from error
        known = next(model for model in catalog.models.values() if model.kind == "multimodal")
        return dataclasses.replace(known, name=name, image=image, video=video, price=None)


def pixel_rules(client_config: bytes) -> tuple[PixelRule, PixelRule | None]:
    config = jsontext.convert(jsontext.loads(client_config), dict[str, object])

    def rule(medium: str) -> PixelRule:
        fields = {
            "min_pixels": config.get(f"multimodal_{medium}_pixels_min"),
            "max_pixels": config.get(f"multimodal_{medium}_pixels_max"),
            "pixels_per_token": config.get(f"multimodal_{medium}_to_tokens_ratio"),
        }
        return jsontext.convert(fields, PixelRule)

    return rule("image"), rule("video") if "multimodal_video_pixels_min" in config else None
