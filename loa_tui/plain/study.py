"""Plain-mode REPL for the analysis board."""

from functools import partial

from loa_tui.analysis import openings
from loa_tui.analysis.game_index import catalog
from loa_tui.analysis.game_index.catalog import IndexMetadata
from loa_tui.analysis.loaded_games import LoadedGames
from loa_tui.analysis.study import collection, live_analysis, study
from loa_tui.analysis.study.collection import GameCollection
from loa_tui.analysis.study.live_analysis import LiveAnalyzer, MultiPvResult
from loa_tui.analysis.study.study import Study
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.plain import position_queries
from loa_tui.plain.console import Console, run_interruptible
from loa_tui.presenters.notifications import NotificationPresenter
from loa_tui.records import movetext
from loa_tui.rules import LoaError
from loa_tui.rules.game_tree import MAX_LINE_PLY_COUNT
from loa_tui.session.user_session import UserSession
from loa_tui.text import format_sentence, join_words, pluralize, quote_input

ANALYSIS_SECONDS = 1.0
"""Search time for each analysis request."""
_HELP = """Type a move for either side. A new one begins a variation.
next, back, start, end: step along this line. next 2: takes the second move tried here. main: leaves a variation.
lines: the best three lines. values: a value for every move. best: plays the best. played: what was played here.
opening: its name. book: the opening book's moves. turn: turns a game to start with f5. mirror: the next way round.
databases: lists those that played can look in. database 1: chooses one.
board, pieces, groups, moves, row 4: the position. list: this line's moves. tree: every line, with its notes.
comment and your words. mark and one of ! ? !! ?? !? ?!. promote, delete, undo.
name and a name. export: prints it as PGN. export and a file's name: writes that file. transcript: as f5d6c3.
studies: lists yours. open 3: opens one. remove 3: deletes one, and restore brings it back.
stop: leaves the study. Each change is saved."""
_MAX_LISTED_GAME_COUNT = 20
_PLY_OFFSETS = {"next": 1, "back": -1, "start": -MAX_LINE_PLY_COUNT, "end": MAX_LINE_PLY_COUNT}
_STUDY_ACTIONS = {
    "promote": Study.promote_variation,
    "delete": Study.delete_move,
    "undo": Study.undo_change,
    "main": Study.return_to_main_line,
}


def parse_integer(text: str) -> int:
    if not (text.isdecimal() and len(text) < 19):
        raise LoaError(f"{quote_input(text)} is not a number")
    return int(text)


