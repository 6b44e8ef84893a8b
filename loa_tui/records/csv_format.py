"""CSV records, with one game per row. The reader detects the layout, and the writer prevents formula injection."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from loa_tui.records import dialects, move_syntax, pgn_tags, positions, replay, tokenizer
from loa_tui.records.parsed_game import MAX_TAG_COUNT, TOO_MANY_TAGS_MESSAGE, ParsedGame
from loa_tui.rules import Game
from loa_tui.rules.game_tree import GameTree
from loa_tui.text import quote_input

TAG_COLUMNS = ("Event", "Site", "Round", "Opening", "Title", "Void")
"""The extra tags that have a CSV column."""
_HEADER_COLUMNS = ("Game", "Date", "Black", "White", "Result", "Termination", "BlackDiscs", "WhiteDiscs", "TimeControl")
_COLUMNS = (*_HEADER_COLUMNS, *TAG_COLUMNS, "Rules", "GivenPlies", "Daily", "Start", "Moves", "DailyPoints")
HEADER = ",".join(_COLUMNS) + "\n"
# Spreadsheets evaluate a cell that starts with one of these characters, and some split cells at semicolons.
_FORMULA_START = r"""(?=[\s'"]*+[-=+@－＝＋＠])"""


def escape_formula(text: str) -> str:
    """Insert an apostrophe in `text` wherever a spreadsheet could parse the start of a formula."""
    return re.sub(rf"(^|;){_FORMULA_START}", r"\1'", text)


def unescape_formula(cell: str) -> str:
    """Remove the apostrophes that `escape_formula` inserted in `cell`."""
    return re.sub(rf"(^|;)'{_FORMULA_START}", r"\1", cell) if "'" in cell else cell


def format_game(game: Game) -> str:
    """Return the CSV header line and one row for `game`."""
    return format_tree(GameTree(game))


def format_tree(tree: GameTree) -> str:
    """Return the CSV header line and one row for the game in `tree`.

    The row includes the tags of `tree` whose names are in `TAG_COLUMNS`.
    """
    game, tags = tree.game, pgn_tags.build_pgn_tags(tree.game)
    cells = tags | {name: text for name, text in tree.tags.items() if name in TAG_COLUMNS}
    # A spreadsheet would parse a result such as 1-0 as a date.
    cells |= {"Game": game.variant.title, "Result": game.outcome.result if game.outcome else ""}
    cells |= dict(
        zip(("BlackDiscs", "WhiteDiscs"), map(str, pgn_tags.compute_final_disc_counts(game) or ()), strict=False)
    )
    cells |= {"Start": tags.get("FEN", ""), "Moves": " ".join(map(str, game.history.moves))}
    cells["DailyPoints"] = tags.get("Score", "")
    row = io.StringIO()
    csv.writer(row, lineterminator="\n").writerow(escape_formula(cells.get(name, "")) for name in _COLUMNS)
    return HEADER + row.getvalue()


type CellParser = Callable[[str], Iterator[ParsedGame]]
"""A function that parses the games in non-CSV text, such as one cell."""

# The comma is tried last, because names and move lists can contain commas.
_SEPARATORS = "\t;|,"
_SAMPLE_ROW_COUNT = 30
_SAMPLE_LENGTH = 100_000
_LINE = re.compile(r"[^\n]++\n?|\n")
_PGN_OR_SGF = re.compile(r'\s*+(?:\[\w+ +"|\(\s*;)')
# A list literal in Python or JSON syntax.
_LIST_LITERAL = re.compile(r"""\[(?:\s*+['"]?[-\w=]++['"]?,?)*+\s*+\]""")


class Row(NamedTuple):
    """A non-empty CSV row."""

    cells: list[str]
    line_number: int
    """The one-based number of the row's last line."""


class TableLayout(NamedTuple):
    """The detected separator, header and moves column of a CSV table."""

    separator: str
    preamble_line_count: int
    """The number of title and header lines before the first game."""
    header: list[str]
    """The column names, or an empty list if the table has no header."""
    moves_column: int | None
    """The index of the column with the moves, or None in a table of positions."""


def detect_table_layout(text: str, parse_cell: CellParser) -> TableLayout | None:
    """Return the separator, header and moves column of the CSV `text`, or None if `text` is not a table.

    `parse_cell` is the parser for non-CSV game text. `text` is not treated as a table if it has no header row and
    `parse_cell` parses the entire text as valid games, as for `Ann,f5d6c3`.
    """
    if _PGN_OR_SGF.match(text):
        return None
    sample = text[:_SAMPLE_LENGTH]
    rows_by_separator = {
        separator: _read_sample_rows(sample, separator) for separator in _SEPARATORS if separator in sample
    }
    for detect in (_detect_layout_from_header, _detect_layout_from_rows):
        for separator, rows in rows_by_separator.items():
            if layout := detect(rows, separator, parse_cell):
                sampled_text = "".join(islice(_iter_lines(sample), rows[-1].line_number))
                return (
                    None
                    if not layout.header and _is_valid_non_csv_record(sampled_text, layout, rows, parse_cell)
                    else layout
                )
    return None


def _read_sample_rows(text: str, separator: str) -> list[Row]:
    reader = csv.reader(_iter_lines(text), delimiter=separator, skipinitialspace=True)
    non_empty_rows = (Row(cells, reader.line_num) for cells in map(_strip_and_unescape_cells, reader) if any(cells))
    return list(islice(non_empty_rows, _SAMPLE_ROW_COUNT))


def _iter_lines(text: str) -> Iterator[str]:
    """Iterate over the lines of `text`, without copying it as `StringIO` would (at 4 bytes per character)."""
    return (line[0] for line in _LINE.finditer(text))


def _strip_and_unescape_cells(cells: list[str]) -> list[str]:
    return [unescape_formula(cell.strip()) for cell in cells]


def _detect_layout_from_header(rows: list[Row], separator: str, parse_cell: CellParser) -> TableLayout | None:
    """Find the header, the first of `rows` with at least two known column names, and return the table layout.

    Return None if there is no header. `separator` is the delimiter that `rows` were split at. If the header names no
    moves column, or several, the column is chosen by parsing the data cells with `parse_cell`.
    """
    for index, (header, line_number) in enumerate(rows):
        header_names, data_rows = [dialects.resolve_tag_name(name) for name in header], rows[index + 1 :]
        is_player_heading = header[0].startswith(("Black:", "White:")) and rows[0].cells[0].startswith("Game: ")
        if sum(map(bool, header_names)) < 2 or len(header) > MAX_TAG_COUNT or is_player_heading:
            continue
        candidate_columns = [column for column, header_name in enumerate(header_names) if header_name == "moves"]
        candidate_columns = candidate_columns or next(
            filter(None, (_list_columns_containing_moves(row, parse_cell) for row in data_rows)), []
        )
        position_cells = [
            _get_cell_text(row, column)
            for row in data_rows
            for column, header_name in enumerate(header_names)
            if header_name == "fen"
        ]
        has_positions = any(positions.find_position(cell) for cell in position_cells)
        square_counts = {
            column: sum(tokenizer.count_square_names(_get_cell_text(row, column).lower()) for row in data_rows)
            for column in candidate_columns
        }
        moves_column = max(candidate_columns, key=square_counts.__getitem__, default=None)
        if moves_column is not None and (
            square_counts[moves_column]
            or has_positions
            or not any(_get_cell_text(row, moves_column) for row in data_rows)
        ):
            return TableLayout(separator, line_number, header, moves_column)
        if has_positions and not candidate_columns:
            return TableLayout(separator, line_number, header, None)
    return None


def _detect_layout_from_rows(rows: list[Row], separator: str, parse_cell: CellParser) -> TableLayout | None:
    """Infer the layout of a CSV table from its data `rows`, which were split at `separator`.

    Return None unless the rows have equal cell counts, and `parse_cell` finds legal moves in the same column of at
    least half of the rows.
    """
    first_index = next(
        (index for index, row in enumerate(rows) if _list_columns_containing_moves(row, parse_cell)), None
    )
    if first_index is None:
        return None
    preamble_rows, game_rows, cells = rows[:first_index], rows[first_index:], rows[first_index].cells
    moves_column, *other_columns = _list_columns_containing_moves(game_rows[0], parse_cell)
    if (
        other_columns
        or len(cells) < 2
        or any(len(row.cells) != len(cells) and _count_square_names(row.cells) for row in game_rows)
    ):
        return None
    # The separator may delimit the moves of a single game, and not columns.
    if _count_square_names(cells[moves_column + 1 : moves_column + 2]) or any(
        _count_square_names(row.cells) > 1 for row in preamble_rows
    ):
        return None
    if 2 * sum(_cell_contains_legal_opening(_get_cell_text(row, moves_column), parse_cell) for row in game_rows) < len(
        game_rows
    ):
        return None
    header = (
        preamble_rows[-1].cells
        if preamble_rows and _could_be_header_row(preamble_rows[-1].cells, len(cells), moves_column)
        else []
    )
    return TableLayout(separator, preamble_rows[-1].line_number if preamble_rows else 0, header, moves_column)


def _could_be_header_row(cells: list[str], column_count: int, moves_column: int) -> bool:
    return (
        len(cells) == column_count
        and bool(cells[moves_column])
        and not any(":" in cell or cell.isdecimal() for cell in cells)
    )


def _get_cell_text(row: Row, column: int) -> str:
    return row.cells[column] if column < len(row.cells) else ""


def _count_square_names(cells: list[str]) -> int:
    return tokenizer.count_square_names(move_syntax.normalize_move_text(" ".join(cells)))


def _list_columns_containing_moves(row: Row, parse_cell: CellParser) -> list[int]:
    return [
        column
        for column, cell in enumerate(row.cells[:MAX_TAG_COUNT])
        if _cell_contains_legal_opening(cell, parse_cell)
    ]


def _cell_contains_legal_opening(cell: str, parse_cell: CellParser) -> bool:
    return _count_square_names([cell]) > 1 and replay.is_legal_from_standard_start(
        _parse_moves_cell(cell, parse_cell).move_groups[0]
    )


def _is_valid_non_csv_record(text: str, layout: TableLayout, rows: list[Row], parse_cell: CellParser) -> bool:
    results = [game for parsed_game in parse_cell(text) for game in replay.replay_games(parsed_game, None)]
    game_count = sum(
        row.line_number > layout.preamble_line_count and _count_square_names(row.cells) > 1 for row in rows
    )
    return len(results) >= game_count and all(isinstance(game, Game) for game in results)


def parse_games(text: str, layout: TableLayout, parse_cell: CellParser) -> Iterator[ParsedGame]:
    """Yield a parsed game for each row of the CSV `text`, using the separator and columns in `layout`.

    `parse_cell` parses the cell that contains the moves. Repeated header rows, and rows such as totals that describe no
    game, are skipped.
    """
    lines = _iter_lines(text)
    title = "".join(islice(lines, layout.preamble_line_count))
    reader = csv.reader(lines, delimiter=layout.separator, skipinitialspace=True, strict=True)
    while True:
        try:
            cells = _strip_and_unescape_cells(next(reader))
        except StopIteration:
            return
        except csv.Error as error:
            line_number = layout.preamble_line_count + reader.line_num
            yield ParsedGame(
                error=f"its row, which ends on line {line_number}, has a stray quote or is too long ({error})"
            )
            continue
        if cells != layout.header and (parsed_game := _parse_row(cells, layout, parse_cell)):
            dialects.set_unsupported_variant_tag(parsed_game, title)
            yield parsed_game


def _parse_row(cells: list[str], layout: TableLayout, parse_cell: CellParser) -> ParsedGame | None:
    if len(cells) > MAX_TAG_COUNT:
        return ParsedGame(error=TOO_MANY_TAGS_MESSAGE)
    moves = "" if layout.moves_column is None else _get_cell_text(Row(cells, 0), layout.moves_column)
    parsed_game = _parse_moves_cell(moves, parse_cell)
    columns = enumerate(zip_longest(layout.header, cells, fillvalue=""))
    other_cells = [(name, cell) for column, (name, cell) in columns if column != layout.moves_column]
    if layout.header and (len(other_cells) > 1 or any(dialects.resolve_tag_name(name) for name, _ in other_cells)):
        dialects.add_aliased_tags(
            parsed_game,
            {name or f"Column{column_number}": cell for column_number, (name, cell) in enumerate(other_cells, 1)},
        )
    else:
        _add_title_and_result_tags(parsed_game, [cell for _, cell in other_cells if cell], layout.separator)
    dialects.normalize_result_tag(parsed_game)
    if layout.header and any(cells[len(layout.header) :]):
        parsed_game.error = (
            f"its row has {len(cells)} cells, and the header {len(layout.header)}; a name may need quotes"
        )
    elif not (moves or parsed_game.tags.keys() & {"fen", "variant"}):
        if not (_count_square_names(cells) > 1 or parsed_game.tags.keys() >= {"black", "white"}):
            return None
        parsed_game.error = "its row has nothing in the column of the moves"
    return parsed_game


def _add_title_and_result_tags(parsed_game: ParsedGame, cells: list[str], separator: str) -> None:
    """Join `cells` with `separator`, and store the text as the Title tag of `parsed_game`.

    A cell that contains a game result, such as "1-0", also sets the result tag. Existing tags are not overwritten.
    """
    parsed_game.raw_tags.setdefault("Title", separator.join(cells))
    for tokens in (tokenizer.tokenize_line(move_syntax.normalize_move_text(cell)) for cell in cells):
        if len(tokens) == 1 and tokens[0]["result"]:
            parsed_game.tags.setdefault("result", tokens[0]["result"])


def _parse_moves_cell(cell: str, parse_cell: CellParser) -> ParsedGame:
    """Parse the CSV `cell` with `parse_cell`, and return the game in it.

    The `error` field of the returned game is set if a non-empty `cell` does not contain exactly one game.
    """
    parsed_games = (
        list(islice(parse_cell(re.sub(r"""[]['"]""", "", cell) if _LIST_LITERAL.fullmatch(cell) else cell), 2))
        if cell
        else []
    )
    parsed_game = (
        parsed_games[0]
        if parsed_games
        else ParsedGame(error=f"{quote_input(cell)} is not a list of moves" if cell else "")
    )
    parsed_game.move_groups = [list(chain.from_iterable(parsed_game.move_groups))]
    if len(parsed_games) > 1:
        parsed_game.error = "its cell has more than one game"
    return parsed_game
