"""Terminal output and Ctrl-C handling."""

import os
import re
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

lazy from numba.core import event

EXIT_INTERRUPTED = 128 + signal.SIGINT
_CLEAR_LINE = "\r\x1b[K"  # erases a progress bar
_TO_ASCII = str.maketrans({"ρ": "rho", "ν": "nu", "η": "eta", "∞": "inf", "±": "+-", "≥": ">="})


def write_stdout(text: str) -> None:
    """Print `text` on stdout."""
    _write_line(sys.stdout, text)


def write_error(message: str) -> None:
    """Print `message` on stderr, as one line."""
    _write_line(sys.stderr, "adjpossible: " + strip_control_codes(message))


def strip_control_codes(text: str) -> str:
    """Replace line breaks and terminal control codes by spaces."""
    return re.sub(r"\s*[\0-\x1f\x7f-\x9f\u2028\u2029]+\s*", " ", text).strip()


def _write_line(stream: TextIO | None, text: str) -> None:
    if stream is None:
        return
    encoding = stream.encoding or "utf-8"
    if not encoding.lower().startswith("utf"):
        text = text.translate(_TO_ASCII)
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
    except OSError as error:
        # Python flushes again at exit, and would report the same failure.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not isinstance(error, BrokenPipeError):  # the reader may close the pipe early
            raise


def announce_compilation() -> None:
    """If stderr is a terminal, print a notice when numba first compiles."""
    if not (sys.stderr and sys.stderr.isatty()):
        return

    class CompilationListener(event.Listener):
        has_announced = False

        def on_start(self, _event: Any) -> None:
            if not self.has_announced:
                _write_line(sys.stderr, f"{_CLEAR_LINE}Compiling. Later runs reuse the result.")
            self.has_announced = True

        on_end = on_start

    event.register("numba:compile", CompilationListener())


@contextmanager
def exit_on_interrupt() -> Iterator[None]:
    """Make Ctrl-C exit the process immediately, during work that needs no cleanup.

    A KeyboardInterrupt would wait for busy threads, and imports and numba's compiler can wrap it
    in other exceptions.
    """

    def exit_process(*_: Any) -> None:
        os.write(2, f"{_CLEAR_LINE * os.isatty(2)}adjpossible: interrupted\n".encode())
        os._exit(EXIT_INTERRUPTED)

    has_default_handler = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if not has_default_handler or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, exit_process)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
