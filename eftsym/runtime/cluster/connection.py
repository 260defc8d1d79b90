"""From what the user gave as `--scheduler` to a Dask client."""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TypeAlias

from eftsym.core.errors import InputError, UndecidedError
from eftsym.core.naming import arg, named

if TYPE_CHECKING:
    from distributed import Client

Scheduler: TypeAlias = "str | Client | None"

LOCAL = "local"
_CONNECT_SECONDS, _RECONNECT_SECONDS = 4, 15
_LOOPBACK = "127.0.0.1"


def require_extra(module: str, purpose: str) -> None:
    if find_spec(module) is None:
        raise InputError("missing-extra", f"{named(purpose)} needs the package {module}: pip install 'eftsym[dask]'")


@contextmanager
def connected(scheduler: object, local_workers: int) -> Iterator[Any]:
    """What is opened here is closed here. A user's own client is left as it was."""
    distributed = import_module("distributed")
    if isinstance(scheduler, distributed.Client):
        if scheduler.asynchronous or scheduler.status != "running":
            raise InputError("scheduler", "the Dask client must be running, and not asynchronous")
        yield scheduler
        return
    if not isinstance(scheduler, str) or not scheduler.strip():
        raise InputError(
            "usage", f"{arg.scheduler} takes an address, local or a Dask Client; got {str(scheduler)[:40]!r}"
        )
    with ExitStack() as stack:
        # Dask logs tracebacks for faults that it mends itself, or that become errors of ours.
        stack.enter_context(distributed.utils.silence_logging_cmgr(logging.CRITICAL))
        if scheduler == LOCAL:
            scheduler = stack.enter_context(_local_cluster(local_workers)).scheduler_address
        else:
            _check_answers(scheduler := scheduler.strip())
        yield stack.enter_context(distributed.Client(scheduler, timeout=_RECONNECT_SECONDS, set_as_default=False))


def _local_cluster(workers: int) -> Any:
    try:
        return import_module("distributed").LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host=_LOOPBACK,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": f"{_LOOPBACK}:0"},  # Its health pages cannot be turned off.
            memory_limit=0,  # An equal share of the memory would refuse jobs that fit the machine.
            silence_logs=logging.CRITICAL,
        )
    except (OSError, RuntimeError) as error:
        cure = 'a script must make its calls under `if __name__ == "__main__":`'
        raise UndecidedError("cluster", f"the local cluster did not start ({error}); {cure}") from None


def _check_answers(address: str) -> None:
    """A client would wait for ever at a port that accepts it and says nothing."""
    distributed = import_module("distributed")

    import asyncio  # Slow to load, and every command imports this module.

    async def kind() -> object:
        security = distributed.Security().get_connection_args("client")
        async with asyncio.timeout(_CONNECT_SECONDS), distributed.rpc(address, connection_args=security) as peer:
            return (await peer.identity())["type"]

    try:
        distributed.comm.get_address_host_port(address)
    except (ValueError, TypeError) as error:
        form = "local, or an address such as tcp://HOST:8786"
        raise InputError("scheduler", f"{arg.scheduler} takes {form}; got {address[:80]!r} ({error})") from None
    with ThreadPoolExecutor(1) as pool, suppress(Exception):  # A notebook's thread has an event loop already.
        if pool.submit(asyncio.run, kind()).result() == "Scheduler":
            return
    message = f"no Dask scheduler answered at {address[:80]} within {_CONNECT_SECONDS} s"
    raise InputError("scheduler", f"{message}; start one with `dask scheduler`, or use {named('--scheduler', 'local')}")
