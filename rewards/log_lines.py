"""Log lines in which quoted text cannot pass for a line of the log's own, or drive a terminal."""

import logging
import re

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Control characters other than tabs and line feeds are spelt out."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


class IndentedLines(logging.Formatter):
    """Only a record's first line starts at the margin. A traceback's can quote a user's text too."""

    def format(self, record: logging.LogRecord) -> str:
        return printable(self.whole_text(record)).replace("\n", "\n    ")

    def whole_text(self, record: logging.LogRecord) -> str:
        return super().format(record)
