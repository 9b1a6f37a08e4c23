"""`make servers` and `make servers-stop`: the test servers, in the background."""

import os
import shutil
import signal
import subprocess
import sys

from tests.servers import HOME, CannotBeHadError, start_kafka, start_search

ENV, PIDS, RUN = HOME / "env", HOME / "pids", HOME / "run"


def running():
    """The recorded processes that are still ours. After a reboot, their ids may be others'."""
    pids = PIDS.read_text().split() if PIDS.exists() else []

    def command(pid):
        return subprocess.run(["ps", "-ww", "-o", "args=", "-p", pid], capture_output=True).stdout

    return [int(pid) for pid in pids if os.fsencode(RUN) in command(pid)]


def stop():
    for pid in running():
        os.kill(pid, signal.SIGKILL)
    shutil.rmtree(RUN, ignore_errors=True)
    ENV.unlink(missing_ok=True)
    PIDS.unlink(missing_ok=True)


def start():
    if len(running()) < 2 or not ENV.exists():
        stop()
        kafka = start_kafka(RUN / "kafka")
        PIDS.write_text(f"{kafka.process.pid}")
        search = start_search(RUN / "search")
        PIDS.write_text(f"{kafka.process.pid} {search.process.pid}")
        ENV.write_text(
            f"MOODWIRE_KAFKA_BROKERS={kafka.address}\nMOODWIRE_ELASTICSEARCH_URL={search.address}\n"
        )
    print(f"{ENV.read_text()}To use them: set -a; . .servers/env; set +a")


try:
    {"start": start, "stop": stop}[sys.argv[1]]()
except CannotBeHadError as error:
    stop()
    sys.exit(str(error))
