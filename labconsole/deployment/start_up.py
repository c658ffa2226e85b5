"""`--serve` times this process, which does what a job must do before it sees a row."""

from importlib import import_module

from labconsole.helper_process import Parent
from labconsole.learners.runtime import warm_up

_IMPORTED_BY_A_JOB = ("cli.main", "cli.update", "deployment.api", "deployment.updating")

if __name__ == "__main__":
    model, context, changed = Parent().job
    for module in _IMPORTED_BY_A_JOB:
        import_module(f"labconsole.{module}")
    warm_up(model, context, changed)
