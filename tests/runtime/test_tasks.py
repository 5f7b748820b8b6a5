import threading
import time

import pytest

from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.runtime.memory import require_memory
from dynsbm_cli.runtime.seeds import generator
from dynsbm_cli.runtime.tasks import map_tasks, workers


def test_results_keep_their_order_when_early_tasks_are_slow():
    def task(number):
        time.sleep(0.002 * (10 - number))
        return number, threading.get_ident()

    with workers(3):
        numbers, threads = zip(*map_tasks(task, range(10)), strict=True)
    assert numbers == tuple(range(10))
    assert len(set(threads)) > 1


def test_a_map_inside_a_task_does_not_wait_for_a_free_thread():
    with workers(1):
        sums = list(map_tasks(lambda n: sum(map_tasks(abs, range(n))), range(5)))
    assert sums == [0, 0, 1, 3, 6]


def test_items_are_drawn_only_a_little_ahead():
    drawn = []
    with workers(2):
        next(map_tasks(abs, (drawn.append(n) or n for n in range(1000))))
    assert len(drawn) < 10


def test_streams_differ_by_seed_purpose_and_task():
    keys = [(0, "a"), (1, "a"), (0, "b"), (0, "a", 1), (0, "a")]
    draws = [generator(*key).random() for key in keys]
    assert len(set(draws)) == 4
    assert draws[0] == draws[-1]


def test_too_much_memory_is_refused_with_the_remedy():
    with pytest.raises(InputError, match=r"1,000,000\.0 GB.*ask for less"):
        require_memory(1e15, "This", "ask for less")
