"""Parsing of the property syntax that the SGF and GGF record formats share.

Only a game's main line is parsed immediately. Variations are tokenized on demand.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, pairwise

from loa_tui.records.parsed_game import MAX_NESTING_DEPTH, MAX_SGF_VALUE_COUNT, MAX_TEXT_LENGTH, TOO_DEEP_MESSAGE
from loa_tui.text import quote_input

_TREE = r"\(\s*+;\s*+(?:[A-Za-z]{1,20}\d?\s*+\[|[A-Za-z]{0,2}\s*\Z)"
# Match tags, headings and comments whole, so that their content is not mistaken for a tree.
_TREE_OR_TAG = re.compile(rf'({_TREE}|\A\s*\(;)|^\[\w+ +".*|^(?:Black|White): .*|{{[^{{}}]*+}}', re.MULTILINE)
# Inside a value "]" would be escaped, so this starts a game even if the previous one is unclosed.
_ROOT = re.compile(r"\(\s*+;\s*+(?:GM|FF)\[\w++\]", re.IGNORECASE)
_TREE_START = re.compile(r"\(\s*+;")
_STRAY_MOVE = re.compile(r"(?<![A-Za-z])[BW]\s*+\[\w\w[^]]{0,20}\]")
# PlayStrategy's FENs contain an unescaped bracketed list of discs in hand.
_IN_BRACKETS = r"(?:[^][\\]++|\\.|\[(?:[Pp]*+\](?= [wb][] ]))?)*+"
_TOKEN = re.compile(
    rf"\s*+(?:\[(?P<value>{_IN_BRACKETS})\]|(?P<name>[A-Za-z][A-Za-z0-9]{{0,63}})|(?P<sign>[;()]))", re.DOTALL
)
_NODES = rf"[\sA-Za-z0-9;]++|\[{_IN_BRACKETS}\]"
# Skips any variation that has no nested variations.
_TO_NEXT_BRACKET = re.compile(rf"(?:{_NODES}|\((?:{_NODES})*+\))*+([()])?", re.DOTALL)
_ESCAPE = re.compile(r"\\(?:\n|(.))", re.DOTALL)
_TOO_MANY_VALUES_MESSAGE = (
    f"its main line has more than {MAX_SGF_VALUE_COUNT:,} moves and other values, which is the limit"
)


@dataclass
class PropertyList:
    """The main line of one SGF or GGF game, parsed into a list of (property name, values) pairs."""

    properties: list[tuple[str, list[str]]] = field(default_factory=list)
    error: str = ""
    source_text: str = ""
    """The complete text that contains the game."""
    span: tuple[int, int] = (0, 0)
    """The start and end offsets of the game in `source_text`."""
    has_variations: bool = False

    def get_value(self, name: str) -> str:
        """Return the first value of the property `name`, or "" if it is absent."""
        return next(
            (values[0] for property_name, values in self.properties if property_name == name and values), ""
        ).strip()


def split_game_trees(text: str) -> Iterator[PropertyList | str]:
    """Parse the SGF or GGF record `text`, and yield its parts in order.

    Each game is yielded as a `PropertyList`. Text outside the games is yielded as strings.
    """
    candidates = _TREE_OR_TAG.finditer(text) if "(" in text else ()
    start = next((match.start() for match in candidates if match[1]), len(text))
    yield text[:start]
    roots = (match.start() for match in _ROOT.finditer(text, start))
    for span_start, span_end in pairwise(chain([start], roots, [len(text)])):
        yield from _parse_game_trees_in_span(text, span_start, span_end)


def _parse_game_trees_in_span(text: str, offset: int, end: int) -> Iterator[PropertyList | str]:
    tree_start = _TREE_START.search(text, offset, end)
    while tree_start:
        property_list, depth = _parse_mainline_properties(text, tree_start.start(), end)
        offset = property_list.span[1]
        tree_start = None if property_list.error else _TREE_START.search(text, offset, end)
        rest = text[offset : tree_start.start() if tree_start else end].strip()
        if depth and not property_list.error:
            # An unclosed value consumes the rest of the span.
            is_truncated = not rest or rest.startswith("[")
            property_list.error = (
                "it is cut off" if is_truncated else f"its brackets go wrong at {quote_input(rest[:20])}"
            )
            tree_start = None if rest.startswith("[") else tree_start
        elif stray_move := _STRAY_MOVE.search(rest):
            property_list.error = (
                property_list.error or f"the move {quote_input(stray_move[0])} comes after its closing bracket"
            )
        if empty_property := next((name for name, values in property_list.properties if not values), None):
            property_list.error = property_list.error or f"{quote_input(empty_property)} has no [value]"
        yield property_list
        if not property_list.error:
            yield rest


def _parse_mainline_properties(text: str, start: int, end: int) -> tuple[PropertyList, int]:
    """Parse the game tree in `text[start:end]`, and return its mainline properties and the number of unclosed
    parentheses.
    """
    property_list, offset, depth, value_count = PropertyList(source_text=text), start, 0, 0
    # The mainline follows the first variation at each node, so it ends at the first closing parenthesis.
    while not property_list.error and (token := _TOKEN.match(text, offset, end)) and token["sign"] != ")":
        offset = token.end()
        if token["sign"] == "(":
            property_list.has_variations, depth = depth > 0, depth + 1
        elif token["name"]:
            property_list.properties.append((_normalize_property_name(token), []))
            value_count += not property_list.properties[-2:][0][1]
        elif not token["sign"] and property_list.properties:
            property_list.properties[-1][1].append(_unescape_property_value(token).replace("\n", " "))
            value_count += 1
        property_list.error = (
            TOO_DEEP_MESSAGE
            if depth > MAX_NESTING_DEPTH
            else _TOO_MANY_VALUES_MESSAGE
            if value_count > MAX_SGF_VALUE_COUNT
            else ""
        )
    while depth and not property_list.error and (skipped := _TO_NEXT_BRACKET.match(text, offset, end)):
        offset = skipped.end()
        if not skipped[1]:
            break
        depth += 1 if skipped[1] == "(" else -1
        property_list.error = TOO_DEEP_MESSAGE if depth > MAX_NESTING_DEPTH else ""
    property_list.span = (start, offset)
    return property_list, depth


def _normalize_property_name(token: re.Match[str]) -> str:
    """Return the canonical SGF property name for `token`. For example, the old name "AddBlack" becomes "AB"."""
    name = token["name"]
    return name if name.isupper() else name.upper() if name.islower() else re.sub("[a-z]", "", name)


def _unescape_property_value(token: re.Match[str]) -> str:
    """Return the unescaped property value in `token`.

    An oversized value is truncated to a length that still exceeds `MAX_TEXT_LENGTH`, so that validation rejects it.
    """
    start, end = token.span("value")
    value = token.string[start : min(end, start + 2 * MAX_TEXT_LENGTH + 2)]
    return _ESCAPE.sub(r"\1", value) if "\\" in value else value


def iter_tokens(property_list: PropertyList) -> Iterator[tuple[str, str]]:
    """Yield (name, value) for each value in `property_list`, and (delimiter, "") for each "(", ")" and ";".

    Variations are included, and newlines in values are preserved.
    """
    (offset, end), name = property_list.span, ""
    while token := _TOKEN.match(property_list.source_text, offset, end):
        offset = token.end()
        if token["name"]:
            name = _normalize_property_name(token)
        else:
            yield (token["sign"], "") if token["sign"] else (name, _unescape_property_value(token))


def format_property(name: str, *values: str) -> str:
    """Return the property `name` with `values` escaped, or "" if all `values` are empty."""
    # Escape a semicolon after "(", so that a value is not mistaken for the start of a game.
    escaped = (re.sub(r"(\(\s*);", r"\1\\;", re.sub(r"[\\\]]", r"\\\g<0>", value)) for value in values)
    return name + "".join(f"[{value}]" for value in escaped) if any(values) else ""
