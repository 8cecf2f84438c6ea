"""Work that is handed to pools, threads and event loops. It is followed as if it were done on the spot."""

from __future__ import annotations

from dataclasses import dataclass

from holdwater.servers.code.analyser.domain.handles import Future, awaited
from holdwater.servers.code.analyser.domain.run import Call
from holdwater.servers.code.analyser.domain.values import NONE, UNKNOWN, Handle, Map, Seq, Value
from holdwater.servers.code.analyser.libraries.registry import FUNCTIONS, function, handle, short_name


@dataclass(eq=False)
class Pool(Handle):
    """Or an event loop, or a group of tasks."""


@dataclass(eq=False)
class Thread(Handle):
    made: Call


def _spread(value: Value) -> tuple[Value, ...]:
    return tuple(value.items) if isinstance(value, Seq) else (value,)


@function("concurrent multiprocessing", "ThreadPoolExecutor ProcessPoolExecutor Pool ThreadPool")
@function("asyncio", "get_event_loop get_running_loop new_event_loop TaskGroup")
def _pool(call: Call) -> Value:
    return Pool()


@handle(Pool)
def _pool_method(pool: Pool, call: Call) -> Value:
    if call.name == "submit":
        return Future(_at_once(call))
    if call.name == "run_in_executor":
        return _at_once(call.like(call.name, call.args[1:]))
    if call.name == "run_until_complete":
        return _outcome(call)
    if call.name == "create_task":
        return _task(call)
    if call.name in ("apply", "apply_async"):
        result = call.apply(call.arg(0, "func") or UNKNOWN, *_spread(call.arg(1, "args") or Seq()))
    elif "map" in call.name:
        result = _mapped(call)
    else:
        return UNKNOWN
    return Future(result) if call.name.endswith("_async") else result


@handle(Future)
def _result(future: Future, call: Call) -> Value:
    return future.data if call.name in ("result", "get") else UNKNOWN


@function("tqdm itertools", "process_map thread_map starmap")
def _mapped(call: Call) -> Value:
    work, items = call.arg(0, "func", "fn") or UNKNOWN, call.arg(1, "iterable") or Seq()
    if not short_name(call).startswith("starmap"):
        return FUNCTIONS["builtins", "map"](call.like("map", [work, items, *call.args[2:]], {}))
    groups = FUNCTIONS["builtins", "list"](call.like("list", [items], {}))
    results = (call.apply(work, *_spread(each)) for each in _spread(groups))
    return Seq.of(results, isinstance(groups, Seq) and groups.exact)


@function("asyncio", "to_thread")
def _at_once(call: Call) -> Value:
    return call.apply(call.arg(0) or UNKNOWN, *call.args[1:], **call.kwargs)


@function("asyncio concurrent", "run wait_for as_completed")
def _outcome(call: Call) -> Value:
    """A coroutine is followed when it is called, so it is already its result."""
    return awaited(call.arg(0, "fs") or UNKNOWN)


@function("asyncio", "create_task ensure_future shield wrap_future")
def _task(call: Call) -> Value:
    return Future(_outcome(call))


@function("asyncio concurrent", "wait")
def _wait(call: Call) -> Value:
    return Seq.of((_outcome(call), Seq()))  # those that are done, and those that are not


@function("asyncio", "gather")
def _gather(call: Call) -> Value:
    return Seq.of(map(awaited, call.args), exact="**" not in call.kwargs)


@function("threading multiprocessing", "Thread Process")
def _thread(call: Call) -> Value:
    return Thread(call)


@handle(Thread)
def _start(thread: Thread, call: Call) -> Value:
    made = thread.made
    if call.name not in ("start", "run") or (work := made.arg(1, "target")) is None:
        return UNKNOWN
    named = made.arg(4, "kwargs")
    given = {str(key): value for key, value in named.entries.items()} if isinstance(named, Map) else {}
    call.apply(work, *_spread(made.arg(3, "args") or Seq()), **given)
    return NONE
