"""Chat templates, run in Jinja's sandbox. Nothing else imports jinja2."""

from .template import Template, compile_template

__all__ = ["Template", "compile_template"]
