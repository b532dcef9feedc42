import pytest

from ..support.fixtures import *  # noqa: F403
from .clients import CLIENTS


@pytest.fixture(params=CLIENTS)
def post(request):
    return CLIENTS[request.param]
