"""The levels of isolation, and the command line that puts a program under one."""

import marshal
import math
import os
import platform
import resource
import sys
import sysconfig
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from rewards.sandbox.seccomp import allow_list

MEGABYTE = 1024**2
PYTHON = os.path.realpath(sys.executable)

_CONFINE = str(Path(__file__).resolve().parent / "inside" / "confine.py")
_OPEN_FILES = 64
# What a dynamically linked program needs. Python is among it, since the script that confines a program is Python.
_SYSTEM = (
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/etc/ld.so.cache", "/etc/alternatives"),
    *("/usr/share/zoneinfo", PYTHON, f"{sys.base_prefix}/lib", sysconfig.get_path("stdlib"), _CONFINE),
)


@dataclass(frozen=True)
class Limits:
    """Time is for one turn, such as one test; `turns` is how many the program may be given."""

    seconds: float
    memory_bytes: int
    turns: int = 1
    output_bytes: int = 16 * MEGABYTE
    disk_bytes: int = 64 * MEGABYTE
    files: int = 1000
    threads: int = 64


@dataclass(frozen=True)
class Program:
    """A command, with all that it gets besides the system's libraries and an empty folder to work in."""

    command: tuple[str, ...]
    readable: tuple[str, ...] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    input_file: str = ""  # A readable file that is its standard input, in place of what is sent.
    files: Mapping[str, bytes] = field(default_factory=dict)  # Its folder starts with these, and can then be read back.


@dataclass(frozen=True)
class Isolation:
    bubblewrap: str | None = None  # Its path.
    landlock: bool = False

    @property
    def is_sandbox(self) -> bool:
        return bool(self.bubblewrap or self.landlock)

    @property
    def description(self) -> str:
        if not self.is_sandbox:
            return "no sandbox, only resource limits"
        layers = "Landlock, seccomp and resource limits" if self.landlock else "seccomp and resource limits"
        return f"{layers}, inside bubblewrap" if self.bubblewrap else layers

    def command(self, program: Program, limits: Limits, folder: Path, status: int, information: int) -> list[str]:
        """The first descriptor is told that the program is confined; the second, bubblewrap's id for its process."""
        wanted = {form for path in (*_SYSTEM, *program.readable) for form in (path, os.path.realpath(path))}
        readable = sorted(path for path in wanted if os.access(path, os.R_OK))
        readable = [path for path in readable if not any(path.startswith(f"{other}/") for other in readable)]
        plan = {
            "status": status,
            "environment": dict(program.environment),
            "landlock": self.landlock,
            "readable": [*readable, "/dev/urandom"],
            "writable": [str(folder), os.devnull],
            "seccomp": allow_list(platform.machine()) if self.is_sandbox else b"",
            "limits": {
                resource.RLIMIT_AS: limits.memory_bytes,
                # The parent keeps the time. This ends a busy program that has somehow outlived it.
                resource.RLIMIT_CPU: math.ceil(limits.seconds * limits.turns) + 5,
                resource.RLIMIT_FSIZE: limits.disk_bytes,
                resource.RLIMIT_NOFILE: _OPEN_FILES,
                resource.RLIMIT_CORE: 0,
            },
        }
        confined = [PYTHON, "-I", "-S", _CONFINE, marshal.dumps(plan).hex(), *program.command]
        if not self.bubblewrap:
            return confined
        own = ("--bind", str(folder)) if program.files else ("--size", str(limits.disk_bytes), "--tmpfs")
        return [
            *(self.bubblewrap, "--unshare-all", "--die-with-parent", "--cap-drop", "ALL"),
            # Bubblewrap does not reap a first process of its own, so each run would leave a zombie.
            *("--as-pid-1", "--info-fd", str(information)),
            *(word for path in readable for word in ("--ro-bind", path, path)),
            *(word for device in (os.devnull, "/dev/urandom") for word in ("--dev-bind", device, device)),
            # There is no /proc, but the loader reads this link to find a relocatable Python's libraries.
            *("--symlink", PYTHON, "/proc/self/exe"),
            *(("--symlink", program.input_file, "/dev/stdin") if program.input_file else ()),
            *(*own, str(folder), "--chdir", str(folder), "--remount-ro", "/"),
            *confined,
        ]
