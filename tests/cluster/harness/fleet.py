"""Workers under a supervisor. Each starts in an empty folder, as on a new machine."""

import re
import sys
import urllib.error
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support import Background, environment, eventually, fetch


class Worker(Background):
    def __init__(self, folder, faults, *arguments, **settings):
        folder.mkdir()
        self.exposed, self.peak_mb = "", 0
        script = Path(__file__).with_name("rigged.py")
        command = [sys.executable, script, "worker", "--port", "0", *arguments]
        env = environment(**settings) | {"FAULTS": str(faults), "TMPDIR": str(folder)}
        self._launch(folder / "log", command, env, folder)

    def probe(self, path):
        """What the endpoint says, or nothing if the worker does not listen."""
        try:
            return fetch(self.address + path).strip() if "/metrics" in self.said else ""
        except urllib.error.HTTPError as error:
            return f"{error.code} {error.read().decode().strip()}"
        except OSError:
            return ""

    def look(self):
        """Keep what would go with the process."""
        self.exposed = self.probe("/metrics") or self.exposed
        self.peak_mb = max(self.peak_mb, memory_mb(self.process.pid, "VmHWM"))


def memory_mb(pid, field):
    with suppress(OSError, TypeError):  # it has ended, or this is not Linux
        return (
            int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) >> 10
        )
    return 0


class Fleet:
    def __init__(self, folder, **settings):
        self.settings, self._folder, self._faults = settings, folder, folder / "faults"
        self._faults.mkdir(parents=True)
        self.running, self.everyone, self.crashed = [], [], []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        while self.running:
            self.kill(self.running[0])

    def switch_on(self, fault):
        (self._faults / fault).touch()

    @contextmanager
    def having(self, fault):
        self.switch_on(fault)
        yield
        (self._faults / fault).unlink()

    def start(self, **settings):
        folder = self._folder / f"worker-{len(self.everyone)}"
        worker = Worker(folder, self._faults, "--brand", "Acme", **self.settings | settings)
        self.everyone.append(worker)
        self.running.append(worker)
        return worker

    def kill(self, worker):
        worker.look()
        self.running.remove(worker)
        worker.kill()

    def stop(self, worker):
        """Its exit status after SIGTERM."""
        worker.look()
        status = worker.stop()
        self.kill(worker)
        return status

    def until(self, check, seconds=300):
        """Wait for `check`, and meanwhile replace each worker that ends by itself."""

        def tended():
            for worker in [w for w in self.running if w.process.poll() is not None]:
                self.kill(worker)
                self.crashed.append(worker)
                self.start()
            return check()

        return eventually(tended, seconds)

    def until_all_say(self, readiness):
        self.until(lambda: all(worker.probe("/readyz") == readiness for worker in self.running))
