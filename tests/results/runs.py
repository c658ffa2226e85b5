"""Makes runs with chosen figures, without a session file."""

import uuid

from labconsole.results.run import Run


def run(variant, dataset="d", **columns):
    return Run.of(
        {
            "uid": uuid.uuid4().hex,
            "kind": "stream",
            "status": "done",
            "model": variant.partition(" ")[0],
            "variant": variant,
            "dataset": dataset,
            "seed": 0,
            "energy_source": "rapl",
            **columns,
        }
    )
