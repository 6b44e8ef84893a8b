"""Playwright helpers that run Chromium with a phone or desktop viewport, for tests and benchmarks.

They connect only to the loopback interface.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from playwright.sync_api import Browser, Locator, Page, ViewportSize, sync_playwright

PATH = shutil.which("chromium") or shutil.which("chromium-browser")
PHONE, SMALL_PHONE, LANDSCAPE_PHONE, DESKTOP = (390, 664), (360, 560), (750, 342), (1280, 800)
NARROW_PHONE = (320, 568)
_OFFLINE_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextmanager
def launch_browser() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=PATH, args=[*_OFFLINE_FLAGS, "--no-first-run"])


def open_page(
    browser: Browser, size: tuple[int, int] = PHONE, color_scheme: Literal["dark", "light"] | None = None
) -> Page:
    """Return a new page of `browser` with the viewport `size`, in a new browser context with no cookies.

    Touch input is enabled unless `size` is `DESKTOP`.
    """
    is_mobile, viewport = size != DESKTOP, ViewportSize(width=size[0], height=size[1])
    context = browser.new_context(
        viewport=viewport, has_touch=is_mobile, is_mobile=is_mobile, color_scheme=color_scheme
    )
    return context.new_page()


def locate_square(page: Page, name: str, *label_parts: str) -> Locator:
    """Return the Playwright locator of the board square `name`, such as "b1", on `page`.

    The square's `aria-label` must start with `name` and the strings `label_parts`, joined by commas.
    """
    return page.locator(f'#board [aria-label^="{", ".join((name, *label_parts))}"]')


def locate_button(page: Page, name: str) -> Locator:
    return page.get_by_role("button", name=name, exact=True)


def tap_move(page: Page, move: str) -> None:
    """Wait until `move` is legal on the board in `page`, and then play `move` by tapping its squares."""
    if move[2:]:
        locate_square(page, move[:2]).and_(page.locator(".movable")).tap()
    page.locator(f'#board [aria-label^="{move[-2:]}"][aria-label*="legal"]').tap()
