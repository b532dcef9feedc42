"""Tell by its name, and the names beside it, a file or folder that no index wants."""

import fnmatch
import re
from collections.abc import Collection
from functools import cache

from . import outputs
from .compression import content_name
from .omission import Omission

NAME_IT = "To count it, name it or spell it out in --include."
NAME_IT_ALONE = "To count it, name it alone or in --include."

HIDDEN = Omission("is hidden.", fix="Name it, or pass --hidden, to count it.")
SECRET = Omission("has the name of a file of secrets.", fix=NAME_IT_ALONE)
MINIFIED = Omission("is minified.", fix=NAME_IT)
TABLE_PART = Omission(
    "is part of a Delta Lake or Hudi table, and may hold rows that were deleted from it.",
    failed=True,
    fix="Export the table as Parquet, or spell out its current files in --include.",
)
_LOCK_FILE = Omission("is a lock file.", fix=NAME_IT)
_SOURCE_MAP = Omission("is a source map.", fix=NAME_IT)
_INSTALLED = Omission("holds installed packages.", fix=NAME_IT)
_CACHE = Omission("is a tool's cache.", fix=NAME_IT)
_SIDE_FILE = Omission(
    "describes a saved dataset, and holds none of its records.", fix=NAME_IT_ALONE
)
_DATABASE_IN_USE = Omission("belongs to a SQLite database that is in use.")

_STAGE = "(prod|production|staging|stage|dev|development|test|qa|local)"
_SETTINGS = "(json|ya?ml|toml|ini)"
# re compiles these when they are first needed.
_SECRET_NAME = rf"""(?sx)
    \.env[._-].* | (.*\.)?env([._-]{_STAGE})+ | .*\.env
    | credentials(\.csv)? | .*[_-]credentials\.json | client_secret.*\.json | .*_accesskeys\.csv
    | (.*\.)?(credentials|secrets?)([_-]{_STAGE})?(\.[^.]+)?\.{_SETTINGS}
    | .*[_-]secrets?\.ya?ml | token([._-]{_STAGE})?\.json
    | .*\.(pem|ppk|p12|pfx|jks|keystore|kdbx|tfstate|tfvars|tfvars\.json)
    | kubeconfig | id_(rsa|dsa|ecdsa|ed25519) | _netrc
    | \.(envrc|netrc|npmrc|pypirc|pgpass|htpasswd|git-credentials)
"""
# Each of those has one of these in it, and this spares most names the rest.
_SECRET_HINT = re.compile(
    r"env|cred|secret|token|_accesskeys|kubeconfig|id_[rde]|netrc"
    r"|\.(?:pem|ppk|p12|pfx|jks|keystore|kdbx|tf|npmrc|pypirc|pgpass|htpasswd)"
)
_EXAMPLE = rf"\.(example|sample|template|schema)(\.{_SETTINGS})?\Z"
# What file managers, browsers, editors and people add to the name of a copy.
_COPY_MARK = r"""(?x)
    \Acopy\ of\ | (~ | \.(txt|save|tmp) | (?<!credentials)\.\d+)\Z
    | ( \ ?\((\d+|(\w+\ )?copy)\) | \ \d+ | [._-]\d{4}[\d_-]{0,15}
      | (\ -\ |[ ._-])(copy|old|bak|backup|orig) ) (?=\.|\Z)
"""
_MOST_COPY_MARKS = 4


def _each(reasons: dict[Omission, str]) -> dict[str, Omission]:
    """Turn a list of words for each reason into the reason of each word."""
    return {word: why for why, words in reasons.items() for word in words.split()}


# Both are in lower case.
_FILE_ENDINGS = _each(
    {
        _LOCK_FILE: ".lock .lockb .lockfile package-lock.json pnpm-lock.yaml npm-shrinkwrap.json "
        "packages.lock.json conda-lock.yml pylock.toml .lock.hcl go.sum go.work.sum "
        "package.resolved",
        MINIFIED: ".min.js .min.mjs .min.cjs .min.css -min.js -min.css",
        _SOURCE_MAP: ".js.map .mjs.map .cjs.map .ts.map .css.map",
    }
)
_FOLDER_NAMES = _each(
    {
        _INSTALLED: "node_modules bower_components jspm_packages site-packages __pypackages__",
        _CACHE: "__pycache__ __macosx .mypy_cache .ipynb_checkpoints",
        SECRET: ".ssh .aws .azure .gnupg .kube .docker",
    }
)
_ANY_ENDING = tuple(_FILE_ENDINGS)
# A folder that holds one of these names is unwanted whole.
_FOLDER_MARKS = _each({_INSTALLED: "pyvenv.cfg conda-meta", _CACHE: "CACHEDIR.TAG"})
# A folder that holds one of these is a table whose log says which of its files count.
TABLE_LOGS = "_delta_log", ".hoodie"
TABLE_PART_ENDING = ".parquet"

