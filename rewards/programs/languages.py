"""The languages that a reply's program may be in. Another language is another row."""

import re
from dataclasses import dataclass, field

from rewards.templates import MissingFromExample
from rewards.types import Example


@dataclass(frozen=True)
class Language:
    """An interpreter that needs no child process, or a compiler that takes gcc's options."""

    title: str
    names: str  # A pattern for what a fence or a column may call it.
    tool: str = ""  # Its command on the PATH. Python has none, since Gradeloop's own is used.
    package: str = ""  # Debian's, to name when the tool is missing.
    file: str = ""
    trial: str = ""  # A program that prints 1.
    compiled: bool = False
    options: tuple[str, ...] = ()  # In an interpreter's, {mb} is the memory limit.
    readable: tuple[str, ...] = ()
    environment: dict[str, str] = field(default_factory=dict)
    reserved_mb: int = 0  # Address space that the interpreter takes before the program has any.
    other_files: tuple[tuple[str, str], ...] = ()  # A pattern, and the name that source matching it must have.

    def is_called(self, name: str) -> bool:
        return bool(re.fullmatch(self.names, name.strip(), re.IGNORECASE))

    def file_for(self, source: str) -> str:
        return next((name for pattern, name in self.other_files if re.search(pattern, source)), self.file)


_GCC = ("-O2", "-w", "-Wfatal-errors", "-lm")
_TRIAL = '#include <{}>\nint main(void) {{ puts("1"); }}'

LANGUAGES = {
    "python": Language("Python", r"(python|py|pypy) ?[\d.]*"),
    "javascript": Language(
        "JavaScript",
        r"javascript|[cm]?js|node(\.?js)?",
        tool="node",
        package="nodejs",
        file="main.cjs",
        trial="console.log(1)",
        # Node stops if OpenSSL's settings exist and cannot be read.
        options=("--openssl-config=/dev/null", "--max-old-space-size={mb}"),
        readable=("/usr/share/nodejs",),  # Debian keeps parts of Node there.
        environment={"MALLOC_ARENA_MAX": "1"},  # Each thread would reserve 64 MB.
        reserved_mb=1024,
        other_files=((r"(?m)^(import[ {*'\"]|export )", "main.mjs"),),
    ),
    "c": Language("C", r"c(89|99|11|17)?", "gcc", "gcc", "main.c", _TRIAL.format("stdio.h"), True, _GCC),
    "cpp": Language("C++", r"(cpp|c\+\+|cxx|cc)\d*", "g++", "g++", "main.cpp", _TRIAL.format("cstdio"), True, _GCC),
}
PYTHON = LANGUAGES["python"]


def language_in(example: Example, column: str) -> Language:
    name = (example.column(column) or "").strip()
    if not name:
        raise MissingFromExample(f"This example has no “{column}”.")
    for language in LANGUAGES.values():
        if language.is_called(name):
            return language
    known = ", ".join(language.title for language in LANGUAGES.values())
    raise MissingFromExample(f"This example's “{column}” is “{name[:40]}”, which is not one of {known}.")
