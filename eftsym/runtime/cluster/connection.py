"""From what the user gave as `--scheduler` to a Dask client."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TypeAlias

from eftsym.core.errors import InputError, UndecidedError

if TYPE_CHECKING:
    from distributed import Client

Scheduler: TypeAlias = "str | Client | None"

LOCAL = "local"
_CONNECT_SECONDS = 4
_LOOPBACK = "127.0.0.1"


def require_extra(module: str, purpose: str) -> None:
    if find_spec(module) is None:
        raise InputError("missing-extra", f"{purpose} needs the package {module}: pip install 'eftsym[dask]'")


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
        raise InputError("usage", f"--scheduler takes an address, local or a Dask Client; got {str(scheduler)[:40]!r}")
    with ExitStack() as stack:
        stack.enter_context(_silenced())
        if scheduler == LOCAL:
            scheduler = stack.enter_context(_local_cluster(local_workers)).scheduler_address
        yield stack.enter_context(_client(scheduler.strip()))


@contextmanager
def _silenced() -> Iterator[None]:
    """Dask logs tracebacks for faults that it mends itself, or that become errors of ours."""
    logger = logging.getLogger("distributed")
    level = logger.level
    logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        logger.setLevel(level)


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


def _client(address: str) -> Any:
    distributed = import_module("distributed")
    try:
        return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (ValueError, TypeError, OverflowError) as error:
        form = "local, or an address such as tcp://HOST:8786"
        raise InputError("scheduler", f"--scheduler takes {form}; got {address[:80]!r} ({error})") from None
    except (OSError, RuntimeError):
        message = f"no Dask scheduler answered at {address[:80]} within {_CONNECT_SECONDS} s"
        raise InputError("scheduler", f"{message}; start one with `dask scheduler`, or use --scheduler local") from None
