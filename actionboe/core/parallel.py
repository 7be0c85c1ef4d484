"""Running independent tasks at once, with results that do not depend on how many run."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from operator import call
from typing import Any, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

from actionboe.core.errors import check_number
from actionboe.core.progress import progress_bar

Item = TypeVar("Item")
Result = TypeVar("Result")
MAX_JOBS = 1024

_n_workers: ContextVar[int | None] = ContextVar("n_workers", default=None)
_cancelled: ContextVar[threading.Event | None] = ContextVar("cancelled", default=None)


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401 - it brings a BLAS of its own, which must be seen too

    return ThreadpoolController()


class _OneBlasThread:
    """Holds BLAS to one thread for as long as any thread needs that; the setting is global."""

    lock, holders = threading.Lock(), 0

    def __enter__(self) -> None:
        with self.lock:
            if self.holders == 0:
                self.limit = _blas().limit(limits=1, user_api="blas")
            self.holders += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.holders -= 1
            if self.holders == 0:
                self.limit.restore_original_limits()


_one_blas_thread = _OneBlasThread()


def n_workers() -> int:
    """How many threads the current code may use."""
    return _n_workers.get() or joblib.cpu_count()


@contextmanager
def workers(n_jobs: int | None) -> Iterator[None]:
    """Run the block on `n_jobs` threads: all cores for -1, and as the caller set it for None.

    BLAS gets one thread meanwhile, since its sums round differently with more.
    """
    count = _n_workers.get()
    if n_jobs is not None:
        check_number("n_jobs", n_jobs, 1 if n_jobs == 0 else -MAX_JOBS, MAX_JOBS, whole=True)
        if _cancelled.get() is None:  # inside a task, the cores are already shared out
            count = n_jobs if n_jobs > 0 else max(joblib.cpu_count() + 1 + n_jobs, 1)
    token = _n_workers.set(count)
    try:
        with _one_blas_thread:
            yield
    finally:
        _n_workers.reset(token)


def check_cancelled() -> None:
    """End the current task if its caller was interrupted. Long loops call this."""
    event = _cancelled.get()
    if event is not None and event.is_set():
        raise CancelledError


def _run_task(function: Callable[[Any], Any], item: Any, threads: int, stop: Any) -> Any:
    tokens = _n_workers.set(threads), _cancelled.set(stop or threading.Event())
    try:
        with _one_blas_thread:
            return function(item)
    finally:
        _n_workers.reset(tokens[0])
        _cancelled.reset(tokens[1])


def _in_threads(
    function: Callable[[Item], Result], items: Iterable[Item], at_once: int
) -> Iterator[Result]:
    available = n_workers()
    threads = min(available, at_once, len(items) if isinstance(items, Sized) else available)
    if threads <= 1:
        with _one_blas_thread:
            for item in items:
                check_cancelled()
                yield function(item)
        return
    outer = _cancelled.get()
    stop, pool = outer or threading.Event(), ThreadPoolExecutor(threads)
    pending: deque[Future[Result]] = deque()
    # A stream's items may be large, so only a few wait at once.
    backlog = (8 if isinstance(items, Sized) else 1) * threads
    try:
        for item in items:
            pending.append(pool.submit(_run_task, function, item, available // threads, stop))
            while pending and (len(pending) > backlog or pending[0].done()):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        if outer is None:
            stop.set()
        pool.shutdown(wait=False, cancel_futures=True)


def _with_progress(results: Iterable[Result], items: Any, label: str | None) -> Iterator[Result]:
    if label is None or _cancelled.get() is not None:
        return iter(results)
    total = len(items) if isinstance(items, Sized) else None
    return iter(progress_bar(results, label, total))


def stream_threads(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    progress: str | None = None,
    at_once: int = MAX_JOBS,
) -> Iterator[Result]:
    """Apply `function` on this machine's threads, yielding the results in order.

    No more than `at_once` tasks run together, and they share out the threads.
    """
    return _with_progress(_in_threads(function, items, at_once), items, progress)


def map_threads(
    function: Callable[[Item], Result], items: Iterable[Item], progress: str | None = None
) -> list[Result]:
    """Apply `function` on this machine's threads. `progress` names a progress bar."""
    return list(stream_threads(function, items, progress))


def all_at_once(tasks: Sequence[Callable[[], Result]]) -> list[Result]:
    """Run tasks that wait for each other, each on a thread of its own however few the cores."""
    outer, share = _cancelled.get(), max(n_workers() // len(tasks), 1)
    stop, pool = outer or threading.Event(), ThreadPoolExecutor(len(tasks))
    try:
        futures = [pool.submit(_run_task, call, task, share, stop) for task in tasks]
        for future in as_completed(futures):
            future.result()
        return [future.result() for future in futures]
    finally:
        if outer is None:
            stop.set()
        pool.shutdown(wait=False)


def on_cluster() -> bool:
    """Whether ``joblib.parallel_config`` has chosen Dask, or another outside backend."""
    backend, _ = joblib.parallel.get_active_backend()
    builtin = type(backend).__module__ == joblib.parallel.SequentialBackend.__module__
    return _cancelled.get() is None and not builtin


def distribute(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    progress: str | None = None,
    at_once: int = MAX_JOBS,
) -> Iterator[Result]:
    """Like `stream_threads`, but on the cluster if there is one, so tasks must pickle."""
    if not on_cluster():
        return stream_threads(function, items, progress, at_once)
    tasks = (joblib.delayed(_run_task)(function, item, 1, None) for item in items)
    n_jobs = max(joblib.effective_n_jobs(-1), 2)  # with 1, joblib would run the tasks here
    pool = joblib.Parallel(n_jobs=n_jobs, return_as="generator", batch_size=1)
    return _with_progress(pool(tasks), items, progress)
