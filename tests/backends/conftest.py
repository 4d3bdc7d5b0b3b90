"""A process for each framework, since neither may enter pytest's own."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack

import pytest

from backends import probes


@pytest.fixture(scope="session")
def inside():
    """`inside(framework, probe, *arguments)` is `probe(framework, *arguments)`, run in that framework."""
    with ExitStack() as stack:
        spawn = multiprocessing.get_context("spawn")
        pools = {
            framework: stack.enter_context(ProcessPoolExecutor(1, spawn, probes.set_environment))
            for framework in ("torch", "keras")
        }
        yield lambda framework, probe, *args: pools[framework].submit(probe, framework, *args).result()


@pytest.fixture(params=["torch", "keras"])
def framework(request):
    return request.param
