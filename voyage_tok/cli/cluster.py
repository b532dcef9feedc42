"""A Dask cluster as an executor."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from ..error import InvalidRequestError, VoyageError


@contextmanager
def dask_executor(address: str, timeout: float = 10) -> Iterator[Executor]:
    """Connect to the scheduler, and wait for its first worker."""
    try:
        from distributed import Client
    except ImportError:
        raise InvalidRequestError(
            "--scheduler needs the dask extra: pip install distributed"
        ) from None
    if address.startswith("http"):
        raise InvalidRequestError(f"{address} is a web page. Pass the scheduler's tcp:// address.")
    try:
        client = Client(address, timeout=timeout, set_as_default=False)
    except (OSError, ValueError) as error:
        raise VoyageError(
            f"The Dask scheduler at {address} can't be reached ({error}). "
            "Start one with `dask scheduler`, and pass the address that it prints."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=3 * timeout)
        except TimeoutError as error:
            raise VoyageError(
                f"The Dask scheduler has no workers. Start some with `dask worker {address}`."
            ) from error
        yield client.get_executor(pure=False)
