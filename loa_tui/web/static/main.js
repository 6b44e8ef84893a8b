/** The entry point. It renders each view from the server, and sends the player's requests. */

import { Board } from "./board.js";
import { formatClock, renderComponents, renderPlayerPanels } from "./components.js";
import { Connection } from "./connection.js";
import { bindKeyboardEvents } from "./keyboard.js";
import { MoveQueue } from "./move-queue.js";
import { setText, showConfirmDialog, showError, showToast } from "./notifications.js";
import { bindPointerEvents, suspendTaps, updateWithTapGuard } from "./pointer.js";
import { getElement } from "./squares.js";

const MAX_REFRESH_DELAY_SECONDS = 3600;
const OFFLINE_ERROR = "You are offline. Please try again when the connection is back.";

const connection = new Connection({
  onOpen: requestPage,
  onDisconnect: () => setText("offline", "Offline"),
  onView: handleView,
});
const moveQueue = new MoveQueue(connection);
const board = new Board(getElement("board"), getElement("magic"), {
  onMove: sendMove,
  onMessage: showMessage,
  onAnnouncement: announceText,
});
/** @type {View | null} */
let currentView = null;
/** The ID of the pending "open" request. Views that precede its response are of the previous page, and are ignored. */
let openRequestId = "";
/** The path that the Back button opens: that of the last view whose `auxiliary` flag was false. */
let returnPath = "/";
/** The path of the last view that had a board. */
let boardPath = "";
let refreshTimerId = 0;

function getCurrentPath() {
  return location.pathname + location.search;
}

/**
 * Return the query that the server has asked the page to append to `path`, or "".
 * @param {string} path
 */
function readBookmark(path) {
  try {
    return localStorage.getItem(`bookmark:${path}`) ?? "";
  } catch {
    return ""; // A browser that blocks cookies also blocks storage, and must still receive the server's explanation.
  }
}

function requestPage() {
  const path = getCurrentPath();
  openRequestId = connection.sendRequest({ cmd: "open", value: path + readBookmark(path) });
}

/** @param {string} error The error of the command that the player has just given, or "". */
function reportCommandResult(error) {
  updateWithTapGuard(() => showError(error));
}

/** @param {string} path */
function navigateToPath(path) {
  if (!connection.canSend) {
    reportCommandResult(OFFLINE_ERROR);
    return;
  }
  if (path !== getCurrentPath()) history.pushState(null, "", path);
  requestPage();
}

function navigateToParentPage() {
  navigateToPath(currentView?.backPath ?? (currentView?.auxiliary ? returnPath : "/"));
}

/** @param {string} text */
function showMessage(text) {
  showError("");
  setText("status", text);
}

/**
 * Write `text` to the screen reader's live region, and restore the server's visible message.
 * @param {string} text
 */
function announceText(text) {
  showMessage(currentView?.message ?? "");
  getElement("live-region").textContent = text;
}

/**
 * @param {string} value
 * @param {boolean} isLegal An illegal move is sent only for the server's explanation, so it is never queued.
 */
function sendMove(value, isLegal) {
  if (!currentView) return;
  const { path, token = "" } = currentView;
  const requestId = openRequestId ? "" : connection.sendRequest({ cmd: "move", path, token, value });
  if (isLegal) moveQueue.addMove(currentView, value, requestId);
  if (isLegal && !requestId) showMessage("Your move will be sent when the connection is back.");
  else showError(requestId ? "" : "That is not a legal move.");
}

/** @type {import("./components.js").ClickHandler} */
function handleClick(button, params) {
  const { confirm, href, cmd = "", value = "" } = button;
  // A command names the view in which it was chosen, even if another view arrives while its dialog is open.
  const { path = "", token = "", offersToken = "" } = currentView ?? {};
  params = { path, token, offersToken, ...params };
  if (confirm) showConfirmDialog(confirm, () => handleClick({ ...button, confirm: "" }, params));
  else if (href) navigateToPath(href);
  else if (cmd === "reload") location.reload();
  else reportCommandResult(connection.sendRequest({ ...params, cmd, value }) ? "" : OFFLINE_ERROR);
}

/** @param {View} view */
function handleView(view) {
  setText("offline", "");
  if (view.restart) {
    connection.open();
  } else if (view.goodbye) {
    connection.close();
    /** @type {Component[]} */
    const components = [{ type: "text", text: view.goodbye }, { type: "button", label: "Try again", cmd: "reload" }];
    displayView({ path: getCurrentPath(), heading: "Lines of Action", title: "Lines of Action", components }, true);
  } else if (!openRequestId) {
    moveQueue.handleResponse(view, true);
    displayView(view, false);
  } else if (view.replyTo === openRequestId) {
    openRequestId = "";
    moveQueue.resendMoves(view, getCurrentPath());
    displayView(view, true);
  } else {
    moveQueue.handleResponse(view, false);
  }
}

