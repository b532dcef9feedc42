"""How Voyage AI will tokenize, bill and accept your text, images and video, worked out locally."""

from importlib import import_module
from typing import TYPE_CHECKING

from . import error
from .version import __version__ as __version__

if TYPE_CHECKING:
    from . import video_utils
    from .batch.reconcile import Reconciliation
    from .batch.writing import BatchOverBudgetError
    from .billing.batching import Batch
    from .billing.chunk import Chunk
    from .billing.estimate import Estimate, Problem
    from .billing.searches import Searches
    from .billing.spend import Spend
    from .catalog.model import Model, PixelRule, Prompt
    from .chat.count import ChatCount
    from .chat.model import ChatModel
    from .chat.results import (
        ChatBatchInputs,
        ChatInputs,
        ChatMessage,
        FunctionCall,
        FunctionSchema,
        ToolCall,
        ToolSchema,
        ValueSchema,
    )
    from .chat.schema import get_json_schema
    from .client import AsyncClient, Client
    from .extract.stored import read_text
    from .find.wildcards import expand_wildcards
    from .media.video import Video
    from .metering.budgets import Budget
    from .metering.events import Event
    from .metering.instrumentation import Instrumentation
    from .metering.meter import Meter
    from .metering.report import SpendReport, read_ledger
    from .metering.reservation import Reservation
    from .metering.transport import Transport
    from .metering.upkeep import UnsettledRequest
    from .scan.chunks import Chunks
    from .scan.options import ChunkOptions, ScanOptions
    from .scan.report import Assumptions, Changes, FileEstimates, FileProblem, Report, Sample
    from .text.encoding import Encoding
    from .traffic.mock import MockVoyage
    from .traffic.report import TrafficReport
    from .traffic.server import Server

# Names load on first use, which keeps `import voyage_tok` and `voyage-tok --help` instant.
_NAMES_IN = {
    "billing.batching": "Batch",
    "billing.chunk": "Chunk",
    "billing.estimate": "Estimate Problem",
    "billing.searches": "Searches",
    "catalog.model": "Model PixelRule Prompt",
    "chat.count": "ChatCount",
    "chat.model": "ChatModel",
    "chat.results": "ChatBatchInputs ChatInputs ChatMessage FunctionCall "
    "FunctionSchema ToolCall ToolSchema ValueSchema",
    "chat.schema": "get_json_schema",
    "client": "AsyncClient Client",
    "batch.writing": "BatchOverBudgetError",
    "scan.chunks": "Chunks",
    "scan.options": "ChunkOptions ScanOptions",
    "scan.report": "Assumptions Changes FileEstimates FileProblem Report Sample",
    "extract.stored": "read_text",
    "find.wildcards": "expand_wildcards",
    "media.video": "Video",
    "metering.meter": "Meter",
    "batch.reconcile": "Reconciliation",
    "metering.report": "SpendReport read_ledger",
    "metering.reservation": "Reservation",
    "metering.instrumentation": "Instrumentation",
    "billing.spend": "Spend",
    "metering.transport": "Transport",
    "metering.budgets": "Budget",
    "metering.events": "Event",
    "metering.upkeep": "UnsettledRequest",
    "traffic.mock": "MockVoyage",
    "traffic.report": "TrafficReport",
    "traffic.server": "Server",
    "text.encoding": "Encoding",
}
_HOMES = {name: home for home, names in _NAMES_IN.items() for name in names.split()}

__all__ = [
    "Assumptions",
    "AsyncClient",
    "Batch",
    "BatchOverBudgetError",
    "Budget",
    "Changes",
    "ChatBatchInputs",
    "ChatCount",
    "ChatInputs",
    "ChatMessage",
    "ChatModel",
    "Chunk",
    "ChunkOptions",
    "Chunks",
    "Client",
    "Encoding",
    "Estimate",
    "Event",
    "FileEstimates",
    "FileProblem",
    "FunctionCall",
    "FunctionSchema",
    "Instrumentation",
    "Meter",
    "MockVoyage",
    "Model",
    "PixelRule",
    "Problem",
    "Prompt",
    "Reconciliation",
    "Report",
    "Reservation",
    "Sample",
    "ScanOptions",
    "Searches",
    "Server",
    "Spend",
    "SpendReport",
    "ToolCall",
    "ToolSchema",
    "TrafficReport",
    "Transport",
    "UnsettledRequest",
    "ValueSchema",
    "Video",
    "error",
    "expand_wildcards",
    "get_json_schema",
    "read_ledger",
    "read_text",
    "video_utils",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "video_utils":
            return import_module(".video_utils", __name__)
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