class StudyRepl:
    """Command loop for navigating, editing and analyzing a study."""

    def __init__(self, console: Console, initial_study: Study, games: GameCollection | None = None) -> None:
        self.console, self.user, self._games = console, initial_study.user, games
        self._open_study(initial_study)

    def _open_study(self, new_study: Study) -> None:
        self.study = new_study
        self._analyzer = LiveAnalyzer(new_study.node.position, self.user.backend)
        self._last_result: MultiPvResult | None = None
        self.console.print_lines(
            f"Study: {new_study.name}. Type help for the commands.",
            *map(format_sentence, new_study.tree.warnings),
        )

    def run(self) -> None:
        self._print_current_node()
        self.console.read_commands(self._dispatch_command)

    def _print_current_node(self) -> None:
        node, history = self.study.node, self.study.history
        move_number = self.user.settings.numbering.get_move_number(history, max(node.ply - 1, 0))
        location_text = f"Move {move_number}. {self.study.describe_last_moves()}" if node.ply else "The start."
        child_moves = [
            f"{move_number} {child.move_text}{child.nag_suffix}" for move_number, child in enumerate(node.children, 1)
        ]
        self.console.print_lines(
            location_text
            + (f" Marked {node.nag_suffix.strip()}." if node.nags else "")
            + ("" if node.is_mainline else " This is a variation."),
            node.combined_comment,
            self.study.describe_opening(),
            str(history.outcome or f"{history.position.turn.display_name} to move.")
            + (f" Next: {join_words(child_moves, 'or')}." if child_moves else ""),
        )
        if save_error := self.study.version and self.user.save_error:
            self.console.print_lines(f"This study is not being saved. {format_sentence(save_error)}")

    def _dispatch_command(self, args: list[str]) -> bool:
        if args == ["stop"]:
            return True
        if lines := self._run_command_with_text_output(args):
            self.console.print_lines(*lines)
        else:
            self._run_tree_command(args)
            self._print_current_node()
        return False

    def _run_command_with_text_output(self, args: list[str]) -> list[str]:
        """Run the tokenized command `args` if the command produces its own output, and return the output lines.

        Return an empty list for any other command, such as a move or a navigation command.
        """
        current_study, argument_text = self.study, " ".join(self.console.raw_args[1:])
        match args:
            case ["help" | "?"]:
                return [_HELP]
            case ["lines" | "analyse" | "values" as kind]:
                self._last_result = self._analyze_position(kind == "values")
                return _format_analysis_lines(self._last_result, kind == "values")
            case ["played"]:
                return self._format_move_stats()
            case ["book"]:
                position, result = current_study.node.position, self._last_result
                return openings.describe_book_moves(
                    position,
                    openings.look_up_book_moves(self.user, current_study.history),
                    result if result and result.position == position else None,
                )
            case ["transcript"]:
                return [current_study.as_transcript() or "No move has been played."]
            case ["databases"]:
                numbered_indexes = enumerate(self._list_indexed_game_collections(), 1)
                return [
                    f"0. {collection.OWN_GAMES_NAME}",
                    *(f"{number}. {metadata.name}, {metadata.count:,} games" for number, metadata in numbered_indexes),
                ]
            case ["database", number]:
                self._games = self._load_game_collection(parse_integer(number))
                return [f"Now played looks in {self._games.name}."]
            case ["groups"]:
                return [position_queries.format_connected_groups(current_study.node.position)]
            case ["list"]:
                return [
                    ", ".join(node.move_text + node.nag_suffix for node in current_study.node.get_path()[1:])
                    or "No move has been played."
                ]
            case ["tree"]:
                return [
                    movetext.wrap_tokens(movetext.format_movetext_tokens(current_study.tree.root))
                    or "No move has been played."
                ]
            case ["export", *_]:
                return [
                    study.export_study(current_study, argument_text) if argument_text else current_study.to_record()
                ]
            case ["name", _, *_]:
                current_study.rename(argument_text)
                return [f"It is saved as {current_study.name}."]
            case ["studies"]:
                return format_study_list(self.user)
            case ["remove", number]:
                study.delete_study(self.user, parse_integer(number))
                return [f"Study {int(number)} is deleted. Type restore to bring it back."]
            case ["restore"]:
                return [f"{study.restore_last_deleted_study(self.user).name} is back."]
        return list(filter(None, [position_queries.run_position_query(current_study.history, args)]))

    def _run_tree_command(self, args: list[str]) -> None:
        current_study = self.study
        match args:
            case [command] if command in _PLY_OFFSETS:
                current_study.move_current_node_by_plies(_PLY_OFFSETS[command])
            case [command] if command in _STUDY_ACTIONS:
                _STUDY_ACTIONS[command](current_study)
            case ["next", number]:
                if not 0 < parse_integer(number) <= len(current_study.node.children):
                    raise LoaError(f"{pluralize(len(current_study.node.children), 'move')} can follow here")
                current_study.node = current_study.node.children[int(number) - 1]
            case ["comment", *_]:
                current_study.set_comment(" ".join(self.console.raw_args[1:]))
            case ["mark", *mark]:
                current_study.set_glyph("".join(mark))
            case ["best"]:
                current_study.play_move(self._analyze_position(False).lines[0].move)
            case ["turn" | "mirror" as transform_name]:
                current_study.apply_symmetry(
                    (
                        study.find_symmetry_to_f5_opening
                        if transform_name == "turn"
                        else study.find_symmetry_to_next_orientation
                    )(current_study.tree.game)
                )
            case ["open", number]:
                self._open_study(Study.from_id(self.user, parse_integer(number)))
            case _:
                current_study.play_move(position_queries.parse_move(current_study.node.position, args))

    def _analyze_position(self, all_moves: bool) -> MultiPvResult:
        if outcome := (history := self.study.history).outcome:
            raise LoaError(f"the game is over here. {outcome}")
        self.user.fair_play.check_analysis_allowed(history)

        def run_search(search_limits: SearchLimits) -> list[MultiPvResult]:
            return list(self._analyzer.iter_analysis(history, search_limits, all_moves, ANALYSIS_SECONDS))

        return run_interruptible(run_search)[-1]

    def _list_indexed_game_collections(self) -> list[IndexMetadata]:
        return catalog.list_available_indexes(self.study.tree.game.variant, self.user.backend)

    def _load_game_collection(self, list_index: int) -> GameCollection:
        """Load the game collection numbered `list_index` in the output of the `databases` command.

        If `list_index` is 0, load the user's own games.
        """
        if not list_index:
            return run_interruptible(collection.create_user_games_loader(self.user))
        if not (selected := self._list_indexed_game_collections()[list_index - 1 : list_index]):
            raise LoaError(f"there is no database {list_index}; type databases for the list")
        restricted_daily_dates = self.user.fair_play.list_restricted_daily_dates()
        return run_interruptible(partial(catalog.open_index, selected[0], restricted_daily_dates, None)).to_collection()

    def _format_move_stats(self) -> list[str]:
        position = self.study.node.position
        self.user.fair_play.check_analysis_allowed(self.study.history)
        self._games = games = self._games or self._load_game_collection(
            1 if self._list_indexed_game_collections() else 0
        )
        return [
            f"{position.format_move(move)}: {pluralize(count, 'game')}, won {wins}, drawn {draws}, lost {losses}."
            for move, count, wins, draws, losses in games.get_move_stats(position)
        ] or [f"No game in {games.name} came here."]


