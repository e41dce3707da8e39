"""Turn Ctrl-C and SIGTERM into an exception, so that queries are cancelled and scratch files are removed."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_NAMES = ("SIGINT", "SIGTERM", "SIGHUP")


class Signals:
    def __init__(self) -> None:
        self.received: str | None = None
        self._armed = False

    @contextmanager
    def caught(self) -> Iterator[None]:
        """Take note of signals, in place of being ended by them."""
        earlier = {}
        if threading.current_thread() is threading.main_thread():
            for number in (getattr(signal, name) for name in _NAMES if hasattr(signal, name)):
                handler = signal.getsignal(number)
                under_nohup = number.name == "SIGHUP" and handler is signal.SIG_IGN
                if handler is not None and not under_nohup:  # None was set outside Python, and could not be put back
                    earlier[number] = signal.signal(number, self._receive)
        try:
            yield
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)

    def check(self) -> None:
        """Raise again, in case a library swallowed the exception."""
        if self.received:
            raise KeyboardInterrupt

    @contextmanager
    def raising(self) -> Iterator[None]:
        """A signal stops this block, even one that came before it."""
        try:
            self._armed = True
            self.check()
            yield
        finally:
            self._armed = False

    def _receive(self, number: int, _frame: object) -> None:
        # Only the first one raises: a second would cut the clean-up short.
        if not self.received:
            self.received = "Ctrl-C" if number == signal.SIGINT else signal.Signals(number).name
            if self._armed:
                raise KeyboardInterrupt
