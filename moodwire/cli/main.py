"""The `moodwire` command: sets the process up, and then loads the rest."""

import atexit
import gc
import os
import signal
import sys


def main() -> None:
    command = set(sys.argv[1:2])
    if command & {"label", "shifts", "watch", "demo", "worker", "serve", "report"}:
        # A micro-batch is too small to share out, and a library's idle threads spin on busy cores.
        os.environ.setdefault("OMP_NUM_THREADS", "1")
    if command & {"label", "shifts", "watch", "demo", "export", "report"}:
        atexit.register(gc.freeze)  # This spares Python a search for cycles at the exit.
        # A stop then unwinds as Ctrl-C does, which removes the temporary files.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    # The context windows and the caches hold many small objects and few cycles.
    gc.set_threshold(100_000)
    try:
        from moodwire.cli.app import run

        run()
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
