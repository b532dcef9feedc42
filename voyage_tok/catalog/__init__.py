"""Voyage's models as dated, sourced data."""

from .lookup import Catalog, load_catalog, voyage_name
from .model import InputType, Model, PixelRule

__all__ = ["Catalog", "InputType", "Model", "PixelRule", "load_catalog", "voyage_name"]
