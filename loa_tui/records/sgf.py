"""Parsing and formatting of SGF records. The game type GM[9] is Lines of Action, and GM[2] is Reversi."""

import re
from dataclasses import replace
from datetime import date
from functools import partial

from loa_tui.records import move_syntax, pgn_tags
from loa_tui.records.dialects import find_fen_dialect, find_unsupported_variant
from loa_tui.records.movetext import GameTreeBuilder, open_tree_builder
from loa_tui.records.parsed_game import MoveToken, ParsedGame, RecordError
from loa_tui.records.positions import FenDialect
from loa_tui.records.sgf_syntax import PropertyList, format_property, iter_tokens
from loa_tui.rules import BLACK, PASS, WHITE, Game, Move, Position, Termination, Variant
from loa_tui.rules.bitboard import FILE_NAMES, SQUARE_NAMES, SQUARES_BY_NAME, iter_set_bits
from loa_tui.rules.game_tree import GameNode, GameTree
from loa_tui.rules.variants import LOA, REVERSI, SCRAMBLED
from loa_tui.text import quote_input

_SIDES = {"B": BLACK, "W": WHITE}
# Boardspace uses P0 and P1 for the players. It numbers their actions, which include non-moves.
_SIDES_BY_PROPERTY = _SIDES | {"P0": BLACK, "P1": WHITE}
_PLAYER = re.compile(r'\s*id\s+(?:"(.+)"|(\S+))', re.IGNORECASE)
_ACTION_NUMBER = re.compile(r"\d+ ")
_NON_MOVE_ACTION = re.compile(r"(?:start|select|done|id|time|ranking)\b")
_TERMINATION_ACTIONS = {
    "resign": ("resigned", "resigned"),
    "forfeit": ("loses", "abandoned"),
    "winontime": ("wins", "time"),
}
# DAILY, ENDING, GIVEN and SCORE are private properties of this project.
_TAGS = {"PB": "Black", "PW": "White", "DT": "Date", "RU": "Rules", "DAILY": "Daily", "ENDING": "Termination"}
_TAGS |= {"GIVEN": "GivenPlies", "SCORE": "Score"}
_EXTRA_TAGS = {"EV": "Event", "PC": "Site", "RO": "Round", "AN": "Annotator", "GN": "GameName", "GC": "GameComment"}
_EXTRA_TAGS |= {"ON": "Opening", "SO": "Source", "CP": "Copyright"}
# These hold a rating such as 1500, or a rank such as 5k.
_RATING_PROPERTIES = {"BR": "Black", "WR": "White"}
_RATING = re.compile(r"[0-9]{3,4}\??")
# The NAG of each move annotation. The private TAG and NAG properties store what SGF has no property for.
_NAGS_BY_PROPERTY = {"TE[1]": 1, "BM[1]": 2, "TE[2]": 3, "BM[2]": 4, "IT[]": 5, "DO[]": 6}
_DEFAULT_NAGS = {"TE": 1, "BM": 2, "IT": 5, "DO": 6}
_ANNOTATION_PROPERTIES = {"C", "NAG", *_DEFAULT_NAGS}
_MAX_NODE_ANNOTATION_COUNT = 100
_MOVES_PER_LINE = 8
_SETUPS = {"": LOA, "standard": LOA, "loa": LOA, "custom": LOA, "scrambledeggs": SCRAMBLED}
_BY_ABANDONMENT = " as the other abandoned it"
_TERMINATION_SUFFIXES = {
    Termination.RESIGNED: "R",
    Termination.ABANDONED: "F",
    Termination.FORFEIT: "F",
    Termination.TIME: "T",
}


def parse_game(property_list: PropertyList) -> ParsedGame:
    """Convert the SGF `property_list` to a `ParsedGame`, whose `error` attribute is set if the record is invalid."""
    try:
        return (
            ParsedGame(error=property_list.error)
            if property_list.error
            else _build_parsed_game_from_properties(property_list)
        )
    except RecordError as error:
        return ParsedGame(error=str(error))


