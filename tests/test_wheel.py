"""The package as users get it."""

import shutil
import subprocess
import sys
import zipfile
from email import message_from_bytes

import pytest
from support import ROOT


@pytest.mark.slow
def test_a_wheel_has_every_file_and_works_without_extras_outside_the_clone(tmp_path):
    def run(*words, status=0):
        done = subprocess.run([*map(str, words)], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr and "warning:" not in done.stderr, done.stderr
        return done.stdout + done.stderr

    run(sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    source = ROOT / "src"
    files = {path.relative_to(source).as_posix() for path in source.rglob("*") if path.is_file()}
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in files if "__pycache__" not in name} <= set(archive.namelist())
        about = archive.read(next(name for name in archive.namelist() if name.endswith("/METADATA")))
    assert [line for line in message_from_bytes(about).get_all("Requires-Dist") if "spadework" in line] == []

    run(sys.executable, "-m", "venv", "venv")
    pip, spadework = (tmp_path / "venv" / "bin" / name for name in ("pip", "spadework"))
    if shutil.which("uv"):  # which is far quicker
        run("uv", "pip", "install", "-q", "--python", pip.with_name("python"), wheel)
    else:
        run(pip, "install", "--no-compile", wheel)
    shutil.copy(ROOT / "examples" / "plot.geojson", tmp_path)
    assert "complete" in run(spadework, "plan", "plot.geojson", "-o", "plan.json")
    run(spadework, "report", "plan.json", "-o", "plan.html")
    run(spadework, "train", "gym:Pendulum-v1", "--algo", "sac", "--steps", 500, "--out", "run")

    export = spadework, "export", "quadrotor-hover", "-o", "policy.onnx"
    run("sh", "-c", run(*export, status=2).partition("run: ")[2])  # the advice on the missing extra
    assert "Wrote policy.onnx" in run(*export)
