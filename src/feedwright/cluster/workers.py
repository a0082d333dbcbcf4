"""The connection to a scheduler, and what its workers are."""

import importlib.metadata
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from feedwright.cluster import worker
from feedwright.cluster.messages import Machine
from feedwright.errors import InputError, MachineError
from feedwright.events import Event, Reporter

if TYPE_CHECKING:
    from distributed import Client


@contextmanager
def connected(address: str) -> Iterator["Client"]:
    try:
        from distributed import Client
    except ImportError:
        raise MachineError("--scheduler needs Dask", hint="in its clone: pip install '.[cluster]'") from None
    if not address.strip():  # Dask would start a cluster of its own
        raise InputError("the scheduler's address is empty")
    try:
        client = Client(address, set_as_default=False, name="feedwright")
    except (ValueError, TypeError) as error:
        hint = "give one such as tcp://HOST:8786; for tls://, set the certificates in Dask's configuration"
        raise InputError(f"cannot use the address {address}: {error}", hint=hint) from None
    except OSError as error:
        raise MachineError(f"cannot reach the scheduler at {address}", details=[str(error)]) from None
    try:
        yield client
    finally:
        client.close()


class Workers:
    """By address. Workers may come and go during a run."""

    def __init__(self, client: "Client", project_key: str, report: Reporter) -> None:
        self.client, self.project_key, self._report = client, project_key, report
        self.usable: dict[str, Machine] = {}
        self._refused: dict[str, str] = {}

    def refresh(self) -> None:
        try:
            present = set(self.client.nthreads())
            self.usable = {name: machine for name, machine in self.usable.items() if name in present}
            if new := sorted(present - {*self.usable, *self._refused}):
                self._meet(new)
        except Exception as error:  # Dask has no one type for a connection that ended
            raise MachineError("the connection to the scheduler was lost", details=[repr(error)]) from None

    def _meet(self, names: list[str]) -> None:
        ours = importlib.metadata.version("feedwright")
        # First through the standard library alone, which every worker has.
        versions = self.client.run(importlib.metadata.version, "feedwright", workers=names, on_error="return")
        same = [name for name in names if versions[name] == ours]
        described = self.client.run(worker.describe, self.project_key, workers=same, on_error="return")
        for name, answer in (versions | described).items():
            if isinstance(answer, Machine):
                self.usable[name] = answer
                continue
            has = f"has feedwright {answer}, and this is {ours}"
            self._refused[name] = has if isinstance(answer, str) else f"cannot run feedwright: {answer}"
            self._report(Event("warning", f"{name} is not used: it {self._refused[name]}"))

    def listing(self) -> list[str]:
        usable = [f"{name} is {one.platform} with {one.memory / 10**9:.1f} GB" for name, one in self.usable.items()]
        return [*usable, *(f"{name} {why}" for name, why in self._refused.items())] or ["the cluster has no workers"]
