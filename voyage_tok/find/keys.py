"""Tell whether bytes hold a private key, or a text holds a token for a well-known service."""

import re
from functools import cache

# From a private key's marker to the second line of its body, past any headers.
KEY_BYTES = 1_000

# One pass, twice as fast as a search for each.
_EITHER_MARKER = re.compile(rb"P(?:RIVATE KEY|rivate-Lines:)")
_MARKER_IN_TEXT = re.compile("Y(?:(?<=PRIVATE KEY)|(?<=PuTTY))")
# re compiles these when a file first has a marker.
_KEY_FILE = (
    rb"(?s)\s*(-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----\s*\n|PuTTY-User-Key-File-\d:"
    rb'|\{(?=.*"type":\s*"service_account").*"private_key":\s*"-----BEGIN)'
)
_MARKER = rb"PRIVATE KEY(?: BLOCK)? ?----|Private-Lines: \d+"
# As they are written in JSON, code and HTML.
_LINE_BREAK = rb"\\+[nr]|&#\w+;|<br ?/?>"
_NOT_BODY = rb"\b(Proc-Type|DEK-Info|Version|Comment|Charset): .*|\bb[\"']|\\(?=/)"
# Between lines come quotes, plus signs and indents, but not the dots of a shortened example.
_GAP = rb"(?:(?!\.\.|\xe2\x80\xa6)[^A-Za-z0-9]){1,200}?"
# One long line of base64; or a full line, and then another or the key's end.
_BODY = rb"""(?x) %(gap)s (?! [xX]{20} | [+/=] )
    ( %(base64)s{100} | %(base64)s{40,}+ %(gap)s ( %(base64)s{16} | -END\  | Private-MAC ) )
""" % {b"gap": _GAP, b"base64": rb"[A-Za-z0-9+/=]"}

# The prefixes of API tokens, and the random part that follows each.
_TOKEN_FORMS = {
    "pa- al-": r"[\w-]{43}",  # Voyage, and MongoDB Atlas for Voyage's models
    "sk-proj- sk-svcacct- sk-admin- sk-ant-": r"[\w-]{40,200}",  # OpenAI, Anthropic
    "sk-": r"[^\W_]{48}",  # OpenAI, before it had projects
    "AKIA ASIA": r"[A-Z2-7]{16}",  # AWS
    "AIza": r"[\w-]{35}",  # Google
    "ghp_ gho_ ghu_ ghs_ ghr_ npm_": r"[^\W_]{36}",  # GitHub, npm
    "github_pat_": r"\w{82}",
    "glpat-": r"[\w-]{20,200}",  # GitLab
    "hf_": r"[^\W_]{34}",  # Hugging Face
    "gsk_": r"[^\W_]{52}",  # Groq
    "pypi-AgE": r"[\w-]{50,400}",
    "xoxa- xoxb- xoxp- xoxr-": r"\d{8}[\w-]{24,200}",  # Slack
    "sk_live_ rk_live_": r"[^\W_]{24,200}",  # Stripe
}
_TOKEN_PREFIXES = {prefix: form for each, form in _TOKEN_FORMS.items() for prefix in each.split()}
# What a token follows if it is only the end of a word or a path, or is the id in a signed URL,
# which is meant to be seen. An escaped line break is no word.
_NOT_A_TOKEN_AFTER = r"(?a)(((?<!\\)[nt]|[^\W_nt])[+_-]?|/|Credential=|AccessKeyId=)\Z"
# What people write in place of a real one.
_PLACEHOLDER = r"(?i)example|your|(.)\1{4}|12345|abcde"


def has_key_marker(data: bytes) -> bool:
    """A quick test that is true for every private key, and for mere mentions of one."""
    return _EITHER_MARKER.search(data) is not None


def is_key_file(head: bytes) -> bool:
    """Whether a file starts as a file of one private key does, however short its body."""
    return re.match(_KEY_FILE, head) is not None


def holds_private_key(data: bytes) -> bool:
    """Whether a marker is followed by a key's body, and so is more than a mention."""
    if not has_key_marker(data):
        return False
    for marker in re.finditer(_MARKER, data):
        after = re.sub(_LINE_BREAK, b"\n", data[marker.end() : marker.end() + KEY_BYTES])
        if re.match(_BODY, re.sub(_NOT_BODY, b"", after)):
            return True
    return False


def texts_hold_private_key(texts: list[str]) -> bool:
    """The same for a file's texts, in which a key may have a row for each of its lines."""
    # One letter is sought far faster than a word.
    if not any(_MARKER_IN_TEXT.search(text) for text in texts if "Y" in text):
        return False
    return holds_private_key("\n".join(texts).encode(errors="ignore"))


def token_prefix(text: str) -> str | None:
    """The prefix of an API token in a text, such as "ghp_". None if it has none."""
    for search, prefixes in _token_searches():
        for token in search.finditer(text):
            number = token.lastindex or 0
            prefix = prefixes[number - 1]
            start = token.start(number) - len(prefix)
            before = text[max(start - 20, 0) : start]
            if _looks_random(token[number]) and not re.search(_NOT_A_TOKEN_AFTER, before):
                return prefix
    return None


@cache
def _token_searches() -> list[tuple[re.Pattern[str], list[str]]]:
    """Expressions that together find every token, each with the prefixes of its groups.

    re finds one fixed character ten times as fast as a choice of words. So each expression starts
    at a character that many prefixes have, and looks back for what comes before it.
    """
    searches, left = [], dict(_TOKEN_PREFIXES)
    for anchor in "-_A":
        prefixes = [prefix for prefix in left if anchor in prefix]
        choices, letters_before = [], ""
        for prefix in prefixes:
            before, _, after = prefix.partition(anchor)
            choices.append(f"(?<={before}{anchor}){after}({left.pop(prefix)})")
            letters_before += before[-1:]
        # These two quick tests spare rules of dashes and names in code the trial of every choice.
        follows_one = f"(?<=[{letters_before}].)" if letters_before else ""
        search = rf"{anchor}{follows_one}(?=[\w-]{{19}})(?:{'|'.join(choices)})(?![\w-])"
        searches.append((re.compile(search, re.ASCII), prefixes))
    return searches


def _looks_random(secret: str) -> bool:
    """Whether it is no placeholder, and no long name in words, which has few capitals or digits."""
    capitals, digits = sum(map(str.isupper, secret)), sum(map(str.isdigit, secret))
    is_mixed = capitals > 0 and capitals + digits >= len(secret) / 5
    return is_mixed and not re.search(_PLACEHOLDER, secret)