def _build_parsed_game_from_properties(property_list: PropertyList) -> ParsedGame:
    tags = {tag.lower(): property_list.get_value(name) for name, tag in _TAGS.items() if property_list.get_value(name)}
    tags["result"] = _parse_result(property_list.get_value("RE"))
    if tags.get("termination") == Termination.FORFEIT:
        # RE[B+F] stands for both a forfeit and an abandoned game.
        tags["result"] = tags["result"].removesuffix(_BY_ABANDONMENT)
    variant, moves = _parse_variant(property_list), list[MoveToken]()
    for name, values in property_list.properties:
        if name in ("AB", "AW", "AE") and moves:
            raise RecordError(f"it sets up pieces after move {(len(moves) + 1) // 2}, which no game here allows")
        for value in values if name in _SIDES_BY_PROPERTY else ():
            side, text = _SIDES_BY_PROPERTY[name], _parse_move_property(name, value)
            if player := _PLAYER.match(value):
                tags[side.display_name.lower()] = player[1] or player[2]
            elif termination := _find_outcome_of_game_ending_action(text):
                tags |= {"result": f"{side.display_name} {termination[0]}", "termination": termination[1]}
            elif text is not None:
                moves.append(MoveToken(text, side))
    if variant:
        start = _parse_start_position(property_list, variant, moves)
        tags |= {"variant": variant.key} | ({} if start == variant.create_position() else {"fen": str(start)})
    # In standard SGF, IP[End] is only a viewer's initial position. PlayStrategy stores a FEN in IP.
    ip_value = "" if property_list.get_value("IP").lower() == "end" else property_list.get_value("IP")
    if position := ip_value or property_list.get_value("FEN"):
        if "fen" in tags:
            raise RecordError("it gives a start position, and sets up pieces too")
        tags["fen"] = position
    raw_tags = _parse_extra_tags(property_list)
    tags["timecontrol"] = raw_tags.get("TimeControl", "")
    tags.setdefault("date", raw_tags.get("Date", ""))
    # GM[2] specifies only the family. If the record has setup stones, as ours do, ignore variant names in its titles.
    if not property_list.get_value("AB") and (
        unsupported_variant := find_unsupported_variant(f"{raw_tags['Event']} / {raw_tags['GameName']}")
    ):
        tags["variant"] = unsupported_variant
    has_annotations = property_list.has_variations or any(
        name in _ANNOTATION_PROPERTIES for name, _ in property_list.properties
    )
    parsed_game = ParsedGame(
        tags,
        [moves],
        raw_tags=raw_tags,
        annotate=partial(_add_variations_and_annotations_to_tree, property_list) if has_annotations else None,
    )
    parsed_game.fen_dialect = (
        FenDialect.PLAYSTRATEGY
        if ip_value
        else find_fen_dialect(property_list.get_value("AP") + property_list.get_value("PC"))
    )
    parsed_game.turn = _SIDES.get(property_list.get_value("PL").upper()[:1], moves[0].side if moves else None)
    return parsed_game


def _parse_extra_tags(property_list: PropertyList) -> dict[str, str]:
    tags = {tag: property_list.get_value(name) for name, tag in _EXTRA_TAGS.items()}
    for name, side in _RATING_PROPERTIES.items():
        tags[side + ("Elo" if _RATING.fullmatch(property_list.get_value(name)) else "Rank")] = property_list.get_value(
            name
        )
    private_tags = (
        value.partition(":") for name, values in property_list.properties if name == "TAG" for value in values
    )
    return tags | {name: text for name, _, text in private_tags}


def _parse_move_property(name: str, value: str) -> str | None:
    """Return the normalized move, or game-ending action such as "resign", in the `value` of the SGF property `name`.

    Return None for the actions in Boardspace.net records that are not moves, such as "select" and "done".
    """
    text = move_syntax.normalize_move_text(value).strip("!?#+")
    if number_match := _ACTION_NUMBER.match(text):
        text = text[number_match.end() :]
    if _NON_MOVE_ACTION.match(text) or not (number_match or name in _SIDES):
        return None
    return "pass" if text == "tt" else _convert_sgf_point_to_square_name(text)


