"""Real PostgreSQL, Redis and SeaweedFS on loopback, from the programs on the PATH."""

import itertools
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import psycopg
import redis

from tests.waiting import until

HOST = "127.0.0.1"


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


class Server:
    def __init__(self, command, ping, stop_signal=signal.SIGKILL, user=None):
        self._command, self._ping, self._signal, self._user = list(map(str, command)), ping, stop_signal, user
        self.launch()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def launch(self):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self._process = subprocess.Popen(self._command, user=self._user, cwd=tempfile.gettempdir(), **quiet)

    def wait(self):
        def answers():
            assert self._process.poll() is None, f"{self._command[0]} exited"
            with suppress(Exception):
                self._ping()
                return True

        until(answers)

    def start(self):
        self.launch()
        self.wait()

    def stop(self):
        self._process.send_signal(self._signal)
        self._process.wait()


class Facility:
    def __init__(self):
        self._folder, self._numbers = Path(tempfile.mkdtemp(prefix="vesigram-facility-")), itertools.count()
        self._postgres_port, self._redis_port, s3_port, *others = free_ports(10)
        self._s3 = f"http://{HOST}:{s3_port}"
        with ExitStack() as stack:  # If one server fails to start, the others stop.
            stack.callback(shutil.rmtree, self._folder, ignore_errors=True)
            self.postgres = stack.enter_context(self._start_postgres())
            self.s3 = stack.enter_context(self._start_s3(s3_port, others))
            self.redis = stack.enter_context(self._start_redis())
            for server in (self.postgres, self.redis, self.s3):
                server.wait()
            self._running = stack.pop_all()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._running.close()

    def redis_client(self):
        return redis.Redis(HOST, self._redis_port, retry=None)

    def environment(self):
        return {"AWS_ENDPOINT": self._s3, "AWS_SKIP_SIGNATURE": "true", "AWS_REGION": "none"}

    def new_settings(self):
        """Of a service that shares nothing with any other."""
        number = next(self._numbers)
        self._sql(f"CREATE DATABASE service{number}")
        return {
            "database_url": f"postgresql+psycopg://vesigram@{HOST}:{self._postgres_port}/service{number}",
            "broker_url": f"redis://{HOST}:{self._redis_port}/{number}",
            "storage_url": f"s3://vesigram/service{number}",
        }

    def _sql(self, statement):
        address = {"host": HOST, "port": self._postgres_port, "user": "vesigram", "dbname": "postgres"}
        with psycopg.connect(**address, autocommit=True) as connection:
            connection.execute(statement)

    def _start_postgres(self):
        folder, user = (self._folder / "postgres", "nobody" if os.geteuid() == 0 else None)  # It refuses to be root.
        folder.mkdir()
        if user:
            self._folder.chmod(0o711)
            shutil.chown(folder, user)
        making = ["initdb", "-D", folder, "-U", "vesigram", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run(making, user=user, check=True, capture_output=True, cwd=folder)
        command = ["postgres", "-D", folder, "-h", HOST, "-p", self._postgres_port, "-k", folder]
        return Server(command, lambda: self._sql("SELECT 1"), signal.SIGQUIT, user)

    def _start_redis(self):
        options = ["--bind", HOST, "--port", self._redis_port, "--save", "", "--databases", 200]
        return Server(["redis-server", *options], lambda: self.redis_client().ping())

    def _start_s3(self, s3_port, others):
        (folder := self._folder / "s3").mkdir()
        anyone = {"name": "anonymous", "actions": ["Admin", "Read", "Write", "List"]}
        (identities := folder / "identities.json").write_text(json.dumps({"identities": [anyone]}))
        parts = ("master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc")
        ports = [f"-{part}={port}" for part, port in zip((*parts, "s3.port.grpc"), others, strict=True)]
        alone = [f"-ip={HOST}", f"-ip.bind={HOST}", "-master.peers=none", "-master.telemetry=false"]
        command = ["weed", "server", f"-dir={folder}", *alone, "-s3", f"-s3.port={s3_port}", *ports]
        command.append(f"-s3.config={identities}")

        def stores():
            httpx.put(f"{self._s3}/vesigram", trust_env=False)
            httpx.put(f"{self._s3}/vesigram/probe", content=bytes(5000), trust_env=False).raise_for_status()

        return Server([*command, "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=256", "-volume.max=64"], stores)
