"""Starts Python programs by forking an interpreter that has already done their imports.

A fork is a process of its own, with its own streams, signals, metrics and exit, so a command
behaves in it as it does for a user. It only skips the imports, which are most of a short run.
"""

import functools
import gc
import importlib
import itertools
import json
import os
import re
import runpy
import select
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

# None of these may start a thread, which a fork would lack. ONNX Runtime's import starts one.
_PRELOADED = [
    "moodwire.cli.app",
    "aiohttp.web",
    "elasticsearch",
    "faust.transport.drivers.aiokafka",
    "faust.app",
    "faust.worker",
    "jinja2",
    "kafka",
    "numpy",
    "opensearchpy",
]
_READ_AT_START = re.compile("PYTHON|LD_|LANG|LC_|TZ|TERM|COLUMNS|LINES|.*COLOR")
# Forks inherit their server's hash seed. With two servers in turn, a command and the next one
# have different seeds, and so a test still notices a result that depends on the order of a set.
_turns = itertools.cycle(range(2))
# The tests turn forks on by giving the servers an environment. The benchmarks share their helpers,
# but measure real start-ups.
servers_environment = None


def start(command, stdin, stdout, stderr, env, cwd=None):
    """Starts a command on these open files. The result is a `Popen`, or behaves like one.

    Only a module or a script of this Python is forked, and only if the test has left alone the
    variables that the server read as it started.
    """
    program, *arguments = map(str, command)
    is_python = program == sys.executable and (arguments[0] == "-m" or arguments[0][0] != "-")
    can_fork = servers_environment and _read_at_start(env) == _read_at_start(servers_environment)
    if can_fork and is_python:
        return Fork(command, [stdin, stdout, stderr], env, cwd or Path.cwd())
    return subprocess.Popen(command, stdin=stdin, stdout=stdout, stderr=stderr, env=env, cwd=cwd)


def _read_at_start(env):
    return {name: value for name, value in env.items() if _READ_AT_START.match(name)}


class Fork:
    """The part of `Popen` that the tests use."""

    def __init__(self, command, streams, env, cwd):
        self.args, self.returncode = command, None
        request = json.dumps([list(map(str, command[1:])), env, str(cwd)]).encode()
        self._reports, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            files = [file.fileno() for file in (theirs, *streams)]
            socket.send_fds(_server(next(_turns)), [request], files)
        self.pid = int(self._reports.recv(32))

    def poll(self, wait_s=0):
        if self.returncode is None and select.select([self._reports], [], [], wait_s)[0]:
            with self._reports:
                self.returncode = int(self._reports.recv(32))
        return self.returncode

    def wait(self, timeout=None):
        if self.poll(timeout) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


@functools.cache
def _server(_turn):
    """Returns the socket on which a new server takes requests. It ends when that is closed."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        command = [sys.executable, "-P", __file__]
        subprocess.Popen(command, stdin=theirs, stdout=subprocess.DEVNULL, env=servers_environment)
    return ours


def _serve():
    """Returns only in a fork, with the arguments that it is to run."""
    gc.disable()
    for name in _PRELOADED:
        importlib.import_module(name)
    assert len([*Path("/proc/self/task").iterdir()]) == 1, "an import has started a thread"
    gc.freeze()  # A collection would touch every object, and so copy the shared memory.
    gc.enable()
    signal.signal(signal.SIGCHLD, _reap)
    requests = socket.socket(fileno=os.dup(0))
    while True:
        request, files, _, _ = socket.recv_fds(requests, 2**20, 4)
        if not request:
            sys.exit()
        if not os.fork():
            requests.close()
            _fork_and_report(*files)
            arguments, env, cwd = json.loads(request)
            os.environ.clear()
            os.environ.update(env)
            tempfile.tempdir = None  # so that TMPDIR is read again
            os.chdir(cwd)
            return arguments
        for file in files:
            os.close(file)


def _reap(*_):
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _fork_and_report(reports, *streams):
    """Returns in a further fork. Its parent stays, to report its id and then its exit status."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    pid = os.fork()
    for number, stream in enumerate(streams):
        if not pid:
            os.dup2(stream, number)
        os.close(stream)
    if pid:
        try:
            os.write(reports, b"%d" % pid)
            os.write(reports, b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        finally:
            os._exit(0)
    os.close(reports)
    for number, name in enumerate(["stdin", "stdout", "stderr"]):
        _reopen(number, name)


def _reopen(number, name):
    """The old stream has noted whether its file could seek, which may no longer be so."""
    old = getattr(sys, name)
    options = {"encoding": old.encoding, "errors": old.errors, "closefd": False}
    new = os.fdopen(number, old.mode, 1 if name == "stderr" else -1, **options)
    setattr(sys, name, new)
    setattr(sys, f"__{name}__", new)


if __name__ == "__main__":
    sys.argv = _serve()
    if sys.argv[0] == "-m":
        del sys.argv[0]
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(sys.argv[0], run_name="__main__")