/**
 * Return whether `view` is of another page than `previousView`. A game or lesson may change its path without being one.
 * @param {View} view
 * @param {View} previousView
 */
function isOtherPage(view, previousView) {
  if (view.push || getCurrentPath() !== previousView.path) return true;
  const hasSameLayout = view.board && previousView.board && !view.players === !previousView.players;
  return view.path !== previousView.path && !hasSameLayout;
}

/**
 * Make `view` the current view: update the history, the page and the refresh timer.
 * @param {View} view
 * @param {boolean} isOpened Whether `view` is the first since a navigation or reconnection.
 */
function displayView(view, isOpened) {
  const previousView = currentView;
  const isNewPage = previousView && isOtherPage(view, previousView);
  if (view.path !== getCurrentPath()) history[view.push ? "pushState" : "replaceState"](null, "", view.path);
  currentView = view;
  if (view.bookmark) localStorage.setItem(`bookmark:${view.bookmark[0]}`, view.bookmark[1]);
  if (!view.auxiliary) returnPath = view.path;
  if (view.board) {
    if (isNewPage && (view.push || view.path !== boardPath)) board.resetInputState();
    boardPath = view.path;
  }
  const updatePage = () => {
    renderView(view);
    renderStatus(view, isOpened || isNewPage ? null : previousView);
  };
  if (previousView) updateWithTapGuard(updatePage);
  else updatePage();
  if (isNewPage) {
    suspendTaps(document.body);
    scrollTo(0, 0);
    getElement("heading").focus();
  }
  clearTimeout(refreshTimerId);
  if (view.refreshIn) {
    const delayMilliseconds = 1000 * Math.min(view.refreshIn, MAX_REFRESH_DELAY_SECONDS);
    refreshTimerId = setTimeout(() => connection.sendRequest({ cmd: "refresh" }), delayMilliseconds);
  }
}

/** @param {View} view */
function renderView(view) {
  document.title = view.title;
  document.body.classList.toggle("with-board", Boolean(view.board));
  document.body.classList.toggle("with-players", Boolean(view.players));
  getElement("home").hidden = view.path === "/";
  getElement("home").ariaLabel = view.backPath || view.auxiliary ? "Back" : "Home";
  setText("heading", view.heading);
  if (view.board) board.setPosition(view.board);
  const pendingMove = moveQueue.findPendingMove(view);
  if (pendingMove) board.applyOptimisticMove(pendingMove);
  renderPlayerPanels([getElement("top-player"), getElement("bottom-player")], view.players ?? []);
  setText("moves", view.moves ?? "");
  renderComponents(getElement("actions"), view.actions ?? [], handleClick);
  renderComponents(getElement("components"), view.components, handleClick);
  renderComponents(getElement("urgent"), view.urgent ?? [], handleClick);
  renderRejectedMoves();
  for (const toast of view.toasts ?? []) showToast(toast, handleClick);
}

/**
 * Show the message and error of `view`. Earlier ones stay only if nothing has changed since `previousView`.
 * @param {View} view
 * @param {View | null} previousView
 */
function renderStatus(view, previousView) {
  const stateFields = /** @type {const} */ (["message", "token", "offersToken"]);
  const hasChanged = !previousView || stateFields.some((field) => view[field] !== previousView[field]);
  if (hasChanged || view.error) showMessage(view.board ? (view.message ?? "") : "");
  if (view.error) showError(view.error);
  // A timer is not a live region, so announce each countdown once.
  const countdown = view.actions?.find(({ seconds }) => seconds !== undefined);
  if (countdown && !previousView?.actions?.some(({ text }) => text === countdown.text)) {
    setText("live-region", `${countdown.text} ${formatClock(countdown.seconds ?? 0)}`);
  }
}

function renderRejectedMoves() {
  /** @type {Component[]} */
  const buttons = moveQueue.listRejectedMoves().map(({ key, value, gameTitle, error }) => ({
    type: "button",
    label: `Your move ${value} was not played`,
    note: `${gameTitle}. ${error} Tap to dismiss.`,
    value: key,
  }));
  renderComponents(getElement("rejected-moves"), buttons, ({ value = "" }) => {
    moveQueue.deleteMove(value);
    updateWithTapGuard(renderRejectedMoves);
  });
}

bindPointerEvents(board);
bindKeyboardEvents(board, navigateToPath, navigateToParentPage);
getElement("home").addEventListener("click", (event) => {
  event.preventDefault();
  navigateToParentPage();
});
window.addEventListener("popstate", requestPage);
window.addEventListener("storage", () => updateWithTapGuard(renderRejectedMoves));
connection.open();
