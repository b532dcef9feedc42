"""Tell whether bytes hold a private key, or a text holds a token for a well-known service."""

import re

# From a private key's marker to the second line of its body, past any headers.
KEY_BYTES = 1_000

# One pass, twice as fast as a search for each.
_EITHER_MARKER = re.compile(rb"P(?:RIVATE KEY|rivate-Lines:)")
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

# Each service's prefix, and the random part that follows it.
_TOKEN_FORMS = {
    "Voyage and MongoDB Atlas": (r"(?:pa|al)-", r"[\w-]{43}"),
    "OpenAI and Anthropic": (r"sk-(?:proj|svcacct|admin|ant-[a-z]+\d\d)-", r"[\w-]{40,200}"),
    "OpenAI, before projects": (r"sk-", r"[^\W_]{48}"),
    # The id in a signed URL is meant to be seen.
    "AWS": (r"(?<!Credential=)(?<!AccessKeyId=)A[KS]IA", r"[A-Z2-7]{16}"),
    "Google": (r"AIza", r"[\w-]{35}"),
    "GitHub and npm": (r"(?:gh[pousr]|npm)_", r"[^\W_]{36}"),
    "GitHub, fine-grained": (r"github_pat_", r"\w{82}"),
    "GitLab": (r"glpat-", r"[\w-]{20,200}"),
    "Hugging Face": (r"hf_", r"[^\W_]{34}"),
    "Groq": (r"gsk_", r"[^\W_]{52}"),
    "PyPI": (r"pypi-AgE", r"[\w-]{50,400}"),
    "Slack": (r"xox[abpr]-\d{8,}-", r"[\w-]{24,200}"),
    "Stripe": (r"[rs]k_live_", r"[^\W_]{24,200}"),
}
_ANY_TOKEN = "|".join(f"{prefix}({secret})" for prefix, secret in _TOKEN_FORMS.values())
# A token stands apart from the words around it, if only by an escaped line break.
_TOKEN = rf"(?a)(?:(?<![\w/+-])|(?<=\\[nt]))(?:{_ANY_TOKEN})(?![\w-])"
# Every token has one of these. Each starts with a fixed character, which re finds very quickly.
_TOKEN_HINTS = (
    re.compile(r"-(?<=[abiklprt]-)[\w-]{20}", re.A),
    re.compile(r"_(?<=[efkmoprstu]_)[^\W_]{20}", re.A),
    re.compile(r"A(?:[KS]IA|Iza)"),
)
_BEFORE_HINT, _AFTER_HINT = 10, 500
# What people write in place of a real one.
_PLACEHOLDER = r"(?i)example|your|(.)\1{4}|12345|abcde"


def has_key_marker(data: bytes) -> bool:
    """A quick test that is true for every private key, and for mere mentions of one."""
    return _EITHER_MARKER.search(data) is not None


def is_key_file(head: bytes) -> bool:
    """Whether a file starts as a file of one private key does, however short its body."""
    return has_key_marker(head) and re.match(_KEY_FILE, head) is not None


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
    if not any("PRIVATE KEY" in text or "PuTTY" in text for text in texts if "Y" in text):
        return False
    return holds_private_key("\n".join(texts).encode(errors="ignore"))


def token_prefix(text: str) -> str | None:
    """The prefix of the first API token in a text, such as "ghp_". None if it has none."""
    for hints in _TOKEN_HINTS:
        for hint in hints.finditer(text):
            start, end = max(hint.start() - _BEFORE_HINT, 0), hint.start() + _AFTER_HINT
            token = re.compile(_TOKEN).search(text, start, end)
            if token and _looks_random(secret := token[token.lastindex or 0]):
                return token[0].removesuffix(secret)
    return None


def _looks_random(secret: str) -> bool:
    """Whether it is no placeholder, and no long name in words, which has few capitals."""
    capitals = sum(map(str.isupper, secret))
    return capitals > len(secret) // 8 and not re.search(_PLACEHOLDER, secret)
