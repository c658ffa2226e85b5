"""The helper process answers each probe with its timings, and then with None or a failure."""

import os
import signal

from labconsole.experiment.supervisor.child_processes import die_with
from labconsole.helper_process import Parent

if __name__ == "__main__":
    parent = Parent()
    die_with(os.getppid())  # A fit that went on would disturb the next measurement.
    probes = [parent.job]
    while parent.connected:
        for probe in probes:
            failure = None
            try:
                for timing in probe.timings():
                    parent.pipe.send(timing)
            except Exception as error:  # Its message may quote a cell.
                failure = f"raised {type(error).__name__} when it was timed"
            signal.alarm(0)
            parent.pipe.send(failure)
        probes = parent.pipe.wait_for_messages(1)
