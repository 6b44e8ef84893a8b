/**
 * The moves that the server has not acknowledged. They are in `localStorage`, so they outlast the tab, and any tab
 * resends them. The server plays a move only in the position that its `token` names, so a duplicate has no effect.
 */

const KEY_PREFIX = "move ";
const OTHER_PLAYER_ERROR = "This browser now belongs to another player.";

/** Return each stored move with its key, oldest first. */
function listStoredMoves() {
  const keys = Object.keys(localStorage).filter((key) => key.startsWith(KEY_PREFIX));
  return keys.sort().map((key) => /** @type {QueuedMove} */ ({ ...JSON.parse(localStorage[key] ?? "{}"), key }));
}

/** @param {QueuedMove} move */
function storeMove({ key, ...fields }) {
  localStorage.setItem(key, JSON.stringify(fields));
}

export class MoveQueue {
  /** @type {Map<string, {move: QueuedMove, isResent: boolean}>} The moves that this tab has sent, by request ID. */
  #requests = new Map();
  #playerKey = "";

  /** @param {import("./connection.js").Connection} connection */
  constructor(connection) {
    this.connection = connection;
  }

  /**
   * Store the move `value` that was made in `view`. `requestId` is "" if it has not been sent.
   * @param {View} view
   * @param {string} value
   * @param {string} requestId
   */
  addMove({ path, token = "", heading, players }, value, requestId) {
    const gameTitle = players ? `${heading} · ${players[0].name}` : "";
    const key = `${KEY_PREFIX}${Date.now()} ${path}`;
    const move = { key, path, token, value, gameTitle, playerKey: this.#playerKey };
    storeMove(move);
    if (requestId) this.#requests.set(requestId, { move, isResent: false });
  }

  /**
   * Resend each stored move. `view` is the response to the request that opened `requestedPath`.
   * @param {View} view
   * @param {string} requestedPath
   */
  resendMoves(view, requestedPath) {
    this.#requests.clear();
    this.#playerKey = view.playerKey ?? "";
    if (!this.#playerKey) return; // A private server has not admitted this browser.
    for (const move of listStoredMoves().filter(({ error }) => !error)) {
      if (move.path === requestedPath && move.token === view.token) move.path = view.path;
      const { path, token, value } = move;
      if (!move.gameTitle && token !== view.token) {
        this.deleteMove(move.key); // An exercise's move has no meaning once the exercise is closed.
      } else if (move.playerKey !== this.#playerKey) {
        storeMove({ ...move, error: OTHER_PLAYER_ERROR });
      } else {
        storeMove(move);
        this.#requests.set(this.connection.sendRequest({ cmd: "move", path, token, value }), { move, isResent: true });
      }
    }
  }

  /**
   * Resolve the move that `view` responds to, if any. If a game's move was rejected, and the player may not be
   * watching for the response, move the error from `view` to the stored move, which `listRejectedMoves` then returns.
   * @param {View} view
   * @param {boolean} isDisplayed Whether `view` will be rendered.
   */
  handleResponse(view, isDisplayed) {
    const request = this.#requests.get(view.replyTo ?? "");
    if (!request) return;
    this.#requests.delete(view.replyTo ?? "");
    const { move, isResent } = request;
    if (view.error && move.gameTitle && (isResent || !isDisplayed)) {
      if (move.key in localStorage) storeMove({ ...move, error: view.error });
      delete view.error;
    } else {
      this.deleteMove(move.key);
    }
  }

  /**
   * Return the notation of this tab's unacknowledged move in the position of `view`, or undefined.
   * @param {View} view
   */
  findPendingMove({ path, token }) {
    return [...this.#requests.values()].find(({ move }) => move.path === path && move.token === token)?.move.value;
  }

  /** Return the moves that can no longer be played. Each stays until `deleteMove` is called. */
  listRejectedMoves() {
    return this.#playerKey ? listStoredMoves().filter(({ error }) => error) : [];
  }

  /** @param {string} key */
  deleteMove(key) {
    localStorage.removeItem(key);
  }
}
