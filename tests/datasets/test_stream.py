from contextlib import closing

import numpy as np
import pytest
from recorded import write_flat

from spadework import InputError
from spadework.datasets import Dataset, DataSettings
from spadework.datasets.stream import Windows

ROWS, SMALL = 3001, DataSettings(memory=4e-5)


def numbers(windows, number):
    steps, count = windows.take(number)
    assert (steps.next_observation[""][:count, 0] == (steps.reward + steps.followed)[:count]).all()
    return steps.reward[:count].astype(int).tolist()


@pytest.fixture
def windows(tmp_path):
    with closing(Windows(Dataset(write_flat(tmp_path / "d.hdf5", ROWS), SMALL), seed=0)) as windows:
        yield windows


def test_each_round_holds_every_step_once_in_a_new_order(windows):
    count = windows.count
    first, second = ([numbers(windows, n) for n in range(at, at + count)] for at in (0, count))
    assert count > 4 and first != second
    for lap in first, second:
        assert sorted(row for window in lap for row in window) == list(range(ROWS))


def test_a_window_is_small_and_comes_from_all_over_the_file(windows):
    assert 3 * windows.capacity * windows.dataset.row_bytes <= SMALL.memory * 1e9
    assert all(np.ptp(numbers(windows, n)) > ROWS / 2 for n in range(windows.count))


def test_a_window_depends_only_on_the_seed_and_its_number(windows):
    in_turn = [numbers(windows, n) for n in range(4)]
    with closing(Windows(windows.dataset, 0)) as same, closing(Windows(windows.dataset, 1)) as other:
        assert numbers(same, 3) == in_turn[3] != numbers(other, 3)


def test_a_bad_last_row_is_found_before_the_first_window(tmp_path):
    path = write_flat(tmp_path / "d.hdf5", ROWS, rewards=np.append(np.zeros(ROWS - 1), np.nan))
    with pytest.raises(InputError, match="'rewards' has a value that is not finite: nan in row 3,000"):
        Windows(Dataset(path, SMALL), 0)
