"""Real Kafka and a real OpenSearch, fetched from Maven and run on loopback."""

import base64
import contextlib
import fcntl
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import urllib.request
import uuid
from pathlib import Path

from tests.servers.programs import CannotBeHadError, program

HOME = Path(__file__).parents[2] / ".servers"
KAFKA = ["org.apache.kafka:kafka_2.13:4.4.0", "org.slf4j:slf4j-simple:1.7.36"]
# The last line of OpenSearch that runs on Java 17. It leaves the last three to its distribution.
OPENSEARCH = [
    "org.opensearch:opensearch:2.19.6",
    "org.opensearch.plugin:transport-netty4-client:2.19.6",
    "org.apache.logging.log4j:log4j-core:2.25.4",
    "org.locationtech.jts:jts-core:1.15.0",
    "org.locationtech.spatial4j:spatial4j:0.7",
]
# These servers live for minutes, so the quick compiler alone leaves more of the CPU to the tests.
_QUICK = ["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]


class Server(contextlib.AbstractContextManager):
    def __init__(self, address, *how):
        self.address, self._how, self.process = address, how, start(*how)

    def __exit__(self, *_):
        stop(self.process)

    @contextlib.contextmanager
    def killed(self):
        """It comes back at the same address, with what it had on disk."""
        stop(self.process)
        try:
            yield
        finally:
            self.process = start(*self._how)


@contextlib.contextmanager
def shared(start_server, folder):
    """Yields the address of a server that several processes use.

    The first of them starts it, and the last to leave stops it. Each holds a shared lock for as
    long as it is a user, so one that has crashed is not waited for.
    """
    folder.mkdir(exist_ok=True)
    record, turn = folder / "running", folder / "turn"
    with (folder / "users").open("w") as users:
        with _locked(turn):
            if not record.exists():
                data = tempfile.mkdtemp(prefix="moodwire-", dir=_in_memory() or folder)
                server = start_server(Path(data))
                record.write_text(f"{server.address}\n{server.process.pid}\n{data}")
            fcntl.flock(users, fcntl.LOCK_SH)
        address, pid, data = record.read_text().splitlines()
        try:
            yield address
        finally:
            with _locked(turn), contextlib.suppress(BlockingIOError):
                fcntl.flock(users, fcntl.LOCK_UN)
                fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
                fcntl.flock(users, fcntl.LOCK_UN)
                record.unlink()
                os.kill(int(pid), signal.SIGKILL)
                shutil.rmtree(data, ignore_errors=True)


def _in_memory():
    """Returns a roomy folder in RAM, if any. The servers flush often, and there that is free."""
    folder = Path("/dev/shm")
    return folder if os.access(folder, os.W_OK) and shutil.disk_usage(folder).free > 4e9 else None


@contextlib.contextmanager
def _locked(path):
    with path.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def free_port():
    """Below those that the system hands out, or another process may get it while Java starts."""
    while True:
        port = 10_000 + secrets.randbelow(22_000)
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def class_path(artifacts):
    name = "-".join(artifacts[0].split(":")[1:])
    folder = HOME / "jars" / name
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder.parent / "lock"):  # Several test processes may start servers at once.
        fetch_jars(artifacts, folder)
    return str(folder / "libs" / "*")


def fetch_jars(artifacts, folder):
    if not (folder / "libs").exists():
        dependency = "<groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version>".format
        listed = "".join(f"<dependency>{dependency(*a.split(':'))}</dependency>" for a in artifacts)
        (folder / "pom.xml").write_text(
            f"<project><modelVersion>4.0.0</modelVersion>{dependency('local', 'server', 1)}"
            f"<dependencies>{listed}</dependencies></project>"
        )
        goal = "dependency:copy-dependencies -DincludeScope=runtime -DoutputDirectory=new"
        fetch = subprocess.run(
            [program("mvn"), "-q", "-B", *goal.split()],
            cwd=folder,
            env=os.environ | {"PATH": f"{Path(program('java')).parent}:{os.environ['PATH']}"},
            capture_output=True,
            text=True,
        )
        if fetch.returncode:
            raise CannotBeHadError(
                f"Maven could not fetch {folder.name}; check the network: {fetch.stdout[:300]}"
            )
        (folder / "new").rename(folder / "libs")


def start_kafka(folder, protocol="PLAINTEXT", properties="", formatting=()):
    """A broker, at whose address clients speak `protocol`. `formatting` may add users."""
    java = [program("java"), *_QUICK, "-Xmx512m", "-cp", class_path(KAFKA)]
    client, internal, controller = (f"127.0.0.1:{free_port()}" for _ in range(3))
    folder.mkdir(parents=True, exist_ok=True)
    config = folder / "server.properties"
    config.write_text(f"""
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@{controller}
listeners=CLIENT://{client},INTERNAL://{internal},CONTROLLER://{controller}
advertised.listeners=CLIENT://{client},INTERNAL://{internal}
listener.security.protocol.map=CLIENT:{protocol},INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
inter.broker.listener.name=INTERNAL
controller.listener.names=CONTROLLER
log.dirs={folder / "data"}
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
group.initial.rebalance.delay.ms=0
auto.create.topics.enable=false
log.cleaner.backoff.ms=1000
log.cleaner.dedupe.buffer.size=33554432
log.initial.task.delay.ms=1000
log.retention.check.interval.ms=2000
log.segment.delete.delay.ms=1000
{properties}
""")
    cluster_id = "A" + base64.urlsafe_b64encode(uuid.uuid4().bytes).decode()[1:22]
    storage = ["kafka.tools.StorageTool", "format", "-t", cluster_id, "-c", config, *formatting]
    subprocess.run([*java, *storage], check=True, capture_output=True)
    log = folder / "log"
    command = [*java, "kafka.Kafka", config]
    return Server(client, command, log, lambda: "Server started" in log.read_text())


def start_search(folder):
    port = free_port()
    url = f"http://127.0.0.1:{port}"

    folder.mkdir(parents=True, exist_ok=True)
    launcher = Path(__file__).with_name("SearchServer.java")
    java = [program("java"), *_QUICK, "-Xmx768m", "-cp", class_path(OPENSEARCH)]
    command = [*java, launcher, folder, str(port)]
    ready = ready_at(f"{url}/_cluster/health?wait_for_status=yellow")
    return Server(url, command, folder / "log", ready)


def ready_at(url):
    def ready():
        with contextlib.suppress(OSError):
            return urllib.request.urlopen(url, timeout=5)

    return ready


def start(command, log, ready):
    with log.open("w") as output:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
    deadline = time.monotonic() + 120
    try:
        while not ready():
            if process.poll() is not None or time.monotonic() > deadline:
                raise CannotBeHadError(f"a server did not start: {log.read_text()[-1500:]}")
            time.sleep(0.2)
    except BaseException:
        stop(process)
        raise
    return process


def stop(process):
    process.kill()
    process.wait()
