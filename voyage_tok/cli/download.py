"""voyage-tok download"""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path

from ..billing.endpoints import PIXEL_RULES_FILE, pixel_rules
from ..chat.model import MODEL_FILES
from ..client import Client
from ..display import printable
from ..files import write_whole
from ..text.definition import Definition
from . import DONE


def run(args: Namespace, client: Client) -> int:
    loader = client._loader
    folder = Path(args.to).expanduser() if args.to else loader.folder
    for name in args.names:
        repository = loader.hub_repository(name)
        files = {"tokenizer.json": repository.read("tokenizer.json", partial(_checked, Definition))}
        optional: dict[str, Callable[[bytes], object]] = {}
        if "/" in repository.model:
            optional = dict.fromkeys(MODEL_FILES, bytes.decode)
        elif client._catalog.get(name) is None and "multimodal" in repository.model:
            optional = {PIXEL_RULES_FILE: pixel_rules}
        for filename, check in optional.items():
            if (data := repository.read_optional(filename, partial(_checked, check))) is not None:
                files[filename] = data
        if folder:
            for filename, data in files.items():
                write_whole(folder / repository.model / filename, data)
        print(printable(str(folder / repository.model if folder else f"{name} is in the cache")))
    return DONE


def _checked(check: Callable[[bytes], object], data: bytes) -> bytes:
    check(data)
    return data
