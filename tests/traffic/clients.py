"""One function for each HTTP library, which posts a body and gives the status and the JSON."""

import asyncio
import functools
import json

import aiohttp
import httpx
import httpx2
import requests

HEADERS = {"Authorization": "Bearer pa-test", "Content-Type": "application/json"}
# What the libraries raise for a request that fails.
FAILURES = (OSError, ValueError, httpx.HTTPError, httpx2.HTTPError, aiohttp.ClientError)


def _content(body):
    return body if isinstance(body, bytes) else json.dumps(body).encode()


def with_requests(url, body, proxy=None, headers=HEADERS):
    response = requests.post(
        url, _content(body), headers=headers, proxies=proxy and {"all": proxy}, timeout=20
    )
    return response.status_code, response.json()


def with_httpx(library, url, body, proxy=None, headers=HEADERS):
    with library.Client(proxy=proxy, verify=False, timeout=20) as http:
        response = http.post(url, content=_content(body), headers=headers)
    return response.status_code, response.json()


def with_async_httpx(library, url, body, proxy=None, headers=HEADERS):
    async def post():
        mounts = {"all://": library.AsyncHTTPTransport(proxy=proxy, verify=False)}
        async with library.AsyncClient(mounts=mounts, verify=False, timeout=20) as http:
            return await http.post(url, content=_content(body), headers=headers)

    response = asyncio.run(post())
    return response.status_code, response.json()


def with_aiohttp(url, body, proxy=None, headers=HEADERS):
    async def post():
        async with (
            aiohttp.ClientSession() as session,
            session.post(url, data=_content(body), headers=headers, proxy=proxy) as response,
        ):
            return response.status, await response.json()

    return asyncio.run(post())


CLIENTS = {
    "requests": with_requests,
    "aiohttp": with_aiohttp,
    "httpx": functools.partial(with_httpx, httpx),
    "httpx2": functools.partial(with_httpx, httpx2),
    "async httpx": functools.partial(with_async_httpx, httpx),
    "async httpx2": functools.partial(with_async_httpx, httpx2),
}
