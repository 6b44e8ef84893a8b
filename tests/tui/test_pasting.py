import pytest
from textual.events import Paste

from loa_tui.analysis import loading
from loa_tui.rules import LoaError
from loa_tui.rules.variants import LOA
from loa_tui.session.backend import Backend
from tests.support.app_driver import run_app
from tests.support.helpers import CASES_DIRECTORY, NO_SUCH_FILE, SHORTEST_GAME, only_unix, start_game


class RemoteBackend(Backend):
    is_remote = True


@pytest.mark.parametrize("template", ["{}", " '{}' ", '"{}"', "url", pytest.param("escaped", marks=only_unix)])
def test_pasted_path_is_opened_only_in_a_local_session(tmp_path, template):
    (file := tmp_path / "my game.txt").write_text(SHORTEST_GAME)
    pasted = {"escaped": str(file).replace(" ", "\\ "), "url": f"{file.as_uri()}\n"}.get(
        template, template.format(file)
    )
    assert loading.read_pasted_record(pasted, Backend()) == SHORTEST_GAME
    assert loading.read_pasted_record(pasted, RemoteBackend()) == pasted


def test_pasted_path_of_missing_file_raises_an_error(tmp_path):
    with pytest.raises(LoaError, match=NO_SUCH_FILE):
        loading.read_pasted_record(f"{tmp_path}/gone.pgn", Backend())


async def test_pasted_path_of_position_file_opens_a_study(user):
    async with run_app(user) as app:
        app.app.post_message(Paste(str(CASES_DIRECTORY / "brought/diagram-reversi.txt")))
        await app.run_until(lambda: type(app.screen).__name__ == "StudyScreen" and app.screen.ready.is_set())
        assert str(app.board.position).startswith("---------X---X--OX")


async def test_paste_during_game_needs_confirmation(user):
    async with run_app(user, start_game(user, LOA, None)) as app:
        await app.play_moves("b1b3")
        game_screen = app.screen
        for answer in "ny":
            app.app.post_message(Paste(SHORTEST_GAME))
            await app.wait_for_text("Open what you pasted")
            await app.press_keys(answer)
            assert (app.screen is game_screen) == (answer == "n")
        await app.run_until(lambda: type(app.screen).__name__ == "ReviewSummaryScreen")
        assert len(game_screen.game_controller.session.history.moves) == 1


@pytest.mark.parametrize("pasted", ["/", ".", "/" + "a" * 5000], ids=["slash", "dot", "long"])
def test_pasted_non_file_path_is_treated_as_record_text(pasted):
    assert loading.read_pasted_record(pasted, Backend()) == pasted


async def test_same_origin_link_opens_its_game(user):
    session = start_game(user, LOA, None)
    session.play_move(session.history.position.parse_move("b1b3"))
    user.backend = RemoteBackend()
    user.store.invitations.set_page_url("http://loa.test")
    async with run_app(user) as app:
        app.app.post_message(Paste(f"http://other.test/game/{session.stored_game.id}"))
        await app.wait_for_text("nothing is fetched")
        app.app.post_message(Paste(f"http://loa.test/game/{session.stored_game.id}"))
        await app.run_until(lambda: type(app.screen).__name__ == "GameScreen")
        assert len(app.screen.game_controller.session.history.moves) == 1
