"""Choose a model's rules, and the tokenizer that they count with."""

import dataclasses
import functools
from dataclasses import dataclass, field

from .. import jsontext
from ..catalog import Model, PixelRule
from ..error import InvalidRequestError, TokenizerError, UnknownModelError
from ..media.remote import Fetcher
from ..text.approximate import APPROXIMATION
from ..text.loader import Loader
from ..text.tokenizer import Counting
from .contextualized import ContextualizedRules
from .multimodal import MultimodalRules
from .rules import Options, RerankRules, Rules

PIXEL_RULES_FILE = "client_config.json"
_BY_KIND = {"embedding": Rules, "rerank": RerankRules, "contextualized": ContextualizedRules}


@dataclass(eq=False)
class Endpoints:
    loader: Loader
    fetcher: Fetcher | None = None
    # Why each model is approximated. Remembered, so that a dead Hub is waited for only once.
    unavailable: dict[str, str] = field(default_factory=dict)
    _uncatalogued: dict[str, Model] = field(default_factory=dict)

    def rules(self, model: Model, options: Options, allow_approximate: bool = False) -> Rules:
        load = functools.partial(self.counting, model.name, allow_approximate)
        if model.kind == "multimodal":
            return MultimodalRules(model, options, load, self.fetcher)
        return _BY_KIND[model.kind](model, options, load)

    def counting(self, name: str, allow_approximate: bool) -> Counting:
        if allow_approximate and name in self.unavailable:
            return APPROXIMATION
        try:
            return self.loader.tokenizer(name)
        except TokenizerError as error:
            if not allow_approximate:
                raise
            self.unavailable[name] = str(error)
            return APPROXIMATION

    def count_usage(self, inputs: object, name: str) -> dict[str, int]:
        model = self.loader.catalog.get(name) or self._from_client_config(name)
        rules = self.rules(model, Options()) if model.kind == "multimodal" else None
        if not isinstance(rules, MultimodalRules):
            raise InvalidRequestError(
                f"count_usage is for multimodal models, such as voyage-multimodal-3.5, and "
                f"{model.name} is not one. Use count_tokens or estimate."
            )
        return rules.count_usage(inputs)

    def _from_client_config(self, name: str) -> Model:
        if name not in self._uncatalogued:
            catalog = self.loader.catalog
            try:
                image, video = self.loader.repository(name).read(PIXEL_RULES_FILE, pixel_rules)
            except TokenizerError as error:
                raise UnknownModelError(
                    f"The catalogue has no model {name!r}, and its pixel rules can't be had."
                    f"{catalog.suggest(name)} {error}"
                ) from error
            known = next(model for model in catalog.models.values() if model.kind == "multimodal")
            self._uncatalogued[name] = dataclasses.replace(
                known, name=name, image=image, video=video, price=None
            )
        return self._uncatalogued[name]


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
