"""Tests of `loa opening`, `loa diagram`, and opening information in reviews and plain mode."""

import json

import pytest
from PIL import Image

from loa_tui.engine.book import list_book_moves
from loa_tui.game import new_games, saved_games
from loa_tui.rules import WHITE, Game
from loa_tui.rules.variants import REVERSI
from loa_tui.storage.files import STORE_FILE_NAME
from tests.plain.test_repl import run_repl_script
from tests.support.helpers import (
    SHORTEST_GAME,
    build_history,
    execute_sql,
    play_moves,
    run_cli,
    start_game,
    start_live_game,
)

TIGER = "f5 d6 c3 d3 c4"
OFF_BOOK = f"{TIGER} f4 f6 f7 e6"


@pytest.mark.parametrize("args", [["f5d6c3d3c4"], TIGER.split(), ['[Black "A"]\n1. f5 d6 2. c3 d3 3. c4 *']])
def test_opening_command_accepts_any_record_format(args):
    book = [
        {"move": str(move), "value": value} for move, value in list_book_moves(build_history("reversi", TIGER).position)
    ]
    assert json.loads(run_cli("opening", *args, "--json")[1]) == {"name": "Tiger", "book": book}


def test_opening_command_accepts_start_or_off_book_position():
    assert json.loads(run_cli("opening", "--json")[1])["name"] is None
    assert len(json.loads(run_cli("opening", "--game", "reversi", "--json")[1])["book"]) == 4
    assert run_cli("opening", OFF_BOOK) == (0, "Opening: Stephenson.\nThis position is not in the book.\n", "")


@pytest.mark.parametrize(
    ("moves", "expected_error"), [("f5a1", "a1 would enclose no"), ("f5d6c3d3\ne6f4c3c4", "2 games")]
)
def test_opening_command_requires_one_valid_game(moves, expected_error):
    status, output, error = run_cli("opening", moves)
    assert (status, output) == (1, "")
    assert expected_error in error


def test_live_game_hides_book_moves_but_not_opening_name(user, connect_member, data_directory):
    session = new_games.start_game_from_moves(user, Game(REVERSI, build_history("reversi", TIGER)), "1", WHITE)
    execute_sql(data_directory / STORE_FILE_NAME, "UPDATE games SET assisted = 0")
    assert run_cli("opening", "e6f4c3c4d3")[0] == 0
    assert saved_games.get_game(user, session.stored_game.id).game.assisted
    user.store.lobby.add_connection(user.player.id, user.player.id)
    live_session, _ = start_live_game(user, connect_member("bob"), moves=TIGER)
    status, output, error = run_cli("opening", "e6f4c3c4d3", "--json")
    assert (status, json.loads(output)) == (1, {"name": "Tiger", "book": []})
    assert "finish your game against bob" in error
    output = run_repl_script(live_session, "opening", "book")[1]
    assert "Opening: Tiger." in output
    assert "The book" not in output


def test_review_reports_book_deviations():
    [game] = json.loads(run_cli("analyse", "-", "--to", "json", text=OFF_BOOK)[1])
    best, loss = (
        str(list_book_moves(build_history("reversi", OFF_BOOK).positions[7])[0].move),
        game["review"][7]["loss"],
    )
    assert game["left_book"]["white"] == {"ply": 8, "book": best, "loss": loss}
    assert game["left_book"]["black"]["ply"] == 9
    assert loss > 5
    output = run_cli("analyse", "-", text=OFF_BOOK)[1]
    assert f"White left the book at move 4, f7, which cost about {loss} discs. The book has {best}." in output


def test_review_reports_no_deviation_if_all_moves_are_in_book():
    position_text = f"{build_history('reversi', OFF_BOOK).position}"
    for text in (TIGER, position_text):
        [game] = json.loads(run_cli("analyse", "-", "--to", "json", text=text)[1])
        assert game["left_book"] == {"black": None, "white": None}


def test_move_numbering_setting_applies_in_plain_mode(user):
    session = start_game(user, REVERSI, None)
    _, output = run_repl_script(session, *TIGER.split(), "list", "transcript", "book", "resign", "why 2 white")
    assert "Opening: Tiger." in output
    assert "1. f5 d6\n2. c3 d3\n3. c4\nf5d6c3d3c4\nThe book, for White:" in output
    assert "2. White: d3" in output
    _, output = run_repl_script(session, "set numbers single", "list", "why 4", "why 9")
    assert "1. f5\n2. d6\n3. c3\n4. d3\n5. c4\n4. White: d3" in output
    assert "no such move" in output
    assert run_cli("games")[1].endswith("  Tiger\n")


def test_orientation_commands_transform_study_moves(user):
    session = start_game(user, REVERSI, None, WHITE)
    play_moves(session, "e6 f4 c3")
    output = run_repl_script(session, "study", "turn", "transcript", "turn", *["mirror", "transcript"] * 4)[1]
    assert "It starts with f5 already." in output
    assert [line for line in output.splitlines() if len(line) == 6] == [
        "f5d6c3",
        "e6f4c3",
        "d3c5f6",
        "c4e3f6",
        "f5d6c3",
    ]


def render_diagram(tmp_path, moves, filename, *flags):
    (record := tmp_path / "game.txt").write_text(moves)
    assert run_cli("diagram", str(record), str(tmp_path / filename), *flags)[0] == 0
    return Image.open(tmp_path / filename)


def get_square_brightness(image, column, row):
    """Return the grey level of a pixel near the centre of the square at `column` and `row`."""
    square_size = image.width / 8.9
    return image.convert("L").getpixel((round(square_size * (column + 0.95)), round(square_size * (row + 1.22))))


def test_numbered_diagram_shows_discs_in_original_colour(tmp_path):
    with (
        render_diagram(tmp_path, "f5 f6 e6 f4", "a.png") as final_image,
        render_diagram(tmp_path, "f5 f6 e6 f4", "b.png", "--numbers") as numbered_image,
    ):
        assert get_square_brightness(final_image, 5, 4) > 180
        assert get_square_brightness(numbered_image, 5, 4) < 70
    with render_diagram(tmp_path, "f5 f6 e6 f4", "c.png", "--ply", "1") as early_image:
        assert get_square_brightness(early_image, 5, 4) < 70


def test_gif_has_one_frame_per_position(tmp_path):
    with render_diagram(tmp_path, SHORTEST_GAME, "a.GIF") as animation:
        assert (animation.format, animation.n_frames) == ("GIF", 10)


@pytest.mark.parametrize(
    ("args", "expected_error"),
    [
        (["a.jpg"], ".png or .gif"),
        (["a.png", "--numbers"], "only Reversi"),
        (["a.png", "--ply", "10"], "only 9 moves"),
        (["no/a.png"], "can't write"),
    ],
)
def test_diagram_command_writes_no_file_for_invalid_arguments(tmp_path, args, expected_error):
    (record := tmp_path / "game.txt").write_text(SHORTEST_GAME)
    status, _, error = run_cli("diagram", str(record), str(tmp_path / args[0]), *args[1:])
    assert status == 1
    assert expected_error in error
    assert not (tmp_path / args[0]).exists()