def run_study_repl(console: Console, user: UserSession, loaded_games: LoadedGames) -> None:
    """Open a game of `loaded_games` on the analysis board. The user selects the game if there are several."""
    games = loaded_games.to_collection()
    console.periodic_task = NotificationPresenter(user).retry_pending_writes
    console.print_lines(*map(format_sentence, loaded_games.problems))
    if len(loaded_games.games) == 1:
        StudyRepl(console, Study.from_game(user, loaded_games.trees[0])).run()
        return
    prompt = (
        f"There are {games.game_count:,} games. Type a number to study one, find and some words to search, or quit."
    )

    def dispatch_command(args: list[str]) -> None:
        if args[0] in ("find", "list"):
            matching_indexes = games.search_game_indexes(" ".join(args[1:]))
            console.print_lines(
                *(
                    ", ".join(filter(None, games.get_row_cells(index).values()))
                    for index in matching_indexes[:_MAX_LISTED_GAME_COUNT]
                )
            )
            truncation_note = (
                f" Those are the first {_MAX_LISTED_GAME_COUNT}." if matching_indexes[_MAX_LISTED_GAME_COUNT:] else ""
            )
            console.print_lines(f"Found {pluralize(len(matching_indexes), 'game')}.{truncation_note}")
            return
        if len(args) == 1 and args[0].isdecimal() and 0 < parse_integer(args[0]) <= games.game_count:
            StudyRepl(console, Study.from_game(user, games.get_tree(int(args[0]) - 1)), games).run()
        console.print_lines(prompt)

    console.print_lines(prompt)
    console.read_commands(dispatch_command)


def format_study_list(user: UserSession) -> list[str]:
    return [f"{row.id}. {row.name}" for row in study.list_studies(user)] or ["You have no study yet."]


def _format_analysis_lines(result: MultiPvResult, all_moves: bool) -> list[str]:
    position, source_text = result.position, "from the book" if result.is_from_book else f"at depth {result.depth}"
    if result.replaces_book_scores:
        source_text += ", which replaces the book's values"
    lines = [f"For {position.turn.display_name}, {'exactly' if result.is_exact else source_text}:"]
    for line in result.lines if all_moves else result.list_displayed_lines():
        moves = (
            position.format_move(line.move) if all_moves else live_analysis.format_principal_variation(position, line)
        )
        lines.append(f"{moves}: {live_analysis.describe_score(position, line)}.")
    return lines
