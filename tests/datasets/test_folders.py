"""CompoSuite's folders, and which of their tasks a run may learn from."""

import h5py
import numpy as np
import pytest
from recorded import write_flat, write_task

import spadework
from spadework import InputError
from spadework.datasets import Dataset, DataSettings
from spadework.tasks.compose.elements import COMPOSUITE

A, B, C = "IIWA_Box_None_Push", "Jaco_Plate_GoalWall_Shelf", "Kinova3_Box_ObjectDoor_Trashcan"


def rewards(path, lists, **settings):
    task = spadework.make("composuite:default", lists=lists)
    return sorted(Dataset(path, DataSettings(**settings), task.interface, task.selection()).whole().reward)


@pytest.fixture(params=["{type}", "{type}-{robot}-offline-comp-data"], ids=["merged", "unpacked"])
def root(request, tmp_path):
    """A reward says which file its step is from: 10 to 12 for expert data, 20 to 22 for the other."""
    for tens, kind in (10, "expert"), (20, "medium-replay-subsampled"):
        for units, task in enumerate((A, B, C)):
            folder = request.param.format(type=kind, robot=task.partition("_")[0].lower())
            write_task(tmp_path / folder, COMPOSUITE, task, tens + units)
    (tmp_path / "__MACOSX").mkdir()
    return tmp_path


def test_only_the_train_tasks_of_the_chosen_type_are_read(root):
    lists = {"train": [A, B], "test": [C]}
    assert rewards(root, lists) == [10] * 6 + [11] * 6
    assert rewards(root, lists, type="Medium-Replay-Subsampled", rows=2) == [20, 20, 21, 21]
    with pytest.raises(InputError, match=r"unknown type of data 'medium'.*medium-replay-subsampled"):
        rewards(root, lists, type="medium")


def test_the_expert_list_is_read_from_expert_data(root):
    lists = {"train": [A, B], "expert": [B], "test": [C]}
    assert rewards(root, lists, type="medium-replay-subsampled", rows=1) == [11, 20]
    lone = next(root.glob(f"medium*/{A}")).parent
    with pytest.raises(InputError, match="has no expert data"):
        rewards(lone, lists)
    assert rewards(lone, lists, expert=str(root), rows=1) == [11, 20]


def test_a_task_s_own_folder_or_file_will_do(root):
    folder = next(root.glob(f"expert*/{B}"))
    assert rewards(folder, {"train": [B]}) == rewards(folder / "data.hdf5", {"train": [B]}) == [11] * 6


def test_a_train_task_without_data_is_refused(root):
    with pytest.raises(InputError, match=r"no steps of 1 of the 2 tasks .* Panda_Box_None_Push"):
        rewards(root, {"train": [A, "Panda_Box_None_Push"]})


def test_a_test_task_is_kept_out_whatever_its_file_is_called(tmp_path):
    with h5py.File(write_task(tmp_path, COMPOSUITE, A, 1.0), "a") as file:
        file["observations"][3:, COMPOSUITE.one_hots] = np.array([COMPOSUITE.marks(C)] * 3)
        file["rewards"][3:] = 9
    assert rewards(tmp_path, {"train": [A], "test": [C]}) == [1, 1, 1]
    flat = (tmp_path / A / "data.hdf5").rename(tmp_path / "all.hdf5")
    assert rewards(flat, {"train": [C], "test": [A]}) == [9, 9, 9]


def test_observations_without_one_hots_go_by_their_folder(tmp_path):
    write_flat(tmp_path / A / "data.hdf5", 2, 93, 8)
    write_flat(tmp_path / C / "data.hdf5", 5, 93, 8)
    assert rewards(tmp_path, {"train": [A], "test": [C]}) == [0, 1]


def test_a_folder_without_data_is_refused(tmp_path):
    for path, problem in (tmp_path, "holds no Minari dataset"), (tmp_path / "nowhere", "does not exist"):
        with pytest.raises(InputError, match=problem):
            rewards(path, {"train": [A]})
