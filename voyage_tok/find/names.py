"""Tell by its name, and those beside it, a file or folder that no index wants."""

import re
from collections.abc import Collection

from .packing import without_packing
from .screen import HOW_TO_READ, OURS

BRING_BACK = "To count it, name it or spell it out in --include."
HIDDEN = "is hidden. Name it, or pass --hidden, to count it."
SECRET = f"has the name of a file of secrets. {HOW_TO_READ}"
MINIFIED = f"is minified. {BRING_BACK}"
INSTALLED = f"holds installed packages. {BRING_BACK}"
CACHE = f"is a tool's cache. {BRING_BACK}"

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
_HINT = re.compile(
    r"env|cred|secret|token|_accesskeys|kubeconfig|id_[rde]|netrc"
    r"|\.(?:pem|ppk|p12|pfx|jks|keystore|kdbx|tf|npmrc|pypirc|pgpass|htpasswd)"
)
_EXAMPLE = rf"\.(example|sample|template|schema)(\.{_SETTINGS})?\Z"
# What file managers, browsers, editors and people add to the name of a copy.
_COPY = r"""(?x)
    \Acopy\ of\ | (~ | \.(txt|save|tmp) | (?<!credentials)\.\d+)\Z
    | ( \ ?\((\d+|(\w+\ )?copy)\) | \ \d+ | [._-]\d{4}[\d_-]{0,15}
      | (\ -\ |[ ._-])(copy|old|bak|backup|orig) ) (?=\.|\Z)
"""
# By the ending of a name, in lower case.
_ENDINGS = {
    f"is a lock file. {BRING_BACK}": ".lock .lockb .lockfile package-lock.json pnpm-lock.yaml "
    "npm-shrinkwrap.json packages.lock.json conda-lock.yml pylock.toml .lock.hcl go.sum "
    "go.work.sum package.resolved",
    MINIFIED: ".min.js .min.mjs .min.cjs .min.css -min.js -min.css",
    f"is a source map. {BRING_BACK}": ".js.map .mjs.map .cjs.map .ts.map .css.map",
}
_REASONS = {ending: why for why, endings in _ENDINGS.items() for ending in endings.split()}
_ALL_ENDINGS = tuple(_REASONS)
_FOLDERS = {
    **dict.fromkeys(
        "node_modules bower_components jspm_packages site-packages __pypackages__".split(),
        INSTALLED,
    ),
    **dict.fromkeys("__pycache__ __macosx .mypy_cache .ipynb_checkpoints".split(), CACHE),
    **dict.fromkeys(".ssh .aws .azure .gnupg .kube .docker".split(), SECRET),
}
_PARTIAL = r"\.partial-\w{8}|\..*\.[0-9a-f]{12}\.partial(-journal)?"


def is_hidden(name: str) -> bool:
    return name.startswith(".")


def unwanted(name: str, is_folder: bool) -> str | None:
    name = name.lower()
    if ".partial" in name and re.fullmatch(_PARTIAL, name):
        return OURS
    if is_folder:
        return _FOLDERS.get(name)
    name = without_packing(name)
    if name.endswith(_ALL_ENDINGS):
        return next(why for ending, why in _REASONS.items() if name.endswith(ending))
    return SECRET if _HINT.search(name) and _is_secret(name) else None


def _is_secret(name: str) -> bool:
    """Or a copy of one, with up to four marks of that, as in "prod (1).env.old.txt"."""
    for _ in range(5):
        if re.fullmatch(_SECRET_NAME, name) and not re.search(_EXAMPLE, re.sub(_COPY, "", name)):
            return True
        if name == (name := re.sub(_COPY, "", name)):
            break
    return False


def is_aimed_at(pattern: str, reason: str) -> bool:
    """Whether the wildcards leave what marks such a file: *.min.js does, and *.js doesn't."""
    samples = (pattern.replace("*", filling) for filling in ("js", "js.js", "package", "json"))
    return any(unwanted(sample, False) == reason for sample in samples)


def unwanted_folder(names: Collection[str]) -> str | None:
    """By the names in it."""
    if "pyvenv.cfg" in names or "conda-meta" in names:
        return INSTALLED
    return CACHE if "CACHEDIR.TAG" in names else None


def side_files(names: Collection[str]) -> dict[str, str]:
    """Those of a folder's names that only go with the others."""
    found = {}
    describes = f"describes a saved dataset, and holds none of its records. {BRING_BACK}"
    if "dataset_dict.json" in names:
        found["dataset_dict.json"] = describes
    if "dataset_info.json" in names and any(name.endswith(".arrow") for name in names):
        found |= dict.fromkeys(("dataset_info.json", "state.json"), describes)
        caches = (name for name in names if name.startswith("cache-") and name.endswith(".arrow"))
        found |= dict.fromkeys(caches, CACHE)
    if any(name.endswith((".bson", ".bson.gz")) for name in names):
        for name in names:
            plain = without_packing(name)
            if plain.endswith(".metadata.json") or plain == "prelude.json":
                found[name] = describes
    # To open one would drop this process's locks on it, and it may be a meter's own ledger.
    for name in names:
        if name.endswith("-wal") and name[:-4] in names:
            database = (name[:-4] + ending for ending in ("", "-wal", "-shm"))
            found |= dict.fromkeys(database, "belongs to a SQLite database that is in use.")
    return found
