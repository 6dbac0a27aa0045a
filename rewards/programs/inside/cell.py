"""Runs a model's code as a notebook would: it prints the value of a last expression."""

import ast
import json
import os
import sys
import textwrap

from .channel import STARTED
from .loading import describe, new_module

_FILE = "<cell>"


def main() -> None:
    source = textwrap.dedent(json.loads(sys.stdin.buffer.readline())).strip()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.write(1, STARTED + b"\n")
    scope = vars(new_module("__main__"))
    try:
        *earlier, last = ast.parse(source, _FILE).body or [ast.parse("pass").body[0]]
        exec(compile(ast.Module(earlier, []), _FILE, "exec"), scope)
        shown = ast.Interactive([last]) if isinstance(last, ast.Expr) else ast.Module([last], [])
        exec(compile(shown, _FILE, "single" if isinstance(last, ast.Expr) else "exec"), scope)
    except Exception as error:
        sys.exit(" ".join(describe(error, _FILE).split()))
