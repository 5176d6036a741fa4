"""Text that parses, but means something else in the tool that it came from, or is likely a slip.

A stored formula is not checked, since what it meant when it was fitted is settled.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

from polycv.models.formula.grammar import Parser, standard
from polycv.models.formula.ready.library import FORMULAS

# A ready-made formula's name as a word of its own, and not as a function that is called.
READY_MADE = re.compile(rf"(?<![\w.])({'|'.join(FORMULAS)})(?!\w|\s*\()", re.IGNORECASE)
# What follows the digits of Fortran's 1d3 or 1d-3, and of R's 2L.
NUMBER_SUFFIX = re.compile(r"[dD][-+]?\d+\b|L\b")
# Unicode spells ½ and its like with this slash.
FRACTION_SLASH = "\u2044"
DECLARE = "if it is a parameter, name it in start or ranges"


def refuse_lines(parser: Parser) -> None:
    """Refuse several lines, which in Prism or a script are several statements."""
    if found := re.search(r"(?<=\S)[ \t]*[\r\n]\s*\S", parser.text):
        parser.refuse(found.start(), "it has several lines; write it as one expression on one line")


def refuse_slips(parser: Parser, left: str, variables: Sequence[str]) -> None:
    """Refuse what is unclear wherever it came from. `left` is the name on the left side, if any."""
    _refuse_unclear_tokens(parser)
    if parser.stacked_power is not None:
        problem = "a^b^c is (a^b)^c in Excel and MATLAB, but a^(b^c) elsewhere; add brackets"
        parser.refuse(parser.stacked_power, problem)
    known = {*parser.declared, *map(standard, variables)}
    for found in READY_MADE.finditer(parser.text, parser.tokens[0].place):
        if found[0] not in known:
            own = FORMULAS[found[0].lower()]
            remedy = f"write it out as {own}, or {DECLARE}"
            parser.refuse(found.start(), f"{found[0]} names a ready-made formula; {remedy}")
    for token in parser.tokens:
        if token.kind == "name" and token.text == left and left not in parser.declared:
            is_call = parser.text[token.place + len(left) :].lstrip().startswith("(")
            if not is_call:
                remedy = f"solve the equation for {left}, or {DECLARE}"
                parser.refuse(token.place, f"{left} is on both sides; {remedy}")
    refuse_unclear_names(parser, variables)


def refuse_unclear_names(parser: Parser, variables: Sequence[str]) -> None:
    """Refuse an undeclared parameter that is more likely a product, a constant or the variable."""
    for name, token in parser.names.items():
        meant = ""
        if len(name) == 2 and name[1] in variables and name[0] not in "d_":
            meant = "*".join(name)
        elif name == "Pi":
            meant = "pi"
        elif name in ("x", "X") and name.swapcase() in variables:
            meant = "the variable in one case, as x or as X"
        if meant and name not in parser.declared:
            parser.refuse(token.place, f"{name} is ambiguous; write {meant}, or {DECLARE}")


def _refuse_unclear_tokens(parser: Parser) -> None:
    for token, following in pairwise(parser.tokens):
        if token.kind == "name" and FRACTION_SLASH in standard(token.text[0]):
            value = standard(token.text[0]).replace(FRACTION_SLASH, "/")
            parser.refuse(token.place, f"{token.text[0]} is no name; write ({value}), and then *")
        is_joined = token.kind == "number" and parser.text[following.place - 1].isdigit()
        if is_joined and (suffix := NUMBER_SUFFIX.match(parser.text, following.place)):
            problem = f"{token.text}{suffix[0]} is a number in Fortran or R, but a product here"
            parser.refuse(token.place, f"{problem}; write a plain number such as 1e3, or add *")
        if token.text == "Log" and following.text == "(":
            parser.refuse(token.place, "Log is base 10 in some tools; write log10 or ln")


def refuse_other_meanings(parser: Parser, left_side: str, variables: Sequence[str]) -> None:
    """Refuse what means something else in Excel or Prism, if the `left_side` is one of theirs."""
    left = "".join(left_side.split())
    is_excel, is_prism = left == "=", left == "Y=" and "X" in variables
    if not (is_excel or is_prism):
        return
    for token, following in pairwise(parser.tokens):
        if token.text.lower() == "log" and following.text == "(":
            tool = "Excel" if is_excel else "Prism"
            parser.refuse(token.place, f"log is base 10 in {tool}; write log10 or ln")
    if is_excel and parser.negated_power is not None:
        problem = "-x^2 is (-x)^2 in Excel, but -(x^2) elsewhere; add brackets"
        parser.refuse(parser.negated_power, problem)
    spellings: dict[str, str] = {}
    for name, token in parser.names.items() if is_prism else ():
        if (first := spellings.setdefault(name.casefold(), name)) != name:
            problem = f"{first} and {name} are one parameter in Prism, but two here"
            parser.refuse(token.place, f"{problem}; spell them alike, or rename one")
