import os
import subprocess
import sys

from biofuse.parallel import run_all

SCRIPT = """
import sys, time
from biofuse import parallel

def work(job):
    if job >= 7:  # as when a worker first loads a large library
        sys.ballast = getattr(sys, "ballast", None) or b"x" * 400_000_000
        time.sleep(1.1 * (job < 9))
    return job

parallel.FEWEST_FOR_PROCESSES = 0
print(list(parallel.run_all(work, range(60), "")) == list(range(60)))
"""


def test_a_small_job_starts_no_process():
    assert set(run_all(lambda job: os.getpid(), range(50), "")) == {os.getpid()}


def test_a_worker_that_is_replaced_stops_nothing_even_with_warnings_as_errors():
    command = [sys.executable, "-W", "error::UserWarning", "-c", SCRIPT]
    assert subprocess.check_output(command, text=True, timeout=120).strip() == "True"
