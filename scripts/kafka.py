"""A real single-node Apache Kafka broker on loopback, for tests, benchmarks and trying firstlight.

    python scripts/kafka.py start [--port 9092] [--topic events]
    python scripts/kafka.py stop

It needs Java 17 or newer, and Maven to fetch the jars once.
"""

import base64
import contextlib
import os
import shutil
import signal
import socket
import subprocess
import time
import uuid
from pathlib import Path

import click
from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient, NewTopic
from filelock import FileLock

TOOLS = Path(__file__).resolve().parent.parent / ".tools"
JARS = TOOLS / "kafka"
SASL_USER, SASL_PASSWORD = "tester", "only-for-loopback"

_PROPERTIES = """
process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://{host}:{port},SASL://127.0.0.1:{sasl_port},CONTROLLER://127.0.0.1:{controller_port}{more}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT,TLS:SSL
inter.broker.listener.name=PLAINTEXT
controller.listener.names=CONTROLLER
controller.quorum.voters=1@127.0.0.1:{controller_port}
sasl.enabled.mechanisms=PLAIN
listener.name.sasl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required \
user_{user}="{password}";
log.dirs={data}
log.retention.ms=-1
log.cleaner.backoff.ms=200
log.cleaner.dedupe.buffer.size=4194304
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
group.initial.rebalance.delay.ms=0
"""
_MUTUAL_TLS = """
listener.name.tls.ssl.client.auth=required
listener.name.tls.ssl.keystore.type=PEM
listener.name.tls.ssl.keystore.location={folder}/broker.pem
listener.name.tls.ssl.truststore.type=PEM
listener.name.tls.ssl.truststore.location={folder}/client.crt
"""


def missing_tool() -> str | None:
    """The program that a broker needs and this machine lacks."""
    needed = ["java"] if JARS.exists() else ["java", "mvn"]
    return next((tool for tool in needed if not shutil.which(tool)), None)


def fetch_jars() -> None:
    TOOLS.mkdir(exist_ok=True)
    with FileLock(TOOLS / "kafka.lock"):
        if not JARS.exists():
            pom, partial = Path(__file__).with_name("kafka-pom.xml"), TOOLS / "kafka.partial"
            goal = ["dependency:copy-dependencies", "-DincludeScope=runtime", f"-DoutputDirectory={partial}"]
            subprocess.run(["mvn", "--batch-mode", "--quiet", "--file", pom, *goal], check=True)
            partial.rename(JARS)


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def make_certificate(folder: Path, name: str) -> None:
    """A self-signed NAME.crt for loopback, its NAME.key, and both in NAME.pem. Needs openssl."""
    key, certificate = folder / f"{name}.key", folder / f"{name}.crt"
    request = ["openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"]
    subject = ["-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*request, *subject, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    (folder / f"{name}.pem").write_text(key.read_text() + certificate.read_text())


class Broker:
    """Keeps its data and its log in `folder`, and may be stopped and started again.

    With `tls`, it also listens at `tls_address` with the folder's broker.crt, for clients that have its client.crt.
    """

    def __init__(self, folder: Path, port: int | None = None, tls: bool = False, host: str = "127.0.0.1") -> None:
        self.folder, self._host = folder, host
        self.tls_address = f"127.0.0.1:{free_port()}" if tls else None
        self._ports = {"port": port or free_port(), "sasl_port": free_port(), "controller_port": free_port()}
        self.address = f"{host}:{self._ports['port']}"
        self.sasl_address = f"127.0.0.1:{self._ports['sasl_port']}"

    def __enter__(self) -> "Broker":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(signal.SIGKILL)

    def start(self, detach: bool = False) -> None:
        fetch_jars()
        self.folder.mkdir(parents=True, exist_ok=True)
        properties, data, log = self.folder / "server.properties", self.folder / "data", self.folder / "broker.log"
        properties.write_text(self._properties(data))
        # The quick compiler and the simple collector leave a small machine's cores to what is being tested.
        java = ["java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", f"{JARS}/*"]
        with log.open("ab") as output:
            if not data.exists():
                cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
                formatting = ["kafka.tools.StorageTool", "format", f"--cluster-id={cluster}", "-c", properties]
                subprocess.run([*java, *formatting], check=True, stdout=output, stderr=output)
            self.process = subprocess.Popen(
                [*java, "kafka.Kafka", properties], stdout=output, stderr=output, start_new_session=detach
            )
        deadline = time.monotonic() + 180
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(KafkaException):
                if self.admin().list_topics(timeout=0.5).brokers:
                    return
        self.stop(signal.SIGKILL)
        raise click.ClickException(f"the broker did not start; see {log}")

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        self.process.send_signal(how)
        self.process.wait()

    def _properties(self, data: Path) -> str:
        values = {**self._ports, "host": self._host, "data": data.as_posix()}
        values |= {"user": SASL_USER, "password": SASL_PASSWORD}
        if not self.tls_address:
            return _PROPERTIES.format(**values, more="")
        for name in ("broker", "client"):
            if not (self.folder / f"{name}.pem").exists():
                make_certificate(self.folder, name)
        tls = _MUTUAL_TLS.format(folder=self.folder.as_posix())
        return _PROPERTIES.format(**values, more=f",TLS://{self.tls_address}") + tls

    def admin(self) -> AdminClient:
        return AdminClient({"bootstrap.servers": self.address, "log_level": 0})

    def create_topic(self, name: str, partitions: int = 1, **config: str) -> None:
        """Returns once every partition can be read and written."""
        admin = self.admin()
        if name not in admin.list_topics(timeout=30).topics:
            admin.create_topics([NewTopic(name, partitions, config=config)])[name].result()
        while len(admin.list_topics(name, timeout=30).topics[name].partitions) == 0:
            time.sleep(0.02)


_FOLDER = TOOLS / "broker"
_PID_FILE = _FOLDER / "pid"


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.option("--port", default=9092, show_default=True)
@click.option("--topic", "topics", multiple=True, default=["events", "alerts"], show_default=True)
@click.option("--partitions", default=6, show_default=True)
def start(port: int, topics: list[str], partitions: int) -> None:
    """Start the broker in the background and create the topics. Its data is kept between starts."""
    if tool := missing_tool():
        raise click.ClickException(f"the broker needs {tool}, which is not installed")
    if _running_pid():
        raise click.ClickException("the broker is already running")
    broker = Broker(_FOLDER, port)
    broker.start(detach=True)
    _PID_FILE.write_text(str(broker.process.pid))
    for topic in topics:
        broker.create_topic(topic, partitions)
    click.echo(broker.address)


@main.command()
def stop() -> None:
    """Stop the broker and wait until it has gone."""
    if pid := _running_pid():
        os.kill(pid, signal.SIGTERM)
        while _running_pid():
            time.sleep(0.1)
    _PID_FILE.unlink(missing_ok=True)


def _running_pid() -> int | None:
    """After a reboot the saved number may be another program's, so look at what it runs."""
    if not _PID_FILE.exists():
        return None
    pid = _PID_FILE.read_text()
    command = subprocess.run(["ps", "-ww", "-o", "args=", "-p", pid], capture_output=True, text=True).stdout
    return int(pid) if str(_FOLDER) in command else None


if __name__ == "__main__":
    main()
