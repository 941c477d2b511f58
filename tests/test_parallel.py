import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phytomass.compute.threads import batches, for_blocks, map_on_threads, read_ahead, second_core


@given(st.integers(0, 300), st.integers(1, 40))
def test_blocks_cover_each_row_once(count, size):
    visits = np.zeros(count, int)
    for_blocks(lambda start, stop: np.add.at(visits, range(start, stop), 1), count, size)
    assert (visits == 1).all()


def test_blocks_within_a_task_stay_on_its_thread():
    def threads_used(_):
        used = {threading.get_ident()}
        for_blocks(lambda start, stop: used.add(threading.get_ident()), 100, 1)
        return len(used)

    assert list(map_on_threads(threads_used, range(5))) == [1] * 5


@given(st.lists(st.integers(0, 9)))
def test_batches_keep_every_item_in_order(items):
    runs = list(batches(items, int, 10))
    assert [item for run in runs for item in run] == items
    assert all(sum(run[:-1]) <= 10 for run in runs)


def test_reading_ahead_gives_the_items_before_an_error_and_then_the_error():
    seen = []
    with pytest.raises(ZeroDivisionError):
        seen.extend(read_ahead(6 // n for n in (3, 2, 1, 0, 1)))
    assert seen == [2, 3, 6]


def test_reading_ahead_stops_soon_after_its_reader_does():
    made = []
    items = (made.append(n) or n for n in range(1000))
    assert next(read_ahead(items)) == 0
    assert len(made) <= 3 and items.gi_frame is None


def test_the_second_core_takes_one_call_at_a_time_and_reports_the_last_ones_error():
    seen = []
    with pytest.raises(ZeroDivisionError), second_core() as beside:
        for number in (3, 2, 1, 0):
            beside(lambda n: seen.append((6 // n, threading.get_ident())), number)
    assert [quotient for quotient, _ in seen] == [2, 3, 6]
    assert threading.get_ident() not in {thread for _, thread in seen}
