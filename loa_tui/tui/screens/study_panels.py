"""Opening explorer and live analysis worker of the analysis board."""

import time
from collections.abc import Callable
from functools import partial

from textual.timer import Timer

from loa_tui.analysis.game_index import catalog
from loa_tui.analysis.game_index.catalog import IndexMetadata
from loa_tui.analysis.study import collection
from loa_tui.analysis.study.collection import GameCollection
from loa_tui.analysis.study.live_analysis import LiveAnalyzer, MultiPvResult
from loa_tui.analysis.study.study import Study
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.rules import History, LoaError
from loa_tui.text import format_sentence
from loa_tui.tui.base_screen import BaseScreen
from loa_tui.tui.widgets.analysis_panel import MoveStatsTable
from loa_tui.tui.widgets.body import ActionRequested

_PROGRESS_INTERVAL_SECONDS = 0.2


def build_game_load_progress_callback(screen: BaseScreen) -> Callable[[int], None]:
    """Return a thread-safe callback that shows the number of loaded games on `screen`, at a throttled rate."""
    next_report_time = time.monotonic() + _PROGRESS_INTERVAL_SECONDS

    def report_progress(game_count: int) -> None:
        nonlocal next_report_time
        if time.monotonic() >= next_report_time:
            next_report_time = time.monotonic() + _PROGRESS_INTERVAL_SECONDS
            screen.post_message(ActionRequested(partial(screen.show_message, f"Reading… {game_count:,} games")))

    return report_progress


class Explorer:
    """The opening explorer, which lists the moves that were played from the current position of `study` in the
    collection `games`.

    The list is displayed in `widget`. If `games` is None, the explorer loads the variant's most recently used game
    index, or else the user's own games.
    """

    def __init__(self, screen: BaseScreen, study: Study, widget: MoveStatsTable, games: GameCollection | None) -> None:
        self.games = games
        self._screen, self._study, self._widget = screen, study, widget
        self._source: IndexMetadata | None = None
        """Metadata of the last requested index, or None for the user's own games."""

    def _list_game_sources(self) -> list[IndexMetadata | None]:
        return [*catalog.list_available_indexes(self._study.tree.game.variant, self._screen.user.backend), None]

    def ensure_games_loaded(self) -> None:
        """Start loading the most recently used game index, or else the user's own games.

        Do nothing if `games` is already set, or the screen's background worker is busy.
        """
        if not (self.games or self._screen.background_worker.is_busy):
            self._load_games(self._list_game_sources()[0])

    def load_next_game_collection(self) -> None:
        """Load the next game collection, cycling through the game indexes by name and then the user's own games.

        Raise `LoaError` if the current collection is the only collection.
        """
        sources = sorted(
            self._list_game_sources(), key=lambda metadata: (metadata is None, metadata.name if metadata else "")
        )
        names = [metadata.name if metadata else collection.OWN_GAMES_NAME for metadata in sources]
        current_name = (
            self.games.name if self.games else self._source.name if self._source else collection.OWN_GAMES_NAME
        )
        if names == [current_name]:
            raise LoaError("there is no database of this game to look in; open a folder of games under Study")
        self._load_games(sources[(names.index(current_name) + 1) % len(names) if current_name in names else 0])

    def _load_games(self, source: IndexMetadata | None) -> None:
        screen, self.games, self._source = self._screen, None, source
        if source:
            open_index = partial(
                catalog.open_index,
                source,
                screen.user.fair_play.list_restricted_daily_dates(),
                build_game_load_progress_callback(screen),
            )
            screen.background_worker.run_task(
                lambda search_limits: open_index(search_limits).to_collection(), self._on_games_loaded
            )
        else:
            screen.background_worker.run_task(collection.create_user_games_loader(screen.user), self._on_games_loaded)

    def _on_games_loaded(self, games: GameCollection) -> None:
        self.games = games
        self._screen.update_view()

    def show_move_stats(self) -> None:
        history, games = self._study.history, self.games
        try:
            self._screen.user.fair_play.check_analysis_allowed(history)
            move_stats = games.get_move_stats(history.position) if games else []
        except LoaError as error:
            self._widget.set_stats(history.position, [], format_sentence(error))
            return
        empty_message = f"No game in {games.name} came here." if games else "Reading the games…"
        self._widget.set_stats(history.position, move_stats, empty_message, games.name if games else "")


# Poll quickly until the first result arrives, and then at a lower rate.
_FIRST_POLL_SECONDS = 0.03
_POLL_SECONDS = 0.2


class LiveAnalysis:
    """Background search of the current position. The screen polls the latest result, which limits the repaint rate."""

    def __init__(self, screen: BaseScreen, start: History, on_change: Callable[[], object]) -> None:
        self.result: MultiPvResult | None = None
        self.denial_reason = ""
        """Reason why fair play forbids analyzing the position, or an empty string."""
        self._screen, self._on_change = screen, on_change
        self._analyzer = LiveAnalyzer(start.start, screen.user.backend)
        self._request: tuple[History, bool] | None = None
        self._search_limits: SearchLimits | None = None
        self._thread_output: tuple[SearchLimits, MultiPvResult | None, bool] | None = None
        """Latest output of the search thread: (its search limits, its result, whether it has finished)."""
        self._timer: Timer | None = None

    @property
    def is_running(self) -> bool:
        return self._search_limits is not None

    def analyze_position(self, history: History, all_moves: bool) -> None:
        """Start a background search of the last position of `history`, scoring every legal move if `all_moves` is true.

        A repeated call with the same `history` does nothing, unless `all_moves` has changed from false to true.
        """
        if self._request and self._request[0] == history and (self._request[1] or not all_moves):
            return
        previous_result = self.result if self._request and self._request[0] == history else None
        self.reset()
        self._request, self.result = (history, all_moves), previous_result
        if history.outcome:
            return
        try:
            self._screen.user.fair_play.check_analysis_allowed(history)
        except LoaError as error:
            self.result, self.denial_reason = None, str(error)
            return
        self._search_limits = SearchLimits()
        self._screen.run_worker(
            partial(self._run_search, history, all_moves, self._search_limits), thread=True, description="live"
        )
        self._timer = self._screen.set_timer(_FIRST_POLL_SECONDS, self._poll_search_result)

    def stop(self) -> None:
        """Cancel the search and keep its last result."""
        if self._search_limits:
            self._search_limits.cancel()
        if self._timer:
            self._timer.stop()
        self._search_limits = self._timer = None

    def reset(self) -> None:
        """Cancel the search and clear `result`, so that the next `analyze_position` call starts a new search."""
        self.stop()
        self._request, self.result, self.denial_reason = None, None, ""

    def _run_search(self, history: History, all_moves: bool, search_limits: SearchLimits) -> None:
        result = None
        for result in self._analyzer.iter_analysis(history, search_limits, all_moves):
            self._thread_output = (search_limits, result, False)
        if not search_limits.cancelled:
            self._thread_output = (search_limits, result, True)

    def _poll_search_result(self) -> None:
        if not self._search_limits:
            return
        search_limits, result, is_finished = self._thread_output or (None, None, False)
        if search_limits is self._search_limits and (result is not self.result or is_finished):
            self.result = result or self.result
            if is_finished:
                self.stop()
            self._screen.perform_action(self._on_change)
        if self._search_limits:
            self._timer = self._screen.set_timer(
                _POLL_SECONDS if self.result else _FIRST_POLL_SECONDS, self._poll_search_result
            )
