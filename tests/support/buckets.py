"""An S3 server and a Hub of datasets on loopback, which list the requests that they get."""

import hashlib
import json
import logging
import re
import threading
import time
from contextlib import contextmanager
from urllib.parse import parse_qs, unquote, urlsplit

# With these, no client looks for credentials or for a server anywhere else.
S3_VARIABLES = {
    "AWS_ACCESS_KEY_ID": "dummy",
    "AWS_SECRET_ACCESS_KEY": "dummy",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}


class S3Server:
    """moto behind a counter. `delay` slows each request, and `refuse` may give it a status."""

    def __init__(self, application):
        self._application = application
        self.url, self.seen, self.delay = "", [], 0
        self.refuse = lambda method, path: None

    @property
    def options(self):
        """For s3fs."""
        return {"key": "dummy", "secret": "dummy", "endpoint_url": self.url}

    def put(self, bucket, objects):
        """Store objects, under whatever keys, without a request."""
        from moto.core import DEFAULT_ACCOUNT_ID
        from moto.s3.models import s3_backends

        store = s3_backends[DEFAULT_ACCOUNT_ID]["aws"]
        if bucket not in store.buckets:
            store.create_bucket(bucket, "us-east-1")
        return [
            store.put_object(bucket, key, content.encode() if isinstance(content, str) else content)
            for key, content in objects.items()
        ]

    def __call__(self, environ, start_response):
        request = environ["REQUEST_METHOD"], environ["PATH_INFO"]
        self.seen.append(request)
        time.sleep(self.delay)
        if status := self.refuse(*request):
            start_response(f"{status} Refused", [("Content-Length", "0")])
            return []
        return self._application(environ, start_response)


@contextmanager
def s3_server():
    from moto.moto_server.werkzeug_app import create_backend_app
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    s3 = S3Server(create_backend_app("s3"))
    server = make_server("127.0.0.1", 0, s3, threaded=True)
    s3.url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield s3
    finally:
        server.shutdown()
        server.server_close()


def dataset_hub(commits):
    """An `answer` for `serve`: the dataset acme/tea, at each of these {path: bytes} in turn."""

    def answer(exchange):
        url = urlsplit(exchange.path)
        route = r"(?:/api)?/datasets/acme/tea(?:/(revision|tree|resolve)/(\w+)/?(.*))?"
        if not (found := re.fullmatch(route, url.path)):
            return exchange.reply(401, headers={"X-Error-Code": "RepoNotFound"})
        verb, revision, path = found[1], found[2] or "main", unquote(found[3] or "")
        number = len(commits) - 1 if revision == "main" else int(revision, 16)
        files = commits[number]
        if verb == "resolve":
            start, last = map(int, re.findall(r"\d+", exchange.headers["Range"]))
            return exchange.reply(206, files[path][start : last + 1])
        if verb != "tree":
            info = {"id": "acme/tea", "sha": f"{number:040x}"}
            return exchange.reply(200, json.dumps(info).encode())
        is_recursive = parse_qs(url.query)["recursive"][0].lower() == "true"
        if tree := _tree(files, path and f"{path}/", is_recursive):
            return exchange.reply(200, json.dumps(tree).encode())
        return exchange.reply(404, headers={"X-Error-Code": "EntryNotFound"})

    return answer


def _tree(files, prefix, is_recursive):
    items = {}
    for path, data in files.items():
        for slash in re.finditer("/", path):
            items[path[: slash.start()]] = {"type": "directory", "oid": "0"}
        items[path] = {"type": "file", "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
    return [
        item | {"path": path}
        for path, item in items.items()
        if path.startswith(prefix) and (is_recursive or "/" not in path.removeprefix(prefix))
    ]