def _find_outcome_of_game_ending_action(action: str | None) -> tuple[str, str] | None:
    return next(
        (termination for keyword, termination in _TERMINATION_ACTIONS.items() if action and action.startswith(keyword)),
        None,
    )


def _add_variations_and_annotations_to_tree(property_list: PropertyList, tree: GameTree) -> None:
    with open_tree_builder(tree) as builder:
        is_first_branch, pending_annotations = True, list[tuple[str, str]]()
        for name, value in iter_tokens(property_list):
            if name in _SIDES_BY_PROPERTY:
                if (text := _parse_move_property(name, value)) is not None and not _find_outcome_of_game_ending_action(
                    text
                ):
                    builder.visit_move(text)
            elif name in _ANNOTATION_PROPERTIES and len(pending_annotations) < _MAX_NODE_ANNOTATION_COUNT:
                # A node's annotations apply to its move, whose property may follow them.
                pending_annotations.append((name, value))
            elif name in ("(", ")", ";"):
                _add_comments_and_nags(builder, pending_annotations)
                pending_annotations = []
                if name == "(":
                    builder.begin_variation(replaces_last_move=False, continues_mainline=is_first_branch)
                elif name == ")":
                    builder.end_variation()
                    is_first_branch = False


def _add_comments_and_nags(builder: GameTreeBuilder, properties: list[tuple[str, str]]) -> None:
    for name, value in properties:
        if name == "C":
            builder.visit_comment(value)
        elif name != "NAG":
            builder.visit_nag(_NAGS_BY_PROPERTY.get(f"{name}[{value.strip()}]") or _DEFAULT_NAGS[name])
        elif re.fullmatch(r"[0-9]{1,3}", value):
            builder.visit_nag(int(value))


def _parse_variant(property_list: PropertyList) -> Variant | None:
    game_type, setup = (
        property_list.get_value("GM").lower().replace("loa", "9"),
        re.sub(r"[^a-z]", "", property_list.get_value("SU").lower()),
    )
    if game_type not in ("", "2", "9"):
        raise RecordError(f"GM {quote_input(game_type)} is another game; Lines of Action is GM[9] and Reversi GM[2]")
    if property_list.get_value("SZ") not in ("", "8", "8:8"):
        raise RecordError(f"its board is of size {quote_input(property_list.get_value('SZ'))}, not 8")
    if setup not in _SETUPS:
        raise RecordError(f"the set-up {quote_input(property_list.get_value('SU'))} is not played here")
    if not game_type and any(map(property_list.get_value, ("AB", "AW", "AE"))):
        raise RecordError("it sets up pieces, but has no GM to say which game it is")
    return REVERSI if game_type == "2" else _SETUPS[setup] if game_type or setup else None


def _convert_sgf_point_to_square_name(text: str) -> str:
    """Convert a two-letter SGF point `text` to a square name. Return any other `text` unchanged."""
    return f"{text[0]}{FILE_NAMES.index(text[1]) + 1}" if re.fullmatch("[a-h]{2}", text) else text


def _parse_setup_squares(value: str, variant: Variant) -> int:
    corners = [
        _convert_sgf_point_to_square_name(corner) if variant is REVERSI else corner
        for corner in value.lower().strip().split(":")
    ]
    if len(corners) > 2 or not set(corners) <= SQUARES_BY_NAME.keys():
        raise RecordError(f"the set-up names {quote_input(value)}, which is not a square")
    columns, rows = (sorted(corner[axis] for corner in corners) for axis in (0, 1))
    covered_names = (
        name for name in SQUARE_NAMES if columns[0] <= name[0] <= columns[-1] and rows[0] <= name[1] <= rows[-1]
    )
    return sum(1 << SQUARES_BY_NAME[name] for name in covered_names)


