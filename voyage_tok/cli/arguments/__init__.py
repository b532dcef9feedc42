"""The command line's options. Nothing heavy loads before they are parsed."""

import argparse
import functools
import re
from collections.abc import Sequence

from ... import __version__
from ...error import InvalidRequestError
from . import corpus, spending, texts
from .common import Command, default_model

_COMMANDS = corpus.COMMANDS | spending.COMMANDS | texts.COMMANDS
_EXAMPLES = {
    "What embedding a folder will cost": "estimate ./docs",
    "What your own pipeline will cost": "run --mock -- python index.py",
}
_STATUSES = "exit status: 0 done, 1 something could not be counted, 2 wrong usage, 3 over --budget"
_Formatter = functools.partial(argparse.RawDescriptionHelpFormatter, max_help_position=28)


class UsageError(InvalidRequestError):
    """Options that parse, but don't make sense."""


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="voyage-tok",
        description="How Voyage AI will tokenize, bill and accept your data, worked out locally.\n"
        "`voyage-tok COMMAND --help` gives a command's options, with examples.",
        epilog=f"{_STATUSES}\n\n{_listed(_EXAMPLES, 'voyage-tok')}",
        formatter_class=_Formatter,
    )
    parser.add_argument("--version", action="version", version=f"voyage-tok {__version__}")
    # The client's settings, for the commands that have no such options.
    parser.set_defaults(
        tokenizers=None, catalog=None, timeout=None, max_retries=0, allow_approximate=False
    )
    parsers = parser.add_subparsers(
        title="commands", dest="command", required=True, metavar="COMMAND"
    )
    for name, command in _COMMANDS.items():
        _add_command(parsers, name, command)
    args, extra = parser.parse_known_args(argv)
    if extra:
        _take_more_paths(args, extra, parsers.choices[args.command])
    if args.command == "estimate":
        args.model = args.model or [default_model()]
    return args


def _add_command(
    parsers: "argparse._SubParsersAction[argparse.ArgumentParser]", name: str, command: Command
) -> None:
    parser = parsers.add_parser(
        name,
        usage=f"voyage-tok {name} [OPTIONS] {command.usage}".rstrip(),
        help=command.summary.partition("\n")[0],
        description=command.summary,
        epilog=_listed(command.examples, f"voyage-tok {name}"),
        formatter_class=_Formatter,
        add_help=False,
    )
    # Left unlisted, since it would stand alone under a heading above all the others.
    parser.add_argument("-h", "--help", action="help", help=argparse.SUPPRESS)
    command.add_options(lambda title: parser.add_argument_group(title).add_argument)


def _listed(examples: dict[str, str], start: str) -> str:
    lines = (f"  # {purpose}\n  {start} {words}".rstrip() for purpose, words in examples.items())
    return "\n".join(["examples:", *lines])


def _take_more_paths(
    args: argparse.Namespace, extra: list[str], command: argparse.ArgumentParser
) -> None:
    """argparse stops taking paths, or a budget's amount, at the first option before them."""
    if getattr(args, "dollars", "") is None and len(extra) == 1 and not extra[0].startswith("--"):
        (args.dollars,) = extra
        return
    if not hasattr(args, "paths") or any(each.startswith("-") and each != "-" for each in extra):
        hint = _nearest_option(extra, command)
        command.error(f"unrecognized arguments: {' '.join(map(ascii, extra))}.{hint}")
    args.paths += extra


def _nearest_option(unknown: list[str], command: argparse.ArgumentParser) -> str:
    from difflib import get_close_matches

    options = re.findall(r"--[\w-]+", command.format_help())
    nearest = [match for word in unknown for match in get_close_matches(word, options, 1)]
    return f" Did you mean {nearest[0]}?" if nearest else ""
