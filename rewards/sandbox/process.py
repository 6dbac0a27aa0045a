"""Runs any command confined, and talks to it a line at a time. It uses no signals, so it works on any thread."""

import contextlib
import os
import re
import selectors
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Self

import psutil

from rewards.sandbox import folders
from rewards.sandbox.isolation import MEGABYTE, Isolation, Limits, Program

_START_SECONDS = 60.0
_WATCH_SECONDS = 0.05
# Time spent queueing for a processor is not the program's, or a busy machine would fail right answers. This bounds it.
_MOST_SLOWDOWN = 10
_ERROR_TAIL_BYTES = 2000


class SandboxFailure(Exception):
    """The program could not be started, through no fault of its own."""


class Stopped(Exception):
    """The program ended, or was ended. The message says how, to follow its name: "took more than 5 s"."""


class OutOfTime(Stopped):
    pass


class Confined:
    """A running program. It ends with the `with` block, or with the thread that started it."""

    def __init__(self, isolation: Isolation, program: Program, limits: Limits) -> None:
        self._limits = limits
        self._unsent, self._output, self._errors = bytearray(), bytearray(), b""
        self._error_bytes = 0
        self._inner: psutil.Process | None = None
        with contextlib.ExitStack() as stack:
            try:
                self._folder = Path(tempfile.mkdtemp(prefix="gradeloop-sandbox-")).resolve()
                stack.callback(folders.remove, self._folder)
                for name, content in program.files.items():
                    (self._folder / name).write_bytes(content)
                self._selector = stack.enter_context(selectors.PollSelector())
                self._start(isolation, program, stack)
            except OSError as error:
                raise SandboxFailure(f"The sandbox did not start: {error}") from error
            self._cleanup = stack.pop_all()
        self._processor_seconds = 0.0
        self.next_turn()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def errors(self) -> str:
        """The end of its standard error."""
        return self._errors.decode(errors="replace").strip()

    @property
    def last_error(self) -> str:
        return self.errors.rpartition("\n")[2]

    def file(self, name: str) -> bytes:
        """What a program that was given `files` left in its folder. It can make no link, so this is its own."""
        return (self._folder / name).read_bytes()

    def next_turn(self) -> None:
        """Give it the whole time limit again."""
        self._turn_began = self._watched = time.monotonic()
        with contextlib.suppress(psutil.Error):
            self._processor_seconds = sum(self._inner.cpu_times()[:2]) if self._inner else 0.0
        self._seconds_used = 0.0

    def send(self, line: bytes) -> None:
        """Queue a line, which is written while an answer is awaited."""
        if not self._unsent:
            self._selector.register(self._input, selectors.EVENT_WRITE)
        self._unsent += line + b"\n"

    def receive(self) -> bytes:
        """Its next line of output. Raises `Stopped` if there will be none."""
        searched = 0
        while (end := self._output.find(b"\n", searched)) < 0:
            searched = len(self._output)
            if not self._pump():
                raise Stopped(self._ending())
        line = bytes(self._output[:end])
        del self._output[: end + 1]
        return line

    def finish(self) -> bytes:
        """The rest of its output. Raises `Stopped` unless it ends with status 0."""
        while self._pump():
            pass
        if self._process.returncode:
            raise Stopped(self._ending())
        return bytes(self._output)

    def _start(self, isolation: Isolation, program: Program, stack: contextlib.ExitStack) -> None:
        news, status = os.pipe()
        stack.callback(os.close, news)
        with contextlib.ExitStack() as ours:
            ours.callback(os.close, status)
            ours.callback(os.close, information := os.dup(status))
            self._process = subprocess.Popen(
                isolation.command(program, self._limits, self._folder, status, information),
                stdin=ours.enter_context(Path(program.input_file).open("rb"))
                if program.input_file
                else subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=(status, information) if isolation.bubblewrap else (status,),
                cwd=self._folder,
                env={},
                start_new_session=True,
            )
        stack.enter_context(self._process)
        stack.callback(self._kill, isolation)
        said = self._read_until_closed(news)
        child = re.search(rb'"child-pid": *(\d+)', said)
        with contextlib.suppress(psutil.NoSuchProcess):
            self._inner = psutil.Process(int(child[1]) if child else self._process.pid)
        assert self._process.stdout and self._process.stderr  # noqa: PT018
        if not said.endswith(b"confined"):
            self._errors = self._read_until_closed(self._process.stderr.fileno())
            raise OSError(self.last_error or "it gave no reason")
        self._input, self._stdout = -1, self._process.stdout.fileno()
        if self._process.stdin:
            self._input = self._process.stdin.fileno()
            os.set_blocking(self._input, False)
        self._reading = {self._stdout, self._process.stderr.fileno()}
        for pipe in self._reading:
            self._selector.register(pipe, selectors.EVENT_READ)

    def _read_until_closed(self, pipe: int) -> bytes:
        said = b""
        self._selector.register(pipe, selectors.EVENT_READ)
        while self._selector.select(_START_SECONDS):
            if not (more := os.read(pipe, 4096)):
                self._selector.unregister(pipe)
                return said
            said += more
        raise TimeoutError(f"it was still starting after {_START_SECONDS:g} s")

    def _pump(self) -> bool:
        """Move what can be moved, for a moment at most. False once it has ended and all is read."""
        began = time.monotonic()
        if self._reading:
            ready = self._selector.select(_WATCH_SECONDS)
        else:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(_WATCH_SECONDS)
                return False
            ready = []
        for key, _ in ready:
            self._write() if key.fd == self._input else self._read(key.fd)
        if not ready or time.monotonic() - self._watched >= _WATCH_SECONDS:
            self._watch(time.monotonic() - began)
        return True

    def _write(self) -> None:
        try:
            del self._unsent[: os.write(self._input, self._unsent)]
        except BrokenPipeError:
            self._unsent.clear()
        if not self._unsent:
            self._selector.unregister(self._input)

    def _read(self, pipe: int) -> None:
        if not (more := os.read(pipe, 1 << 16)):
            self._selector.unregister(pipe)
            self._reading.remove(pipe)
        elif pipe == self._stdout:
            self._output += more
        else:
            self._errors = (self._errors + more)[-_ERROR_TAIL_BYTES:]
            self._error_bytes += len(more)
        if len(self._output) + self._error_bytes > self._limits.output_bytes:
            raise Stopped(f"wrote more than {self._limits.output_bytes / MEGABYTE:g} MB of output")

    def _watch(self, waited: float) -> None:
        """Enforce the limits that the kernel cannot. Time is what it spends computing or asleep."""
        limits, self._watched = self._limits, time.monotonic()
        with contextlib.suppress(psutil.Error):
            if self._inner:
                with self._inner.oneshot():
                    total, status = sum(self._inner.cpu_times()[:2]), self._inner.status()
                    threads = self._inner.num_threads()
                computed, self._processor_seconds = total - self._processor_seconds, total
                self._seconds_used += computed if status == psutil.STATUS_RUNNING else max(computed, waited)
                if threads > limits.threads:
                    raise Stopped(f"started more than {limits.threads} threads")
        if max(self._seconds_used, (self._watched - self._turn_began) / _MOST_SLOWDOWN) > limits.seconds:
            raise OutOfTime(f"took more than {limits.seconds:g} s")
        if folders.holds_more_than(self._folder, limits.disk_bytes, limits.files):
            raise Stopped(f"kept more than {limits.disk_bytes / MEGABYTE:g} MB or {limits.files:,} files")

    def _ending(self) -> str:
        status = self._process.returncode
        # Bubblewrap reports a signal as a shell does.
        number = -status if status < 0 else status - 128
        how = f"crashed ({signal.strsignal(number)})" if 0 < number < 32 else f"exited with status {status}"
        return f"{how}: {self.last_error[:300]}" if self.last_error else how

    def _kill(self, isolation: Isolation) -> None:
        if isolation.bubblewrap and self._inner:
            # The program goes first, so that bubblewrap reaps it.
            with contextlib.suppress(psutil.NoSuchProcess):
                self._inner.kill()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(_START_SECONDS)
        # With no sandbox it may have left children in its group.
        if self._process.returncode is None or not isolation.is_sandbox:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
