"""What happens when the machine, the pipe or the user gets in the way."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


@pytest.fixture(autouse=True)
def files(tmp_path, random, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savetxt("data.txt", random.random((5000, 2)))
    Path("out.csv").write_text("old")


def test_a_full_disk_keeps_the_old_output(cli, command):
    import resource

    # The kernels are cached first, as their files could not be written under the limit.
    cli("smooth data.txt --span 0.3")
    done = subprocess.run(
        [*command, "smooth", "data.txt", "--span", "0.3", "--out", "out.csv"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert done.stderr.startswith("error: out.csv: File too large")
    assert Path("out.csv").read_text() == "old"
    assert sorted(os.listdir()) == ["data.txt", "out.csv"]


def test_an_unwritable_output_is_refused_first(cli, monkeypatch):
    monkeypatch.setattr(os, "access", lambda _, mode: mode != os.W_OK)
    assert "out.csv cannot be written" in cli("smooth absent.txt --out out.csv").err


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_under_another_name_is_not_overwritten(cli, link):
    link("data.txt", "alias.txt")
    assert "is an input" in cli("smooth data.txt --out alias.txt").err


@pytest.mark.parametrize("name", ["SIGKILL", "SIGTERM", "SIGINT"])
def test_a_signal_during_the_write_keeps_the_old_output(name):
    code = (
        "import os, signal; from nearfit.cli import main\n"
        f"os.fsync = lambda _: signal.raise_signal(signal.{name})\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "main('smooth data.txt --span 0.3 --out out.csv'.split())"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode in (-signal.SIGKILL, 128 + getattr(signal, name))
    assert "Traceback" not in done.stderr
    assert Path("out.csv").read_text() == "old"
    assert name == "SIGKILL" or sorted(os.listdir()) == ["data.txt", "out.csv"]


def test_a_closed_pipe_is_quiet(cli, command):
    cli("smooth data.txt --span 0.3")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*command, "smooth", "data.txt", "--span", "0.3"], **pipes) as process:
        assert process.stdout.readline().startswith(b"column1")
        process.stdout.close()
        assert process.stderr.read() == b""
