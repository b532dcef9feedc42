"""The options of the commands that tokenize text, and of those about models."""

from .common import (
    Command,
    Heading,
    add_catalog,
    add_encoding,
    add_model,
    add_sources_and_downloads,
    at_least,
)


def _add_files(heading: Heading) -> None:
    add = heading("input")
    add("paths", nargs="*", metavar="FILE", help="default: standard input")
    add_model(add)
    add_encoding(add)


def _add_count(heading: Heading) -> None:
    _add_files(heading)
    add_sources_and_downloads(heading)


def _add_tokens(heading: Heading) -> None:
    _add_files(heading)
    add = heading("output")
    add("--ids", action="store_true", help="print the ids only")
    add("--json", action="store_true", help="print ids, tokens and pieces, a line a file")
    add_sources_and_downloads(heading)


def _add_truncate(heading: Heading) -> None:
    add = heading("input")
    add("file", nargs="?", default="-", metavar="FILE", help="default: standard input")
    add_model(add)
    add_encoding(add)
    add = heading("output")
    add("-n", "--max-tokens", type=at_least(0), metavar="N", help="default: the model's context")
    add_sources_and_downloads(heading)


def _add_chat(heading: Heading) -> None:
    add = heading("input")
    add("file", nargs="?", default="-", metavar="FILE", help="a JSON request, or one on each line")
    add("-m", "--model", help="a Hub id or a folder (default: each request's own)")
    add_encoding(add)
    heading("output")("--json", action="store_true", help="print the figures as JSON")
    add_sources_and_downloads(heading)


def _add_models(heading: Heading) -> None:
    add = heading("which models")
    add("names", nargs="*", metavar="MODEL", help="show everything about these")
    add_catalog(add)
    heading("output")("--json", action="store_true", help="print every field as JSON")


def _add_download(heading: Heading) -> None:
    add = heading("what to fetch")
    add("names", nargs="+", metavar="MODEL", help="Voyage names or Hub ids")
    add("--to", metavar="FOLDER", help="default: --tokenizers if set, else the Hub's cache")
    add_sources_and_downloads(heading)


COMMANDS = {
    "count": Command(
        "[FILE...]",
        "Print the number of tokens in text.\n"
        "Each file is one text, as it is stored. For folders and documents, use `estimate`.",
        _add_count,
        {"One file": "README.md", "Several together, for another model": "*.md -m voyage-4-large"},
    ),
    "tokens": Command(
        "[FILE...]",
        "Show how text is tokenized.",
        _add_tokens,
        {"The pieces, in colour on a terminal": "notes.txt", "Only their ids": "notes.txt --ids"},
    ),
    "truncate": Command(
        "[FILE]",
        "Print as much of a text as fits.",
        _add_truncate,
        {"What the model would read": "book.txt", "The first 500 tokens": "book.txt -n 500"},
    ),
    "chat": Command(
        "[FILE]",
        "Show where the tokens of chat requests go.",
        _add_chat,
        {
            "One request, by message and tool": "request.json -m Qwen/Qwen3-8B",
            "A log of requests that name their models": "log.jsonl --json",
        },
    ),
    "models": Command(
        "[MODEL...]",
        "List the models, their limits and their prices.",
        _add_models,
        {"All of them": "", "One in full, with its sources": "voyage-4"},
    ),
    "download": Command(
        "MODEL...",
        "Fetch tokenizers for use offline.",
        _add_download,
        {
            "Into the Hugging Face cache": "voyage-4",
            "Into a folder, to copy to a machine with no network": "voyage-4 --to tokenizers",
        },
    ),
}
