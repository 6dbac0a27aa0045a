"""Arithmetic that a model asks for, exact to 40 digits. Nothing but arithmetic can be written."""

import ast
import decimal
import operator
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

_LONGEST, _DIGITS, _PLACES_SHOWN = 1000, 40, 12
_SIGNS = str.maketrans({"×": "*", "·": "*", "÷": "/", "−": "-", "^": "**", "$": ""})
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")


def _divided(left: Decimal, right: Decimal) -> tuple[Decimal, Decimal]:
    """As Python's `divmod` of whole numbers, which rounds down."""
    if max(left.adjusted(), right.adjusted()) >= _DIGITS:  # It has lost the digits that decide the remainder.
        raise ArithmeticError
    quotient, remainder = divmod(left, right)
    return (quotient - 1, remainder + right) if remainder * right < 0 else (quotient, remainder)


_SIGNED: dict[type, Callable[[Decimal], Decimal]] = {ast.USub: Decimal.copy_negate, ast.UAdd: Decimal}
_OPERATORS: dict[type, Callable[[Decimal, Decimal], Decimal]] = {
    **{ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv},
    **{ast.Pow: operator.pow, ast.FloorDiv: lambda left, right: _divided(left, right)[0]},
    ast.Mod: lambda left, right: _divided(left, right)[1],
}
_FUNCTIONS: dict[str, Callable[[Decimal], Any]] = {
    **{"sqrt": Decimal.sqrt, "ln": Decimal.ln, "log10": Decimal.log10, "exp": Decimal.exp, "abs": Decimal.copy_abs},
}
_ALLOWED = f"Use numbers, brackets, + - * / // % ^ and {', '.join(_FUNCTIONS)}."


def calculate(expression: str) -> str:
    """Raises a ValueError that the model can act on."""
    if len(expression) > _LONGEST:
        raise ValueError(f"Write {_LONGEST:,} characters at most.")
    source = " ".join(_THOUSANDS.sub("", expression).translate(_SIGNS).split()).strip("= ")
    try:
        with decimal.localcontext(prec=_DIGITS, Emax=9999, Emin=-9999):
            value = _value_of(ast.parse(source, mode="eval").body, source)
            if not (value := +value).is_finite():  # The sign applies the limits to a lone number.
                raise ArithmeticError
            return _written(value)
    except (SyntaxError, RecursionError, MemoryError, ValueError):
        raise ValueError(f"That is not arithmetic. {_ALLOWED}") from None
    except ArithmeticError:
        raise ValueError("That has no value, or is too large.") from None


def _written(value: Decimal) -> str:
    if value.adjusted() >= _DIGITS:
        return f"{value:.{_PLACES_SHOWN}e}"
    if value == value.to_integral_value():
        return str(int(value))
    return f"{value.normalize():.{max(value.adjusted(), 0) + _PLACES_SHOWN}g}"


def _value_of(node: ast.expr, source: str) -> Decimal:
    match node:
        case ast.Constant(value=int() | float()) if not isinstance(node.value, bool):
            return Decimal(ast.get_source_segment(source, node) or "")  # As written: a float would round it.
        case ast.UnaryOp(sign, operand) if type(sign) in _SIGNED:
            return _SIGNED[type(sign)](_value_of(operand, source))
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_value_of(left, source), _value_of(right, source))
        case ast.Call(ast.Name(id=name), [argument], []) if name in _FUNCTIONS:
            return Decimal(_FUNCTIONS[name](_value_of(argument, source)))
    raise SyntaxError
