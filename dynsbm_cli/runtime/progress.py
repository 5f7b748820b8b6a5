"""Models say how far they are; whoever runs them decides whether anyone sees it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class Watcher:
    """Ignores everything. The terminal supplies one that draws."""

    def advance(self, stage: str, done: int, total: int | None) -> None:
        """`done` steps of `stage` are finished."""

    def finish(self, stage: str) -> None:
        """`stage` is over."""

    def compiling(self) -> None:
        """A kernel is about to be compiled."""


watcher = Watcher()


@contextmanager
def watched_by(new: Watcher) -> Iterator[None]:
    global watcher
    previous, watcher = watcher, new
    try:
        yield
    finally:
        watcher = previous


def track[Item](items: Iterable[Item], stage: str, total: int | None = None) -> Iterator[Item]:
    """Yield `items`, reporting each as a step of `stage`."""
    try:
        watcher.advance(stage, 0, total)
        for done, item in enumerate(items, 1):
            yield item
            watcher.advance(stage, done, total)
    finally:
        watcher.finish(stage)
