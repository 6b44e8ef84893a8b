"""Tests of the question about a player's experience in the web front end, run against a server process."""


async def test_answer_starts_game_and_ends_question(server, open_tab):
    tab = await open_tab(server, "ann")
    assert "Club player" not in tab.button_labels
    await tab.run_action("ask-experience")
    assert "Club player" in tab.button_labels
    assert "level=10&" in (await tab.run_action("experience", "club"))["path"]
    assert "Played before?" not in (await open_tab(server, "ann")).button_labels


async def test_invalid_experience_is_rejected(server, open_tab):
    tab = await open_tab(server, "ann")
    assert "is not a choice of experience" in str(await tab.run_action("experience", "wizard"))
    assert "You get a made-up name" in str(await tab.open_path("/you"))


async def test_account_page_changes_experience(server, open_tab):
    tab = await open_tab(server, "ann", "/you")
    await tab.run_action("experience", experience="strong")
    await tab.open_path("/")
    assert "level=15&" in (await tab.run_action("play"))["path"]
