"""Routing from URL paths to pages."""

import re
from collections.abc import Callable
from urllib.parse import parse_qsl

from loa_tui.presenters.browser_session import BrowserGameController, BrowserSession
from loa_tui.presenters.lobby import find_aborted_invitation_code
from loa_tui.rules import LoaError, daily
from loa_tui.web.page import Page
from loa_tui.web.pages import setup
from loa_tui.web.pages.account import AccountPage, LinkCodePage
from loa_tui.web.pages.game import DAILY_PATH, GamePage, open_daily_page
from loa_tui.web.pages.home import HomePage, RulesPage
from loa_tui.web.pages.lobby import FriendPage, InvitationPage, LobbyPage
from loa_tui.web.pages.practice import COURSE_PATH, PUZZLES_PATH, CoursePage, PracticePage, PuzzleListPage
from loa_tui.web.pages.review import ReviewPage
from loa_tui.web.pages.tournament import TournamentPage

_STATIC_ROUTES: dict[str, Callable[[BrowserSession], Page]] = {
    "/": HomePage,
    "/rules": RulesPage,
    "/setup": setup.SetupPage,
    "/friend": FriendPage,
    "/you": AccountPage,
    COURSE_PATH: CoursePage,
    PUZZLES_PATH: PuzzleListPage,
    DAILY_PATH: open_daily_page,
}
_LOBBY_PATH, _NEW_GAME_PATH = "/lobby", "/new"
_GAME_PATTERN = re.compile(r"/game/([0-9]{1,15})(/review)?")
_DATED_DAILY_PATTERN = re.compile(rf"{DAILY_PATH}/([0-9-]{{10}})")
_TOURNAMENT_PATTERN = re.compile(r"/tournament/([0-9]{1,15})")
_INVITATION_PATTERN = re.compile(r"/join/([A-Za-z0-9]{1,32})")
_LESSON_PATTERN = re.compile(rf"{COURSE_PATH}/([a-z0-9-]{{1,20}})(?:/([0-9]{{1,2}}))?")
_PUZZLE_PATTERN = re.compile(rf"{PUZZLES_PATH}/([a-z0-9-]{{1,20}})(?:/([a-z0-9-]{{1,30}}))?")


def has_route(path: str) -> bool:
    """Return whether `path`, which must have no query, matches a route."""
    return path in (*_STATIC_ROUTES, _LOBBY_PATH, _NEW_GAME_PATH) or any(
        pattern.fullmatch(path)
        for pattern in (
            _GAME_PATTERN,
            _DATED_DAILY_PATTERN,
            _TOURNAMENT_PATTERN,
            _INVITATION_PATTERN,
            _LESSON_PATTERN,
            _PUZZLE_PATTERN,
        )
    )


def open_page(browser: BrowserSession, url: str) -> Page:
    """Return the page that `browser` gets for `url`, a path with an optional query.

    If a private server has not authorized `browser`, return the page for entering a link code. Raise `LoaError` if
    `url` matches no route or the page can't be opened.
    """
    if browser.is_locked:
        return LinkCodePage(browser, url)
    path, _, query = url.partition("?")
    if path == _LOBBY_PATH:
        return LobbyPage(browser, dict(parse_qsl(query)))
    if path in _STATIC_ROUTES:
        return _STATIC_ROUTES[path](browser)
    if path == _NEW_GAME_PATH:
        return GamePage(browser, setup.open_new_game(browser, dict(parse_qsl(query))), url)
    if match := _GAME_PATTERN.fullmatch(path):
        if match[2]:
            return ReviewPage(browser, int(match[1]))
        if code := find_aborted_invitation_code(browser.user, int(match[1])):
            return InvitationPage(browser, code)
        return GamePage(browser, BrowserGameController.from_id(browser, int(match[1])), path)
    if match := _DATED_DAILY_PATTERN.fullmatch(path):
        return open_daily_page(browser, daily.parse_date(match[1]), is_practice=query == "practice")
    if match := _TOURNAMENT_PATTERN.fullmatch(path):
        return TournamentPage(browser, int(match[1]))
    if match := _INVITATION_PATTERN.fullmatch(path):
        return InvitationPage(browser, match[1].lower())
    if match := _LESSON_PATTERN.fullmatch(path):
        return PracticePage.from_lesson(browser, match[1], int(match[2]) if match[2] else None, dict(parse_qsl(query)))
    if match := _PUZZLE_PATTERN.fullmatch(path):
        return PracticePage.from_puzzles(browser, match[1], match[2])
    raise LoaError("there is no page at this address")
