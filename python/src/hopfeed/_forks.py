"""Gives a forked child its own threads, locks and sockets."""

import os
import weakref


class ForkAware:
    """State that belongs to one process."""

    def __init__(self) -> None:
        self._start()
        _living.add(self)

    def _start(self) -> None:
        """Sets the state up, at first and again in each child."""

    def _forked_child(self) -> None:
        self._start()

    def _before_fork(self) -> None:
        pass


_living: weakref.WeakSet[ForkAware] = weakref.WeakSet()


def _snapshot() -> list[ForkAware]:
    while True:
        try:
            return list(_living)
        except RuntimeError:  # another thread has added one
            continue


def _before() -> None:
    for each in _snapshot():
        each._before_fork()


def _in_child() -> None:
    for each in _snapshot():
        each._forked_child()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_child=_in_child)
