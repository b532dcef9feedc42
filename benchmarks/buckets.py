"""Small objects on an S3 server on loopback that takes 50 ms a request, against plain s3fs."""

import os
import tempfile
from pathlib import Path

from tests.support.buckets import S3_VARIABLES, s3_server
from tests.support.samples import prose

from .harness import NEW, against, in_new_process, same, timed, under

OBJECTS, FOLDERS, DELAY = 150, 10, 0.05
MODEL, URL = "voyage-4", "s3://bench/docs"


def _ready(options):
    """A client and a file system that have loaded what they need, so that only work is timed."""
    import fsspec

    import voyage_tok

    fsspec.config.conf["s3"] = options
    vo, s3 = voyage_tok.Client(), fsspec.filesystem("s3")
    s3.connect()
    vo.scan(__file__, MODEL)
    return vo, s3


def plain(options):
    vo, s3 = _ready(options)

    def count():
        sizes = {key: info["size"] for key, info in s3.find(URL, detail=True).items()}
        objects = s3.cat_ranges([*sizes], [0] * len(sizes), [*sizes.values()])
        return vo.count_tokens([data.decode() for data in objects], MODEL)

    return timed(count)


def scan(options, scan_options):
    vo, _ = _ready(options)
    return timed(lambda: vo.scan(URL, MODEL, **scan_options).total.usage["total_tokens"])


def rows():
    os.environ.update(S3_VARIABLES)
    with s3_server() as s3, tempfile.TemporaryDirectory() as work:
        s3.put("bench", {f"docs/{n % FOLDERS}/{n}.md": prose(300, n) for n in range(OBJECTS)})
        s3.delay = DELAY

        def measure(function, *arguments):
            """Its seconds, its tokens and its requests."""
            s3.seen.clear()
            return *in_new_process(NEW, function, s3.options, *arguments), len(s3.seen)

        rounds = [(measure(scan, {}), measure(plain)) for _ in range(3)]
        ours, theirs = map(min, zip(*rounds, strict=True))
        same(ours[1], theirs[1])
        yield against(f"A scan of {OBJECTS} small objects, against s3fs", ours, theirs, 0.9)
        detail = f"{ours[2]} against {theirs[2]}"
        yield under("Requests for each object", ours[2] / OBJECTS, 1.1, "requests", detail)

        manifest = str(Path(work, "manifest"))
        measure(scan, {"save": manifest})
        _, _, requests = measure(scan, {"since": manifest})
        yield under("A second scan, with nothing changed", requests, 4, "requests")
