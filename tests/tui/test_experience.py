from tests.support.app_driver import run_app


async def test_answer_selects_first_level_and_ends_question(user):
    async with run_app(user) as app:
        await app.wait_for_text("Played before? Press e.")
        await app.press_keys("plus", "e")
        await app.wait_for_text("Club player: level 10")
        await app.press_keys("3")
        await app.wait_for_text("Lines of Action, level 10")
        assert "Played before?" not in app.text
        await app.press_keys("enter")
        assert app.screen.game_controller.session.game.level == "10"


async def test_first_game_needs_no_answer(user):
    async with run_app(user) as app:
        await app.wait_for_text("Played before?")
        await app.press_keys("enter")
        assert (app.screen.game_controller.session.game.level, user.settings.experience) == ("1", None)


async def test_settings_screen_changes_experience(user):
    async with run_app(user) as app:
        await app.select_item("Settings")
        await app.wait_for_text("Not set")
        await app.press_keys("end", "left")
        assert user.settings.experience == "strong"
        await app.press_keys("right")
        assert user.settings.experience == "new"
