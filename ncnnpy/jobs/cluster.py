"""The workers of a Dask scheduler. Each order is one task, and Dask places it and repeats it if its worker dies."""

from __future__ import annotations

import dataclasses
import logging
import threading
import uuid
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass

import distributed
from distributed.comm.core import FatalCommClosedError

from ncnnpy.errors import Error, ModelError
from ncnnpy.format.locate import find_param
from ncnnpy.jobs.local import LocalWorkers
from ncnnpy.jobs.spec import JobSpec
from ncnnpy.jobs.work import Finish, Outcome, WorkOrder
from ncnnpy.settings.settings import Settings

# Workers may join later, so the queue is never planned for fewer threads than this.
LEAST_THREADS = 16
RETRIES = 2


class Cluster:
    def __init__(self, address: str, spec: JobSpec, given: Settings, note: Callable[[str], None]) -> None:
        # Workers have a working directory of their own, and may lack a label file.
        labels = {"labels": given.labels.lines} if given.labels else {}
        then = {"then": str(find_param(given.then).absolute())} if given.then else {}
        self._spec = JobSpec(spec.param.absolute(), spec.device, {**spec.flags, **labels, **then}, spec.quality)
        self._fingerprint = spec.fingerprint(given)
        self._address = address
        # Dask logs a traceback for each failure that it also raises.
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
        try:
            self._client = distributed.Client(address, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError, TypeError, RuntimeError, FatalCommClosedError) as error:
            raise Error(f"cannot reach the scheduler {address}: {error}") from error
        threads = self._client.nthreads()  # type: ignore[no-untyped-call]
        if not threads:
            note(f"waiting for a worker to join {address}")
        self.size = max(sum(threads.values()), LEAST_THREADS)

    def submit(self, order: WorkOrder, finish: Finish | None = None) -> _Task:
        source = order.source
        source = {blob: x.absolute() for blob, x in source.items()} if isinstance(source, dict) else source.absolute()
        order = dataclasses.replace(order, source=source, target=order.target and order.target.absolute())
        if self._client.status != "running":
            raise _lost(self._address)
        # In an object, Dask does not search the arguments for its own graphs and futures.
        call = _Call(self._spec, self._fingerprint, order)
        future = self._client.submit(call, key=f"ncnnpy-{uuid.uuid4().hex}", retries=RETRIES)
        return _Task(future, self._address, finish)

    def close(self) -> None:
        self._client.close()  # type: ignore[no-untyped-call]


@dataclass(frozen=True)
class _Task:
    future: distributed.Future[Outcome]
    address: str
    finish: Finish | None

    def result(self) -> Outcome:
        try:
            outcome = self.future.result()
        except distributed.KilledWorker:
            return Outcome({"error": "every worker that tried it died"})
        except (CancelledError, OSError) as error:
            raise _lost(self.address) from error
        return self.finish(outcome) if self.finish else outcome


def _lost(address: str) -> Error:
    return Error(f"lost the scheduler {address}: run the job again to go on")


@dataclass(frozen=True)
class _Call:
    """What runs on a worker."""

    spec: JobSpec
    fingerprint: str
    order: WorkOrder

    def __call__(self) -> Outcome:
        outcome = _workers(self.spec, self.fingerprint).fulfil(self.order)
        if outcome.draft:
            outcome.draft.disown()
        return outcome


_loading = threading.Lock()
_loaded: dict[str, LocalWorkers] = {}
_MOST_LOADED = 2


def _workers(spec: JobSpec, fingerprint: str) -> LocalWorkers:
    """The model on this worker's devices. It is loaded once, and stays until later jobs push it out."""
    key = f"{fingerprint} {spec.device} {spec.flags.get('memory')}"
    with _loading:
        if key not in _loaded:
            log = logging.getLogger("distributed.worker.ncnnpy")
            predictors = [spec.load(device, log.info) for device in spec.devices()]
            if spec.fingerprint(predictors[0].settings.stated) != fingerprint:
                raise ModelError(f"a worker finds another model or card at {spec.param}: put it on shared storage")
            log.info("loaded %s on %s", spec.param, ", ".join(x.net.device.id for x in predictors))
            if len(_loaded) == _MOST_LOADED:
                del _loaded[next(iter(_loaded))]
            threads = distributed.get_worker().state.nthreads
            _loaded[key] = LocalWorkers(predictors, -(-threads // len(predictors)))
        return _loaded[key]
