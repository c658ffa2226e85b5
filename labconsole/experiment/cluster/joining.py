"""Starts a local cluster, or connects to a scheduler."""

import logging
import os
import sys
from contextlib import ExitStack, redirect_stderr, suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from labconsole.errors import LabError
from labconsole.experiment.plan import Plan

if TYPE_CHECKING:
    from labconsole.experiment.cluster.client import Cluster

_CONNECT_SECONDS = 10


def join_cluster(plan: Plan) -> "Cluster":
    if find_spec("distributed") is None:
        raise LabError(
            "--cluster needs Dask distributed, which is not installed. "
            "In labconsole's folder, run: pip install '.[cluster]'"
        )
    import dask
    import distributed

    from labconsole.experiment.cluster.client import Cluster

    # A task carries its dataset, since workers share no disk. Dask would warn about its size.
    dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"})
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    with ExitStack() as stack:
        address = _start_local(plan, stack) if plan.cluster == "local" else plan.cluster
        try:
            client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
            stack.callback(client.close, 1)
            client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except (OSError, RuntimeError, TypeError, ValueError) as error:
            raise LabError(
                f"Cannot use the cluster {plan.cluster}: {' '.join(str(error).split())}. "
                "Check the address, and that a scheduler and a worker are running."
            ) from error
        if plan.cluster == "local":
            client.run(os.setpgrp)  # Ctrl+C is for the client, which then stops its workers
        cluster = Cluster(client, plan)
        cluster.resources = stack.pop_all()
    return cluster


def _start_local(plan: Plan, stack: ExitStack) -> Any:
    import distributed
    from dask.system import CPU_COUNT

    # The console swaps stderr for an object with no descriptor, which breaks starting a process.
    with redirect_stderr(sys.__stderr__):
        local = distributed.LocalCluster(
            n_workers=plan.workers or max(CPU_COUNT // plan.threads, 1),
            threads_per_worker=1,
            memory_limit=None,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
        )
    stack.callback(_stop_local, local)
    return local


def _stop_local(local: Any) -> None:
    """The workers hold nothing of value, and one may be in a fit that cannot be cancelled."""
    with suppress(TimeoutError):
        local.close(timeout=1.5)
