"""Responses that we make ourselves, in Voyage's form."""

from collections.abc import Mapping

from .. import jsontext
from ..wire.messages import Response


class PlainResponse(Response):
    """A response that no HTTP library has an object for. Its body is not compressed."""

    def __init__(
        self, status: int, content: bytes, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(status, headers or {"Content-Type": "application/json"}, None)
        self._content = content

    def content(self) -> bytes:
        return self._content

    def with_content(self, content: bytes) -> Response:
        return PlainResponse(self.status, content, self.headers)


class RefusedError(Exception):
    """Ends a request with a status, and a body that has a `detail` as Voyage's refusals do."""

    def __init__(self, status: int, detail: str, **more: str) -> None:
        super().__init__(detail)
        # The detail may quote a lone surrogate, which UTF-8 can't hold.
        body = {"detail": detail.encode(errors="backslashreplace").decode(), **more}
        self.response = PlainResponse(status, jsontext.dumps(body))