# What tools write beside their data: its names, and the names of which one must stand beside it.
_SIDE_FILES = {
    # Hugging Face's datasets
    "dataset_dict.json dataset_infos.json": "*",
    "dataset_info.json": "*.arrow *.parquet",
    "state.json cache-*.arrow": "dataset_info.json",
    # mongodump. The top of a dump of all databases has only folders beside the prelude.
    "*.metadata.json *.metadata.json.gz": "*.bson *.bson.gz",
    "prelude.json prelude.json.gz": "*.bson *.bson.gz admin",
    # Spark, Dask and Delta Lake
    "_metadata _common_metadata": "*.parquet *=*",
    "_delta_log": "*",
}
# These spare most names the patterns.
_SIDE_FILE_ENDINGS = tuple(each.rpartition("*")[2] for own in _SIDE_FILES for each in own.split())


def is_hidden(name: str) -> bool:
    return name.startswith(".")


def unwanted_file(name: str) -> Omission | None:
    """Why a file of this name is skipped in any folder, if it is."""
    name = content_name(name)
    if name.endswith(_ANY_ENDING):
        return next(why for ending, why in _FILE_ENDINGS.items() if name.endswith(ending))
    if _SECRET_HINT.search(name) and _is_secret_or_copy(name):
        return SECRET
    return outputs.OURS if outputs.is_partial(name) else None


def unwanted_folder(name: str) -> Omission | None:
    """Why a folder of this name is skipped, if it is."""
    return outputs.OURS if outputs.is_partial(name) else _FOLDER_NAMES.get(name.lower())


def is_secret(name: str, is_folder: bool) -> bool:
    return (unwanted_folder(name) if is_folder else unwanted_file(name)) == SECRET


def marked_folder(names: Collection[str]) -> Omission | None:
    """Why a folder that holds these names is skipped, if it is."""
    return next((why for mark, why in _FOLDER_MARKS.items() if mark in names), None)


def side_files(names: Collection[str]) -> dict[str, Omission]:
    """Those of a folder's names that only go with the others, each with why it is skipped."""
    found: dict[str, Omission] = {}
    if candidates := [name for name in names if name.endswith(_SIDE_FILE_ENDINGS)]:
        for own, beside in _SIDE_FILES.items():
            if (matches := _matching(candidates, own)) and _matching(names, beside):
                found |= dict.fromkeys(matches, _SIDE_FILE)
    # To open a database would drop this process's locks on it, and it may be a meter's own ledger.
    for name in names:
        if name.endswith("-wal") and (database := name.removesuffix("-wal")) in names:
            found |= dict.fromkeys([database, name, f"{database}-shm"], _DATABASE_IN_USE)
    return found


def is_aimed_at(pattern: str, why: Omission) -> bool:
    """Whether an --include pattern is about the files that are unwanted for this reason.

    It is if it spells out what marks them: *.min.js does, and *.js doesn't. That shows when its
    stars are filled with words that make no name unwanted by themselves.
    """
    samples = (pattern.replace("*", filling) for filling in ("js", "js.js", "package", "json"))
    return any(unwanted_file(sample) == why for sample in samples)


def _is_secret_or_copy(name: str) -> bool:
    """Whether it names a file of secrets, or a copy of one such as "prod (1).env.old.txt"."""
    for _ in range(_MOST_COPY_MARKS + 1):
        original = re.sub(_COPY_MARK, "", name)
        if re.fullmatch(_SECRET_NAME, name) and not re.search(_EXAMPLE, original):
            return True
        if original == name:
            break
        name = original
    return False


def _matching(names: Collection[str], patterns: str) -> list[str]:
    """The names that match any of some shell patterns, which are parted by spaces."""
    return list(filter(_compiled(patterns).match, names))


@cache
def _compiled(patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns.split())))
