"""The home, rules and error pages."""

from collections.abc import Callable, Mapping
from typing import override

from loa_tui import lessons
from loa_tui.game.setup import GameSetup
from loa_tui.lessons.course import LessonKind, list_lessons
from loa_tui.presenters import experience, lobby, saved_games, tournament
from loa_tui.presenters.browser_session import BrowserSession
from loa_tui.rules import LoaError
from loa_tui.rules.levels import AUTO
from loa_tui.rules.variants import LOA
from loa_tui.text import format_sentence
from loa_tui.web import components
from loa_tui.web.components import Component
from loa_tui.web.page import Page, Params
from loa_tui.web.pages.account import build_game_list_handlers, build_game_row, parse_experience
from loa_tui.web.pages.lobby import build_invitation_link, build_live_game_link
from loa_tui.web.pages.setup import build_new_game_path
from loa_tui.web.pages.tournament import build_tournament_links

_GAME_PAGE_SIZE = 5
_KEY_HELP = {
    "Arrows, h j k l": "Move over the board",
    "Enter, Space": "Pick up a piece, or play on this square",
    "b1b3, f5": "Type a move",
    "Tab": "The next piece that can move, or the next legal square",
    "Esc": "Put the piece down, or go home",
    "m": "Choose a magic disc, in Force Rollover",
    ", and .": "Look back and forward through the moves",
    "u, i, v": "Undo, hint, flip the board",
    "o, R": "Offer a draw; resign or abort",
    "t, w, p": "Afterwards: the next level, review, play again",
}


class HomePage(Page):
    title = "Lines of Action"
    allows_auto_navigation = depends_on_lobby = True

    def __init__(self, browser: BrowserSession) -> None:
        super().__init__(browser)
        self._games = saved_games.GameList(_GAME_PAGE_SIZE, only_resumable=True)
        self._shows_experience_answers = False

    @override
    def get_handlers(self) -> Mapping[str, Callable[[Params], object]]:
        return {
            "play": self._redirect_to_default_new_game,
            "ask-experience": self._toggle_experience_answers,
            "experience": self._start_game_with_experience,
            **build_game_list_handlers(self.browser, self._games),
        }

    def _toggle_experience_answers(self, params: Params) -> None:
        self._shows_experience_answers = not self._shows_experience_answers

    def _start_game_with_experience(self, params: Params) -> None:
        answer = parse_experience(params, "value")
        experience.answer_question(self.browser.get_or_register_user(), answer)
        self._redirect_to_default_new_game(params)

    def _redirect_to_default_new_game(self, params: Params) -> None:
        self.next_path = build_new_game_path(self.user, GameSetup(LOA, AUTO))

    @override
    def build_components(self) -> list[Component]:
        return [
            components.build_image("/static/banner.webp", ""),
            components.build_paragraph(f"{LOA.goal} A piece moves as many squares as there are pieces on its line."),
            *self._build_play_buttons(),
            components.build_button_row(
                components.build_link("Play a friend", "/friend"), components.build_link("Daily", "/daily")
            ),
            *components.build_section("Under way", self._build_ongoing_activity_links()),
            components.build_heading("More"),
            components.build_link("Learn", "/learn", "Lessons and puzzles", key="t"),
            components.build_link(
                "Set up a game", "/setup", "Reversi and more, any level, or two at one screen", key="n"
            ),
            components.build_link("Lobby", "/lobby", "Offers, tournaments, and games to watch"),
            components.build_link("You", "/you", "Your games, name and devices"),
        ]

    def _build_play_buttons(self) -> list[Component]:
        play_button = components.build_button("Play", "play", is_primary=True)
        if not experience.should_ask_experience(self.user):
            return [play_button]
        answer_buttons = [
            components.build_button(label, "experience", value, f"Start at {experience.format_starting_level(value)}")
            for value, label in experience.LABELS.items()
        ]
        question_button = components.build_button(experience.QUESTION, "ask-experience", key="e")
        return [
            components.build_button_row(play_button, question_button),
            *(answer_buttons if self._shows_experience_answers else []),
        ]

    def _build_ongoing_activity_links(self) -> list[Component]:
        user = self.user
        items = [
            *map(build_live_game_link, lobby.list_active_game_rows(user)),
            *(
                components.build_link(challenge.headline, "/lobby", challenge.config_text)
                for challenge in lobby.list_incoming_challenges(user)
            ),
            *build_tournament_links(tournament.list_joined_tournament_summaries(user)),
            *map(build_invitation_link, lobby.list_invitation_rows(user)),
            *(
                components.build_link(f"You {row.value}", f"/game/{row.game_id}")
                for row in saved_games.list_unseen_result_rows(user)
            ),
        ]
        games = self._games.build_view(user)
        for index, entry in enumerate(games.entries):
            note, key = f"{entry.title}, {entry.status}", "" if index else "r"
            items.append(build_game_row(entry, components.build_link("Continue", f"/game/{entry.id}", note, key)))
        return [*items, components.build_button("More unfinished games", "more")] if games.has_older else items


class RulesPage(Page):
    path, title = "/rules", "Rules and keys"
    is_auxiliary = True

    @override
    def build_components(self) -> list[Component]:
        items = [
            components.build_link(f"Learn {lesson.variant.title}", f"/learn/{lesson.variant.key}")
            for lesson in list_lessons()
            if lesson.kind is LessonKind.TUTORIAL
        ]
        for chapter in lessons.CHAPTERS:
            items += components.build_section(
                chapter.title, [components.build_paragraph(text, lead) for lead, text in chapter.paragraphs]
            )
        return [*items, components.build_heading("Keys"), components.build_table(["Key", "Does"], _KEY_HELP.items())]


class ErrorPage(Page):
    """A page that displays `error`. It replaces the page at `path`, which raised that error."""

    title = "Lines of Action"

    def __init__(self, browser: BrowserSession, path: str, error: LoaError) -> None:
        super().__init__(browser)
        self.path, self._error = path, error

    @override
    def build_components(self) -> list[Component]:
        return [
            components.build_paragraph(format_sentence(self._error)),
            components.build_link("Go to the start", "/", is_primary=True),
        ]
