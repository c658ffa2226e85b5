"""`join_cluster` starts a local cluster, or connects to a scheduler."""

import asyncio
import ipaddress
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, suppress
from multiprocessing import resource_tracker
from typing import TYPE_CHECKING, Any

from labconsole.errors import LabError
from labconsole.experiment.plan.plan import Plan
from labconsole.libraries import require
from labconsole.privacy.masking import is_masked

if TYPE_CHECKING:
    from labconsole.experiment.cluster.client import Cluster

_CONNECT_SECONDS = 10
_WORKER_EXIT_SECONDS = 1.0
_INSISTING = "insecure:"  # before an address, it allows a connection without TLS
_ENCRYPTED = ("tls", "wss")


def join_cluster(plan: Plan) -> "Cluster":
    if is_masked(plan.cluster):
        raise LabError("The cluster's address was not stored. Give --cluster ADDRESS again.")
    require("distributed", "--cluster")
    import dask
    import distributed

    from labconsole.experiment.cluster.client import Cluster

    # A task carries its dataset, since workers share no disk. Dask would warn about its size.
    dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"})
    # Dask would sample its own stack 100 times a second, on the model's bill.
    dask.config.set({"distributed.worker.profile.enabled": False})
    for logger in ("distributed", "distributed.client"):
        logging.getLogger(logger).setLevel(logging.CRITICAL)
    with ExitStack() as stack:
        local = _start_local(plan, stack) if plan.cluster == "local" else None
        try:
            address = local.scheduler_address if local else _safe_address(str(plan.cluster))
            security = local.security if local else distributed.Security()
            asyncio.run(_check_reachable(address, security))
            client = distributed.Client(
                address, timeout=_CONNECT_SECONDS, set_as_default=False, security=security
            )
            stack.callback(client.close, 1)
            client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except (OSError, RuntimeError, TypeError, ValueError) as error:
            raise LabError(
                f"Cannot use the cluster {plan.cluster}: {' '.join(str(error).split())}. "
                "Check the address and any TLS settings, and that a scheduler and a worker run."
            ) from error
        cluster = Cluster(client, plan)
        cluster.resources = stack.pop_all()
    return cluster


def _safe_address(given: str) -> str:
    """Refuses plain text beyond loopback, unless the user insists. It looks no name up."""
    from distributed.comm import parse_address, parse_host_port

    if given.startswith(_INSISTING):
        return given.removeprefix(_INSISTING)
    scheme, place = parse_address(given)
    host, _ = parse_host_port(place, default_port=0)
    with suppress(ValueError):
        if scheme in _ENCRYPTED or host == "localhost" or ipaddress.ip_address(host).is_loopback:
            return given
    raise LabError(
        f"The cluster {given} has no TLS, so anyone on that network could read your data and run "
        f"code on this machine. Use tls://, or insist with --cluster {_INSISTING}{given}."
    )


async def _check_reachable(address: str, security: Any) -> None:
    """A client that fails to connect would hang the process later, as it is collected."""
    from distributed.comm import connect

    arguments = security.get_connection_args("client")
    await (await connect(address, timeout=_CONNECT_SECONDS, **arguments)).close()


def _start_local(plan: Plan, stack: ExitStack) -> Any:
    """Other users can reach loopback, so every port demands a key that only this process has."""
    import dask
    import distributed
    from dask.system import CPU_COUNT

    require("cryptography", "--cluster local")
    # TLS does not guard Dask's status pages, so it serves none.
    pages: dict[str, list[str]] = {
        f"distributed.{role}.http.routes": [] for role in ("scheduler", "worker")
    }
    # The console swaps stderr for an object with no descriptor, which breaks starting a process.
    with redirect_stderr(sys.__stderr__), _children_ignoring_ctrl_c(), dask.config.set(pages):
        local = distributed.LocalCluster(
            n_workers=plan.workers or max(CPU_COUNT // max(plan.threads), 1),
            threads_per_worker=1,
            memory_limit=None,
            host="127.0.0.1",
            security=distributed.Security.temporary(),
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
        )
    stack.callback(_stop_local, local)
    return local


@contextmanager
def _children_ignoring_ctrl_c() -> Iterator[None]:
    """Ctrl+C is for the client, which then stops its workers. They inherit this thread's mask."""
    resource_tracker.ensure_running()  # starting it would undo the mask
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _stop_local(local: Any) -> None:
    """The workers hold nothing of value, and one may be in a fit that cannot be cancelled."""
    pids = [nanny.pid for nanny in local.workers.values() if nanny.pid]

    def kill_workers() -> None:
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    # A short timeout on `close` would not do, because it can never finish once it is cut off.
    killer = threading.Timer(_WORKER_EXIT_SECONDS, kill_workers)
    killer.start()
    try:
        with suppress(TimeoutError):
            local.close(timeout=_CONNECT_SECONDS)
    finally:
        killer.cancel()
