"""Long work reports its progress here. Nothing shows unless a caller listens."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[int], None]
Listener = Callable[[str, int | None], AbstractContextManager[Advance]]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def progress(title: str, total: int | None = None) -> AbstractContextManager[Advance]:
    """`with progress("Fitting", 20) as advance:`, then `advance(1)` for each unit done."""
    listener = _listener.get()
    return listener(title, total) if listener else nullcontext(lambda _done: None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send all progress inside the block to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
