"""Arithmetic over terms' scores, in the syntax of OpenAI's `multi` grader. Nothing but arithmetic can be written."""

import ast
import math
import operator
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from rewards.refusals import suggestion

_MAX_LENGTH = 2000
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_ONE_ARGUMENT: dict[str, Callable[[float], float]] = {
    "abs": abs,
    "floor": math.floor,
    "ceil": math.ceil,
    "exp": math.exp,
    "sqrt": math.sqrt,
    "log": math.log,
}
_ANY_ARGUMENTS: dict[str, Callable[[list[float]], float]] = {"min": min, "max": max}
_FUNCTIONS = ", ".join([*_ANY_ARGUMENTS, *_ONE_ARGUMENT])
_ALLOWED = f"Use terms' names, numbers, + - * / ^ < <= > >=, “a if condition else b” and {_FUNCTIONS}."

Scores = Mapping[str, float]


class Formula:
    """Raises ValueError if the text is not a formula over these names."""

    def __init__(self, text: str, names: Iterable[str]) -> None:
        if len(text) > _MAX_LENGTH:
            raise ValueError(f"A formula may have {_MAX_LENGTH:,} characters at most.")
        # A name may hold spaces or dashes, or be a Python keyword, so each gives way to a plain one before parsing.
        stand_ins = {name: f"_term_{number}" for number, name in enumerate(sorted(names, key=len, reverse=True))}
        self._names = {stand_in: name for name, stand_in in stand_ins.items()}
        whole_name = rf"(?<![\w.])(?:{'|'.join(map(re.escape, stand_ins))})(?![\w.]|\s*\()"
        plain = re.sub(whole_name, lambda found: stand_ins[found.group()], text)
        plain = re.sub(r"#.*", "", plain)
        self.used: set[str] = set()
        try:
            self._evaluate = self._compile(ast.parse(" ".join(plain.replace("^", "**").split()), mode="eval").body)
        except (SyntaxError, RecursionError, MemoryError, OverflowError):
            raise ValueError(f"The formula cannot be read. {_ALLOWED}") from None

    def __call__(self, scores: Scores) -> float:
        """Raises ArithmeticError or ValueError where it has no value, as for log(0)."""
        return self._evaluate(scores)

    def _compile(self, node: ast.expr) -> Callable[[Scores], float]:
        match node:
            case ast.Constant(value=int(number) | float(number)):
                constant = float(number)
                return lambda _: constant
            case ast.Name(id=stand_in) if stand_in in self._names:
                self.used.add(self._names[stand_in])
                return operator.itemgetter(self._names[stand_in])
            case ast.Name(id=unknown):
                known = self._names.values()
                hint = suggestion(unknown, known) or f" The terms are {', '.join(sorted(known))}."
                raise ValueError(f"There is no term “{unknown}”.{hint}")
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return self._applied(_OPERATORS[type(op)], operand)
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if type(op) in _OPERATORS:
                return self._applied(_OPERATORS[type(op)], left, right)
            case ast.IfExp(test, body, orelse):
                holds, then, otherwise = map(self._compile, (test, body, orelse))
                return lambda scores: then(scores) if holds(scores) else otherwise(scores)
            case ast.Call(ast.Name(id=name), [argument], []) if name in _ONE_ARGUMENT:
                return self._applied(_ONE_ARGUMENT[name], argument)
            case ast.Call(ast.Name(id=name), [_, *_] as arguments, []) if name in _ANY_ARGUMENTS:
                return self._applied(lambda *values: _ANY_ARGUMENTS[name](list(values)), *arguments)
        written = re.sub(r"_term_\d+", lambda found: self._names.get(found.group(), ""), ast.unparse(node))
        raise ValueError(f"“{written[:60]}” is not allowed in a formula. {_ALLOWED}")

    def _applied(self, function: Callable[..., Any], *nodes: ast.expr) -> Callable[[Scores], float]:
        arguments = [self._compile(node) for node in nodes]
        return lambda scores: float(function(*(argument(scores) for argument in arguments)))
