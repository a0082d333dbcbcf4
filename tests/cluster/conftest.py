"""A real scheduler, workers and Redis. Each listens on 127.0.0.1 only, at a port that it finds free."""

import json
import socket
import subprocess
import sys
from contextlib import ExitStack

import psutil
import pytest
from distributed import Client
from machines import own_cache, wait_for

from feedwright.system.processes import Children
from feedwright.system.tools import Tool

REDIS = Tool("test-redis", ("redis-server",))
PASSWORD = "only-for-this-test"
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class Cluster:
    def __init__(self, home, stack):
        self.home, self._stack, self._children = home, stack, stack.enter_context(Children())
        self.processes = {}
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._redis_port = free.getsockname()[1]
        redis = ("--bind", "127.0.0.1", "--port", str(self._redis_port), "--requirepass", PASSWORD)
        self._start("redis", [REDIS.program("redis-server"), *redis])
        file = home / "scheduler.json"
        self._dask("scheduler", "scheduler", "--port", "0", "--scheduler-file", file)
        self.address = json.loads(wait_for(lambda: file.exists() and file.read_text()))["address"]
        self.client = stack.enter_context(Client(self.address, set_as_default=False))
        wait_for(lambda: "Ready to accept connections" in (home / "redis.log").read_text())

    def _start(self, name, command, env=None):
        log = self._stack.enter_context((self.home / f"{name}.log").open("wb"))
        starting = self._children.start(command, cwd=self.home, env=env, stdout=log, stderr=subprocess.STDOUT)
        self.processes[name] = self._stack.enter_context(starting)

    def _dask(self, name, *arguments, env=None):
        self._start(name, [sys.executable, "-m", "dask", *arguments, *LOOPBACK], env)

    def add_workers(self, *names):
        """Each has its own cache, and the length of its path is its own too."""
        for name in names:
            variables = own_cache(self.home / name) | {
                "FEEDWRIGHT_CCACHE_REMOTE": f"redis://{PASSWORD}@127.0.0.1:{self._redis_port}",
                "PYTHONPATH": str(self.home / name / "site"),
            }
            options = ("--name", name, "--no-nanny", "--resources", "MEMORY=4e9", "--local-directory", self.home)
            self._dask(name, "worker", self.address, *options, env=variables)
        wait_for(lambda: set(names) <= set(self.workers().values()))
        listening = (one for process in self.processes.values() for one in self._connections(process))
        assert {one.laddr.ip for one in listening} == {"127.0.0.1"}

    def _connections(self, process):
        return psutil.Process(process.pid).net_connections() if process.poll() is None else []

    def workers(self):
        """Names by address."""
        return {address: one["name"] for address, one in self.client.scheduler_info()["workers"].items()}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with ExitStack() as stack:
        started = Cluster(tmp_path_factory.mktemp("c"), stack)
        started.add_workers("one", "the-other")
        yield started
