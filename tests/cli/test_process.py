"""The command as a process: imports, signals, pipes, caches and exit statuses."""

import os
import signal
import subprocess
import sys
import time

import numba
import pytest
from numba.core import event

from adjpossible import cli
from adjpossible.cli import startup, terminal
from adjpossible.errors import DataError, ParameterError

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and permissions")
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
COMMAND = [sys.executable, "-m", "adjpossible"]


def test_help_imports_no_large_library():
    process = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "simulate", "--help"], **PIPES
    )
    imported = {line.split("|")[-1].strip() for line in process.stderr.splitlines()}
    assert process.returncode == 0 and "--nu2" in process.stdout and "argparse" in imported
    assert not imported & {"numba", "mesa", "pandas", "numpy", "matplotlib"}


def test_second_simulate_compiles_nothing_and_prints_ascii(run_command):
    line = "simulate --draws 2000 --seed 1"
    assert run_command(line).status == 0
    script = (
        "from numba.core.event import install_recorder; from adjpossible.cli import main\n"
        f"with install_recorder('numba:compile') as recorder: main({line.split()})\n"
        "print(len(recorder.buffer), 'compilations')"
    )
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    process = subprocess.run([sys.executable, "-c", script], env=environment, **PIPES)
    assert process.stdout.endswith("simulation-2.png\n0 compilations\n") and not process.stderr
    assert "(nu < rho)" in process.stdout


@posix_only
def test_closed_pipe_is_not_an_error(directory):
    arguments = ["simulate", "--draws", "200", "--no-figure", "--tables", "tables"]
    with subprocess.Popen([*COMMAND, *arguments], **PIPES) as process:
        process.stdout.close()
        assert process.stderr.read() == ""
    assert process.returncode == 0 and (directory / "tables/heaps.csv").exists()


@posix_only
def test_interrupt_prints_one_line_and_keeps_the_saved_run(directory):
    arguments = ["simulate", "--draws", "1e6", "--runs", "1e4", "--save", "run"]

    def restore_sigint():  # a job in the background inherits an ignored SIGINT
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen([*COMMAND, *arguments], preexec_fn=restore_sigint, **PIPES) as process:
        try:
            while process.poll() is None and os.listdir(directory) != ["run"]:
                time.sleep(0.05)
            time.sleep(0.5)  # so that the ensemble is under way
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=20) == ("", "adjpossible: interrupted\n")
        finally:
            process.kill()
    assert process.returncode == 130 and os.listdir(directory) == ["run"]


@posix_only
def test_caches_fall_back_to_a_private_directory(directory, monkeypatch):
    (directory / "file").touch()
    monkeypatch.setattr(os, "environ", {"HOME": str(directory / "file")})
    monkeypatch.setattr(startup, "__file__", str(directory / "file/startup.py"))
    monkeypatch.setattr("tempfile.tempdir", str(directory))
    private = directory / f"adjpossible-{os.getuid()}"
    startup.configure_cache_directories()
    for variable in "NUMBA_CACHE_DIR", "MPLCONFIGDIR":
        assert os.environ.pop(variable).startswith(str(private))
    private.chmod(0o777)
    startup.configure_cache_directories()
    assert list(os.environ) == ["HOME"]


def test_viz_forwards_its_options_to_the_server(run_command, run_failing, monkeypatch, directory):
    calls = []
    monkeypatch.setitem(vars(cli), "serve", lambda *arguments: calls.append(arguments))
    assert (
        run_command("viz").status
        == run_command("viz --port 8123 --no-open", directory / "my.py").status
        == 0
    )
    assert calls == [(None, None, True), (directory / "my.py", 8123, False)]
    assert "65535" in run_failing("viz --port 70000")


@pytest.mark.parametrize(
    ("error", "status", "line"),
    [
        (ImportError("Install the extra."), 1, "error: Install the extra."),
        (
            OSError("The port is busy.\n  Take another."),
            1,
            "error: The port is busy. Take another.",
        ),
        (KeyError("x"), 1, "error: KeyError: 'x' (set ADJPOSSIBLE_TRACEBACK=1 for a traceback)"),
        (ParameterError("port must be even.", "port"), 1, "error: --port must be even."),
        (ParameterError("Any wording.", "port"), 1, "error: --port: Any wording."),
        (ParameterError("depth is too low.", "depth"), 1, "error: depth is too low."),
        (
            DataError("Pass header=False or split='|'."),
            1,
            "error: Pass --no-header or --split '|'.",
        ),
        (KeyboardInterrupt(), 130, "interrupted"),
    ],
)
def test_any_error_is_one_line(run_command, monkeypatch, error, status, line):
    def serve(*arguments):
        raise error

    monkeypatch.setitem(vars(cli), "serve", serve)
    assert run_command("viz") == (status, "", f"adjpossible: {line}\n")


def test_unknown_command_lists_the_known_ones(run_failing):
    assert "analyze" in run_failing("analyse book.txt")


def test_compilation_is_announced_once_on_a_terminal(capsys, monkeypatch):
    listeners = []
    monkeypatch.setattr(
        event, "register", lambda kind, listener: listeners.append((kind, listener))
    )
    terminal.announce_compilation()
    assert not listeners
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    terminal.announce_compilation()
    monkeypatch.undo()
    with event.install_listener(*listeners[0]):
        assert [numba.njit(lambda x: x + 1)(value) for value in (1, 1.5)] == [2, 2.5]
    assert capsys.readouterr().err.count("Compiling") == 1