def _parse_start_position(property_list: PropertyList, variant: Variant, moves: list[MoveToken]) -> Position:
    start, setup = variant.create_position(), property_list.get_value("SU").lower()
    # Setup stones for both sides define the whole position, unless SU names a base position.
    is_full_setup = setup == "custom" or (
        not setup
        and property_list.get_value("AB")
        and property_list.get_value("AW")
        and not property_list.get_value("AE")
    )
    black, white = (0, 0) if is_full_setup else (start.black, start.white)
    for name, values in property_list.properties:
        for value in values if name in ("AB", "AW", "AE") else ():
            points = _parse_setup_squares(value, variant)
            black = black | points if name == "AB" else black & ~points
            white = white | points if name == "AW" else white & ~points
    turn = _SIDES.get(property_list.get_value("PL").upper()[:1])
    if turn is None:
        is_modified = (black, white) != (start.black, start.white)
        turn = moves[0].side if is_modified and moves and moves[0].side is not None else BLACK
    return replace(start, black=black, white=white, turn=turn)


def _parse_result(text: str) -> str:
    if match := re.fullmatch(r"([BW])\+(.*)", text.upper()):
        winner = _SIDES[match[1]]
        if match[2].startswith("R"):
            return f"{winner.opponent.display_name} resigned"
        if match[2].startswith("F"):
            return f"{winner.display_name} wins{_BY_ABANDONMENT}"
        return f"{winner.display_name} wins on time" if match[2].startswith("T") else f"{winner.display_name} wins"
    return {"0": "draw", "void": "*"}.get(text.lower(), text)


def format_game(game: Game) -> str:
    """Return `game` as SGF. Raise `RecordError` for Force Rollover, since SGF can't represent magic discs."""
    return format_tree(GameTree(game))


def format_tree(tree: GameTree) -> str:
    """Return `tree` as SGF with all annotations. Raise `RecordError` for Force Rollover."""
    game = tree.game
    if game.variant not in (LOA, SCRAMBLED, REVERSI):
        raise RecordError(f"SGF has no way to write the magic discs of {game.variant.title}; use pgn or text")
    start, tags, is_reversi = game.history.start, pgn_tags.build_pgn_tags(game), game.variant is REVERSI
    root_properties = ["FF[4]", f"GM[{2 if is_reversi else 9}]", "CA[UTF-8]", "SZ[8]"]
    if not is_reversi:
        setup = "Scrambled-eggs" if game.variant is SCRAMBLED else "Standard" if game.has_standard_start else "Custom"
        root_properties.append(f"SU[{setup}]")
    extra_tags = {"Opening": tags.get("Opening", "")} | tree.tags
    extra_tags |= {"TimeControl": tags["TimeControl"]} if game.time_control else {}
    if game.played_on and not _is_iso_date(game.played_on):
        extra_tags["Date"] = tags.pop("Date")
    root_properties += [format_property(name, tags.get(tag, "")) for name, tag in _TAGS.items()]
    root_properties.append(format_property("RE", _format_result(game)))
    root_properties += [format_property(name, extra_tags.pop(tag, "")) for name, tag in _EXTRA_TAGS.items()]
    root_properties += [
        format_property(name, _pop_player_rating(extra_tags, side)) for name, side in _RATING_PROPERTIES.items()
    ]
    root_properties.append(format_property("TAG", *(f"{name}:{value}" for name, value in extra_tags.items())))
    if is_reversi or not game.has_standard_start:
        # Clear squares explicitly with AE, so that the position is the same for any default setup in a reader.
        standard_start = game.variant.create_position()
        cleared = (
            (standard_start.black | standard_start.white) & ~(start.black | start.white)
            if game.variant is not LOA
            else 0
        )
        for name, squares in (("AE", cleared), ("AB", start.black), ("AW", start.white)):
            root_properties.append(
                format_property(name, *(_format_sgf_square(square, is_reversi) for square in iter_set_bits(squares)))
            )
        root_properties.append(f"PL[{'BW'[start.turn]}]")
    if tree.count_annotations():
        root_properties.append(format_property("C", tree.root.comment))
        nodes = _format_descendant_nodes(tree.root, is_reversi)
    else:
        nodes = [
            f";{'BW'[position.turn]}[{_format_move(position, move, is_reversi)}]"
            for position, move in game.history.iter_plies()
        ]
    rows = [
        "".join(nodes[row_start : row_start + _MOVES_PER_LINE]) for row_start in range(0, len(nodes), _MOVES_PER_LINE)
    ]
    return "\n".join(["(;" + "".join(root_properties), *rows]) + ")\n"


