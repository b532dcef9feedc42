"""What a native library may do to its process."""

import ctypes
import os
import re
import sys
import time
from pathlib import Path

from voyage_tok.error import InvalidRequestError
from voyage_tok.find.omission import SkipError


def crash(*_):
    ctypes.string_at(0)


def panic():
    raise type("PanicException", (BaseException,), {})("index out of bounds")


def hoard():
    return len(bytearray(3 << 30))


def spin(marker=None):
    """In native code that holds Python's lock."""
    if marker:
        Path(f"{marker}.new").write_text(str(os.getpid()))
        os.rename(f"{marker}.new", marker)
    re.match("(a+)+$", "a" * 99 + "b")


def wait(seconds):
    time.sleep(seconds)
    return os.getpid()


def chatter():
    os.write(1, b"out")
    os.write(2, b"err")
    return sorted(sys.modules)


def refuse(skip):
    raise (SkipError if skip else InvalidRequestError)("is not wanted.")


def crash_on_boom(messages, encoding):
    from voyage_tok.extract.documents import mail

    return [crash() if b"Boom" in each else mail.parse(each, encoding) for each in messages]
