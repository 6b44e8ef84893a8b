"""Benchmark of the first page load time and the tap latency on an emulated phone, in Chromium with network and CPU
throttling.
"""

import statistics
import time
from pathlib import Path

from playwright.sync_api import Browser, CDPSession, Page

from tests.support import chromium
from tests.support.server_process import ServerProcess
from tools.bench.report import BenchmarkSkippedError, report_metric

NETWORK_CONDITIONS = {"offline": False, "latency": 150, "downloadThroughput": 200_000, "uploadThroughput": 200_000}
CPU_THROTTLING_RATE = 4
SAMPLE_COUNT = 5
PAGE_LOAD_MS = 2000
MOVES = ("d1b3", "h5g4", "b1b4", "g4g1", "b4e7", "a3c1", "b3e6", "h3f1")
# Records the number of animation frames from each tap until the board changes.
TAP_LATENCY_SCRIPT = """() => {
    window.frameDelays = [];
    const getState = () => [...document.querySelectorAll(".square")].map((square) => square.ariaLabel).join();
    let previousState = "";
    addEventListener("pointerdown", () => { previousState = getState(); }, true);
    addEventListener("click", () => {
        const checkFrame = (frameCount) => requestAnimationFrame(
            () => getState() === previousState ? checkFrame(frameCount + 1) : frameDelays.push(frameCount));
        checkFrame(0);
    }, true);
}"""


def open_throttled_page(browser: Browser) -> tuple[Page, CDPSession]:
    page = chromium.open_page(browser)
    cdp_session = page.context.new_cdp_session(page)
    cdp_session.send("Network.enable")
    cdp_session.send("Network.emulateNetworkConditions", NETWORK_CONDITIONS)
    cdp_session.send("Emulation.setCPUThrottlingRate", {"rate": CPU_THROTTLING_RATE})
    return page, cdp_session


def measure_board_load_time(browser: Browser, url: str) -> float:
    page, _ = open_throttled_page(browser)
    start_time = time.perf_counter()
    page.goto(url, wait_until="commit")
    page.wait_for_function("() => document.querySelector('.square.movable')")
    seconds = time.perf_counter() - start_time
    page.context.close()
    return seconds


def run_benchmark(directory: Path) -> None:
    if not chromium.PATH:
        raise BenchmarkSkippedError("Chromium is not on PATH")
    with ServerProcess(directory / "home", "--web", "0") as server, chromium.launch_browser() as browser:
        seconds = statistics.median(
            measure_board_load_time(browser, f"{server.page_url}/daily") for _ in range(SAMPLE_COUNT)
        )
        report_metric("a board to play on", seconds, "s", max_value=2)
        page, cdp_session = open_throttled_page(browser)
        file_sizes, frame_sizes = [], []
        cdp_session.on("Network.loadingFinished", lambda event: file_sizes.append(event["encodedDataLength"]))
        for direction in ("Sent", "Received"):
            cdp_session.on(
                f"Network.webSocketFrame{direction}",
                lambda event: frame_sizes.append(len(event["response"]["payloadData"])),
            )
        page.goto(server.page_url)
        chromium.locate_button(page, "Play").tap()
        page.wait_for_timeout(PAGE_LOAD_MS)
        report_metric(
            "the first visit, from the home page to a board",
            (sum(file_sizes) + sum(frame_sizes)) / 1000,
            "KB",
            max_value=120,
        )
        page.goto(f"{server.page_url}/new?game=loa&level=none&side=black")
        page.evaluate(TAP_LATENCY_SCRIPT)
        sizes = []
        for move in MOVES:
            page.locator(".movable").first.wait_for()
            frame_sizes.clear()
            chromium.tap_move(page, move)
            page.get_by_text(f"{move[:2]} to {move[2:]}").wait_for()
            sizes.append(sum(frame_sizes))
        report_metric("the biggest move on the wire, there and back", max(sizes) / 1000, "KB", max_value=2)
        frame_delays = page.evaluate("frameDelays")
        report_metric(
            f"of {len(frame_delays)} taps, those not shown in the next frame",
            2 * len(MOVES) - frame_delays.count(0),
            "",
            max_value=0,
        )
