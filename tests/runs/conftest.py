import os

import pytest
from support import ROOT


@pytest.fixture
def here(tmp_path, monkeypatch):
    """Work in an empty folder, from which new processes can import the tests' tasks."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"), prepend=os.pathsep)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return tmp_path
