"""Finds the code in a reply. Where there is more than one reading, the sandbox takes the first that compiles."""

import re
import textwrap

from rewards.fences import Block, blocks_in
from rewards.programs.languages import PYTHON, Language

_DEFINITION = re.compile(r"(?m)^((async )?def |class |\w+ *= *lambda\b)")
_NOT_AN_IMPORT = re.compile(r"(?m)^(?!import |from |#)\S")
_USES_STREAMS = re.compile(r"\b(input|stdin|print|stdout)\b")
_TEST_DEFINITION = re.compile(r"class \w+\([\w.]*TestCase\)|class Test(?![a-z])|def (test\w*|main)\(\)")
_TEST_RUNNER = re.compile(r"(?m)^(unittest|pytest)\.main\(.*\)[ \t]*(#.*)?$")
_USES_A_TEST_FRAMEWORK = re.compile(r"(?m)^(import|from) (unittest|pytest)\b")
_STATEMENT = re.compile(
    r"[#@)\]}]|(async|def|class|import|from|if|elif|else|for|while|try|except|finally|with|assert)\b"
    r"|([\w.]+[(\[]|[\w.]+(, *[\w.]+)*(: *[\w\[\], |]+)? *[-+*/|]?=)(.*#|(?!.*[.:!?]\s*$))"
)
_OPENS_INDENTED_CODE = re.compile(r"\s+(def |class |import |from \S+ import )")


def fenced(text: str, language: Language = PYTHON) -> list[str]:
    """The blocks marked as the language or, if there are none, the unmarked ones. The last need not be closed."""
    blocks = blocks_in(text, language.is_called)
    marked = [block for block in blocks if language.is_called(block.language)]
    chosen = marked or [block for block in blocks if not block.language]
    return [block.code for block in chosen if block.code.strip()]


def marked_blocks(reply: str, language: Language) -> list[Block]:
    blocks = blocks_in(_tidy(reply), language.is_called)
    return [block for block in blocks if language.is_called(block.language) and block.code.strip()]


def as_program(reply: str, language: Language) -> list[str]:
    """In a language other than Python: the last block, or else the bare reply."""
    text = _tidy(reply)
    return fenced(text, language)[-1:] or ([text] if text.strip() else [])


def as_definitions(reply: str) -> list[str]:
    """The blocks that define or import something: a correction replaces a draft, and a demonstration is left out."""
    text = _TEST_RUNNER.sub("", _tidy(reply))
    blocks = fenced(text)
    defining = [block for block in blocks if _DEFINITION.search(block)]
    defining = [block for block in defining if not _only_tries_the_answer(block)] or defining
    if not defining:
        return _readings(text, [block for block in blocks if "return" in block][-1:] or blocks[-1:])
    last = max(blocks.index(block) for block in defining)
    kept = [block for block in blocks[: last + 1] if block in defining or not _NOT_AN_IMPORT.search(block)]
    return _readings(text, ["\n".join(kept), defining[-1]])


def as_script(reply: str) -> list[str]:
    """The last block that reads or prints."""
    text = _tidy(reply)
    blocks = fenced(text)
    blocks = [block for block in blocks if not _USES_A_TEST_FRAMEWORK.search(block)] or blocks
    scripts = _readings(text, [block for block in blocks if _USES_STREAMS.search(block)][-1:] or blocks[-1:])
    return _with_margins_removed(scripts)


def completing(starter: str, entry_point: str, readings: list[str]) -> list[str]:
    """Programs from readings that may be a whole function, or only the body of the one that the starter ends in."""
    whole = re.compile(rf"(?m)^((async )?def {re.escape(entry_point)}\b|{re.escape(entry_point)} *=)")
    programs = []
    for code in readings:
        body = code.lstrip("\n")
        if not starter or whole.search(textwrap.dedent(code)) or whole.search(code):
            programs += _with_margins_removed([code])
        elif body[0] in " \t":
            programs += [f"{starter}\n{body}", f"{starter}\n{textwrap.indent(textwrap.dedent(body), '    ')}"]
        else:  # Either no line is indented, or only the first has lost its indent to trimming.
            programs += [f"{starter}\n{textwrap.indent(body, '    ')}", f"{starter}\n    {body}"]
    return programs


def _tidy(reply: str) -> str:
    text = reply.replace("\r\n", "\n")
    for tag in ("answer", "solution", "code"):
        if text.rstrip().endswith(f"</{tag}>"):
            text = text.rpartition(f"</{tag}>")[0].rpartition(f"<{tag}>")[2]
    return text


def _only_tries_the_answer(block: str) -> bool:
    # MBPP asks for functions with names such as `test_duplicate`, so a name alone proves nothing.
    prefixes = ("def test",) if _USES_A_TEST_FRAMEWORK.search(block) else ()
    starts = [definition.start() for definition in _DEFINITION.finditer(block)]
    return all(_TEST_DEFINITION.match(block, start) or block.startswith(prefixes, start) for start in starts)


def _without_prose(text: str) -> str:
    """An indented line goes with the last one at the margin, unless it starts a definition."""
    lines, is_code = [], False
    for line in text.split("\n"):
        if line[:1].strip():
            is_code = bool(_STATEMENT.match(line[:1000]))
        elif _OPENS_INDENTED_CODE.match(line):
            is_code = True
        if is_code:
            lines.append(line)
    return "\n".join(lines)


def _readings(text: str, blocks: list[str]) -> list[str]:
    # A bare reply may have a fence in a docstring, or may close a fence that the prompt opened.
    bare = [text, text.partition("\n```")[0]]
    first_is_code = _DEFINITION.match(text.lstrip("\n")) or text.lstrip("\n").startswith((" ", "\t"))
    ordered = [*bare, *blocks] if first_is_code and not re.search(r"```\w", text) else blocks or bare
    ordered = ordered if blocks else [*ordered, _without_prose(text)]
    return [code for code in dict.fromkeys(ordered) if code.strip()]


def _with_margins_removed(readings: list[str]) -> list[str]:
    return list(dict.fromkeys(form for code in readings for form in (code, textwrap.dedent(code), code.lstrip())))
