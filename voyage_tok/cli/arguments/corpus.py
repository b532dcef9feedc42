"""The options of the commands that read folders and datasets."""

import re

from .common import (
    Add,
    Command,
    Heading,
    add_encoding,
    add_model,
    add_sources_and_downloads,
    at_least,
)

_ESCAPES = {r"\n": "\n", r"\t": "\t", r"\\": "\\"}


def _escaped(text: str) -> str:
    r"""Read \n, \t and \\ as Python does, since shells make line breaks and tabs hard to type."""
    return re.sub(r"\\[nt\\]", lambda found: _ESCAPES[found[0]], text)


def _add_request(heading: Heading) -> Add:
    add = heading("what to embed or rerank")
    add("paths", nargs="*", metavar="PATH", help="files, folders or URLs (default: standard input)")
    add("--input-type", choices=["query", "document"], help="the API's input_type")
    add("--query", metavar="TEXT", help="what a reranker ranks the texts against")
    return add


def _add_reading(heading: Heading) -> None:
    add = heading("which files are read, and how")
    add("--include", action="append", metavar="PATTERN", help="only these, as in '*.md'; repeats")
    add("--exclude", action="append", metavar="PATTERN", help="not these, as in 'old/'; repeats")
    add("--hidden", action="store_true", help="also names that start with a dot")
    add("--follow-links", action="store_true", help="also links to hidden, ignored or outer files")
    add("--format", metavar="NAME", help="read every file as text, csv, jsonl and so on")
    add_encoding(add)

    add = heading("tables and datasets (each row is an input)")
    add("--field", action="append", metavar="NAME", help="the column or key with the text; repeats")
    add("--template", type=_escaped, metavar="TEXT", help=r'join fields: "{title}\n\n{body}"')
    add("--id-field", metavar="NAME", help="the column or key that names a row")
    add("--separator", type=_escaped, metavar="CHAR", help=r"between cells; \t for a tab")
    add("--header-row", type=at_least(0), metavar="N", help="the header's row, from 1; 0 for none")

    add = heading("chunks (by default a text is cut only if it passes the model's context)")
    add("--chunk-tokens", type=at_least(1), metavar="N", help="cut chunks of up to N tokens")
    add("--overlap", type=at_least(0), default=0, metavar="N", help="tokens that neighbours share")
    add("--stable", action="store_true", help="cut so that an edit changes few chunks")
    add("--truncate", action="store_true", help="don't cut: the server drops what doesn't fit")

    add = heading("only what has changed")
    add("--save", metavar="FILE", help="write a manifest: a record of this run's chunks")
    add("--since", metavar="FILE", help="take only chunks not in this manifest or batch")
    add("--namespace", metavar="NAME", help="keep ids apart from those of other sources")
    add(
        "--allow-removal",
        action="store_true",
        help="go on if many of the manifest's files are gone",
    )


def _add_estimate(heading: Heading) -> None:
    add = _add_request(heading)
    add("-m", "--model", action="append", help="repeat to compare (default voyage-4)")
    add(
        "--pdf-dpi",
        type=at_least(1),
        default=150,
        metavar="N",
        help="of pages for a multimodal model (default 150)",
    )
    _add_reading(heading)

    add = heading("cost and time")
    add("--budget", metavar="DOLLARS", help="exit with status 3 if it would cost more")
    add("--batch-api", action="store_true", help="apply the Batch API's discount")
    add(
        "--tier",
        type=int,
        choices=range(4),
        default=1,
        help="for the least time (default 1); 0 is unpaid",
    )
    add("--searches", type=at_least(1), metavar="N", help="add the cost of N searches for --query")
    add("--rerank", metavar="MODEL", help="the reranker that each of those searches uses")
    add(
        "--top",
        type=at_least(1),
        metavar="K",
        help="the chunks that it ranks each time (default 50)",
    )

    add = heading("very large inputs")
    add("--sample", action="store_true", help="read only enough to give the cost within 1%%")
    add("--seed", type=at_least(0), metavar="N", help="draw another sample (default 0)")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")

    add = heading("output")
    add("--json", action="store_true", help="print one JSON object for each model")
    add("--csv", action="store_true", help="print one row for each model and file")
    add("--html", metavar="FILE", help="also write a self-contained page")
    add("--force", action="store_true", help="let --html replace a file that is not our page")

    add = add_sources_and_downloads(heading)
    add("--allow-approximate", action="store_true", help="with no tokenizer, count bytes / 4")


def _add_batch(heading: Heading) -> None:
    add_model(_add_request(heading))
    add = heading("output")
    add("--out", required=True, metavar="DIR", help="the folder for the files (required)")
    add("--force", action="store_true", help="replace the files of an earlier run")
    add("--budget", metavar="DOLLARS", help="write nothing if it would cost more (status 3)")
    add("--json", action="store_true", help="print the report as JSON")
    _add_reading(heading)
    add_sources_and_downloads(heading)


COMMANDS = {
    "estimate": Command(
        "[PATH...]",
        "Price files, folders and datasets, and list what would go wrong.\n"
        "It reads text, code, documents, tables, media and archives, sends nothing to\n"
        "Voyage, and needs no key. A path is enough: every option has a default.",
        _add_estimate,
        {
            "A folder, in chunks of 500 tokens": "./docs --chunk-tokens 500",
            "One column, on two models": "data.csv --field text -m voyage-4 -m voyage-4-lite",
        },
    ),
    "batch": Command(
        "--out DIR [PATH...]",
        "Write input files for the Batch API.",
        _add_batch,
        {
            "A folder, in chunks of 500 tokens": "./docs --chunk-tokens 500 --out first",
            "Later, only what is new": "./docs --chunk-tokens 500 --since first --out second",
        },
    ),
}
