"""A Dask cluster as a plain `concurrent.futures.Executor`."""

import pickle
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future
from contextlib import contextmanager
from functools import partial
from typing import Any

from errorladder._core.errors import InputError, require

CONNECT_SECONDS = 3
WORKER_SECONDS = 30


@contextmanager
def cluster(address: Any) -> Iterator[Executor]:
    """An `executor=` that runs on a Dask cluster: `with el.cluster("tcp://host:8786") as pool:`.

    `address` is the scheduler's, or a Dask cluster object such as `LocalCluster`. Workers need the
    same versions of errorladder and of your model's code. A worker that dies costs only the jobs
    that it was running. Dask runs whatever it is sent, so connect only to a cluster that you trust.
    """
    dask = require("distributed", extra="cluster", feature="A cluster")
    with _connected(dask, address) as client:
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError as error:
            raise InputError(
                f"No worker joined the scheduler at {client.scheduler.address} in {WORKER_SECONDS} "
                f"seconds. Start one with: dask worker {client.scheduler.address}"
            ) from error
        try:
            yield _Cluster(client)
        except (dask.KilledWorker, dask.comm.CommClosedError, CancelledError) as error:
            raise InputError(
                f"The cluster lost a job ({type(error).__name__}). Check that its scheduler is up, "
                "and that its workers have the memory that they need."
            ) from error


def _connected(dask: Any, address: Any) -> Any:
    if not address:  # Dask would start a cluster of its own.
        raise InputError("A cluster needs its scheduler's address, such as tcp://10.0.0.1:8786.")
    try:
        return dask.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {str(address)[:200]!r}. Check that `dask scheduler` "
            "is running, and give the address that it prints, such as tcp://10.0.0.1:8786."
        ) from error


class _Cluster(Executor):
    """Sends a function once, however many jobs in a row call it, since it may hold a table."""

    def __init__(self, client: Any) -> None:
        self._client, self._pool = client, client.get_executor(pure=False)
        self._last: tuple[Callable[..., Any], Any] | None = None

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        import cloudpickle

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            if (last := self._last) is None or last[0] is not fn:
                # As a task, and not scattered, it can be made again when its worker dies.
                sent = self._client.submit(pickle.loads, cloudpickle.dumps(fn), pure=False)
                last = self._last = fn, sent
            # Bound arguments are safe from Dask, which reads lists and tuples as task graphs.
            return self._pool.submit(partial(_call, args, kwargs), last[1])


def _call(args: tuple[Any, ...], kwargs: dict[str, Any], function: Callable[..., Any]) -> Any:
    return function(*args, **kwargs)
