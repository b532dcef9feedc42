"""Find the chat template that a request calls for."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ..error import InvalidRequestError
from ..hub.repository import Folder, Repository
from .memo import Memo

if TYPE_CHECKING:
    from .sandbox import ChatTemplate

_DEFAULT_FILE = "chat_template.jinja"
_NAMED_FOLDER = "additional_chat_templates"


class Templates:
    """Template files are read when first needed, so the Hub is asked for no more than that."""

    def __init__(self, model: str, repository: Repository, configured: dict[str, str]) -> None:
        self._model = model
        self._repository = repository
        self._configured = configured
        self._chosen: Memo[tuple[str | None, bool], ChatTemplate] = Memo(128)

    def choose(self, requested: object, has_tools: bool) -> ChatTemplate:
        """`requested` is a template's name, its source, or None for the model's own choice."""
        if requested is not None and not isinstance(requested, str):
            raise InvalidRequestError(
                f"chat_template is of type {type(requested).__name__}. "
                "Pass a template's name or its source, as a str."
            )
        key = requested, has_tools
        template = self._chosen.get(key)
        if template is None:
            from .sandbox import compile_template

            template = self._chosen.keep(key, compile_template(self._source(*key)))
        return template

    def _source(self, requested: str | None, has_tools: bool) -> str:
        if requested is not None:
            source = self._named(requested)
            return requested if source is None else source
        for name in ("tool_use", "default") if has_tools else ("default",):
            if (source := self._named(name)) is not None:
                return source
        if names := self._listed() or sorted(self._configured):
            raise InvalidRequestError(
                f"{self._model} has no default chat template. Pass one of {names} as "
                "chat_template=."
            )
        raise InvalidRequestError(
            f"{self._model} has no chat template. Use a chat model, such as its instruct "
            "variant, or pass a template's source as chat_template=."
        )

    def _named(self, name: str) -> str | None:
        source = self._file(name) if re.fullmatch(r"\w[\w.-]{0,99}", name) else None
        if source is not None or name not in self._configured:
            return source
        # One template file is enough to retire all the templates in the config.
        has_files = self._listed() or self._file("default") is not None
        return None if has_files else self._configured[name]

    def _file(self, name: str) -> str | None:
        at_top = name == "default" and name not in self._listed()
        filename = _DEFAULT_FILE if at_top else f"{_NAMED_FOLDER}/{name}.jinja"
        return self._repository.read_optional(filename, bytes.decode)

    def _listed(self) -> list[str]:
        """The named template files of a local model. On the Hub they are only found by name."""
        if not isinstance(self._repository, Folder):
            return []
        return sorted(path.stem for path in self._repository.path.glob(f"{_NAMED_FOLDER}/*.jinja"))