def _is_iso_date(text: str) -> bool:
    """Return whether `text` is YYYY, YYYY-MM or YYYY-MM-DD, the only formats that the SGF date property DT allows."""
    try:
        date.fromisoformat(text + "YYYY-01-01"[len(text) :])
    except ValueError:
        return False
    return bool(re.fullmatch(r"[0-9]{4}(-[0-9]{2}){0,2}", text))


def _pop_player_rating(extra_tags: dict[str, str], side: str) -> str:
    """Remove and return the value of the tag `<side>Rank`, or else `<side>Elo`, from `extra_tags`.

    `side` is "Black" or "White". SGF has one property for both tags, and the parser reads it as an Elo rating if it
    matches `_RATING`. A value that would be parsed as the other tag is therefore skipped. Return "" if neither tag has
    a usable value.
    """
    for tag, is_rating in ((f"{side}Rank", False), (f"{side}Elo", True)):
        if tag in extra_tags and bool(_RATING.fullmatch(extra_tags[tag])) == is_rating:
            return extra_tags.pop(tag)
    return ""


def _format_descendant_nodes(root: GameNode, is_reversi: bool) -> list[str]:
    """Return the SGF text of each descendant of `root`, with sibling variations enclosed in parentheses.

    `is_reversi` selects Reversi move notation instead of Lines of Action notation.
    """
    properties = {nag: name for name, nag in _NAGS_BY_PROPERTY.items()}
    nodes: list[str] = []
    stack: list[GameNode | None] = [root]
    while stack:
        if not (node := stack.pop()):
            nodes[-1] += ")"
            continue
        if node.parent and node.move:
            position, first_nag = node.parent.position, "".join(properties.get(nag, "") for nag in node.nags[:1])
            nag_properties = first_nag + format_property("NAG", *map(str, node.nags[bool(first_nag) :]))
            move = f";{'BW'[position.turn]}[{_format_move(position, node.move, is_reversi)}]"
            move += nag_properties + format_property("C", node.comment)
            if node.starting_comment:
                move = f";{format_property('C', node.starting_comment)}{move}"
            nodes.append(f"({move}" if len(node.siblings) > 1 else move)
        for child in reversed(node.children):
            stack += [None, child] if len(node.children) > 1 else [child]
    return nodes


def _format_sgf_square(square: int, is_reversi: bool) -> str:
    return FILE_NAMES[square % 8] + FILE_NAMES[square // 8] if is_reversi else SQUARE_NAMES[square].upper()


def _format_move(position: Position, move: Move, is_reversi: bool) -> str:
    if is_reversi:
        return "" if move == PASS else _format_sgf_square(move.to_square, is_reversi)
    return "pass" if move == PASS else position.format_move(move).upper().replace("X", ":")


def _format_result(game: Game) -> str:
    if not (outcome := game.outcome):
        return ""
    if outcome.winner is None:
        return "0"
    disc_counts = pgn_tags.compute_final_disc_counts(game)
    suffix = abs(disc_counts[0] - disc_counts[1]) if disc_counts else _TERMINATION_SUFFIXES.get(outcome.termination, "")
    return f"{'BW'[outcome.winner]}+{suffix}"
