"""The status of `run`, by which a scheduler tells a spent budget from a program's own fault."""

import sys

from voyage_tok.cli import main

# Like most programs, it dies of the 402.
PROGRAM = r"""
import os, socket
_, _, place, path = os.environ["VOYAGE_TOK_BASE_URL"].split("/", 3)
content = '{"model": "voyage-4", "input": "tea"}'
with socket.create_connection(place.split(":")) as server:
    head = f"POST /{path}/embeddings HTTP/1.1\r\nHost: {place}\r\nContent-Length: {len(content)}"
    server.sendall(f"{head}\r\n\r\n{content}".encode())
    assert b" 200 " in server.makefile("rb").readline()
"""


def test_a_spent_budget_wins_over_the_programs_own_status(voyage):
    options = "--upstream", voyage.url, "--budget", "0"
    assert main(["run", *options, "--", sys.executable, "-S", "-c", PROGRAM]) == 3
    assert voyage.seen == []
