"""Chat templates, run in Jinja's sandbox. Nothing else imports jinja2."""

from .template import ChatTemplate, compile_template

__all__ = ["ChatTemplate", "compile_template"]
