"""The options of the commands that read folders and datasets."""

import re

from .common import Add, add_encoding, add_model, at_least

_ESCAPES = {r"\n": "\n", r"\t": "\t", r"\\": "\\"}


def _escaped(text: str) -> str:
    r"""Read \n, \t and \\ as Python does, since shells make line breaks and tabs hard to type."""
    return re.sub(r"\\[nt\\]", lambda found: _ESCAPES[found[0]], text)


def _add_corpus(add: Add) -> None:
    add("paths", nargs="*", metavar="PATH", help="files, folders, fsspec URLs or - (the default)")
    add("--field", action="append", metavar="NAME", help="a column or key to count; may repeat")
    add("--template", type=_escaped, help=r'one input from several fields: "{title}\n\n{body}"')
    add("--id-field", metavar="NAME", help="the column or key that names a record")
    add(
        "--separator",
        type=_escaped,
        metavar="CHAR",
        help=r"between the cells of a table; \t for tab",
    )
    add("--header-row", type=at_least(0), metavar="N", help="of a table, from 1; 0 for no header")
    add("--chunk-tokens", type=at_least(1), metavar="N", help="price chunks of this size")
    add("--overlap", type=at_least(0), default=0, metavar="N", help="tokens that chunks repeat")
    add("--stable", action="store_true", help="cut so that an edit changes few chunks")
    add("--truncate", action="store_true", help="price each document whole, cut by the server")
    add("--input-type", choices=["query", "document"], help="as in the API")
    add("--query", help="the query, for a reranker or for --searches")
    add("--include", action="append", metavar="PATTERN", help="read only these; .gitignore syntax")
    add("--exclude", action="append", metavar="PATTERN", help="pass over these")
    add("--hidden", action="store_true", help="read names that start with a dot too")
    add("--follow-links", action="store_true", help="even to what is hidden, ignored or outside")
    add("--format", help="read every file as this: text, csv, jsonl, html and so on")
    add_encoding(add)
    add("--since", metavar="FILE", help="a manifest or a batch folder; take only the new chunks")
    add("--save", metavar="FILE", help="write a manifest, for a later --since")
    add("--namespace", metavar="NAME", help="goes into the ids, for sources that share a store")
    add("--allow-removal", action="store_true", help="even if much of the manifest is gone")
    add("--budget", metavar="DOLLARS", help="exit with status 3 if it would cost more")
    add("--json", action="store_true", help="print one JSON object for each model")


def add_estimate(add: Add) -> None:
    add("-m", "--model", action="append", help="repeat to compare (default: voyage-4)")
    _add_corpus(add)
    add("--pdf-dpi", type=at_least(1), default=150, metavar="N", help="of pages as images (150)")
    add("--batch-api", action="store_true", help="apply the Batch API's discount")
    add("--allow-approximate", action="store_true", help="bytes / 4 if there is no tokenizer")
    add("--tier", type=int, choices=range(4), default=1, help="rate limits; 0: no payment method")
    add("--sample", action="store_true", help="read only enough to give the cost within 1%%")
    add("--seed", type=at_least(0), metavar="N", help="for another --sample (default 0)")
    add("--searches", type=at_least(1), metavar="N", help="add the cost of so many searches")
    add("--rerank", metavar="MODEL", help="that orders the results of each search")
    add("--top", type=at_least(1), metavar="K", help="chunks reranked in each search (50)")
    add("--csv", action="store_true", help="print one row for each model and file")
    add("--html", metavar="FILE", help="also write a self-contained page")
    add("--force", action="store_true", help="let --html replace a file that is not our page")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")


def add_batch(add: Add) -> None:
    add_model(add)
    _add_corpus(add)
    add("--out", required=True, metavar="DIR", help="where the files go")
    add("--force", action="store_true", help="replace the files of an earlier run")
