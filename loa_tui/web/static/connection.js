/** The WebSocket connection to the server, which reconnects automatically with exponential backoff. */

const INITIAL_BACKOFF_MILLISECONDS = 250;
const MAX_BACKOFF_MILLISECONDS = 4000;
/** A socket that sends nothing for this long after a request is treated as lost, even without a close event. */
const RESPONSE_TIMEOUT_MILLISECONDS = 8000;
/** An idle socket is probed at this interval. */
const KEEPALIVE_MILLISECONDS = 25000;

export class Connection {
  /** @type {WebSocket | null} */
  #socket = null;
  #backoffMilliseconds = INITIAL_BACKOFF_MILLISECONDS;
  #requestCount = 0;
  #timerId = 0;
  #isClosed = false;
  /** Whether the server has closed the socket until the next request. The page keeps its view and any typed text. */
  #isSuspended = false;
  /** @type {string[]} Requests to send once a suspended socket has reconnected. */
  #queuedRequests = [];

  /** @param {{onOpen: () => void, onDisconnect: () => void, onView: (view: View) => void}} callbacks */
  constructor(callbacks) {
    this.callbacks = callbacks;
    window.addEventListener("offline", () => this.#scheduleReconnect());
    window.addEventListener("online", () => this.#probeConnection());
    document.addEventListener("resume", () => this.#probeConnection());
    document.addEventListener("visibilitychange", () => document.hidden || this.#probeConnection());
  }

  get canSend() {
    return this.#isSuspended || this.#socket?.readyState === WebSocket.OPEN;
  }

  open() {
    this.close();
    this.#isClosed = false;
    const socket = new WebSocket(`${location.origin.replace("http", "ws")}/socket`);
    this.#socket = socket;
    this.#resetTimer(RESPONSE_TIMEOUT_MILLISECONDS, () => this.#scheduleReconnect());
    // The server omits these fields from a view when they are unchanged.
    let cachedFields = {};
    socket.onopen = () => {
      this.callbacks.onOpen();
      for (const request of this.#queuedRequests.splice(0)) socket.send(request);
    };
    socket.onclose = () => this.#scheduleReconnect();
    socket.onmessage = ({ data }) => {
      this.#backoffMilliseconds = INITIAL_BACKOFF_MILLISECONDS;
      this.#resetTimer(KEEPALIVE_MILLISECONDS, () => this.#probeConnection());
      const view = { ...cachedFields, ...JSON.parse(data) };
      cachedFields = { components: view.components, actions: view.actions };
      if (!view.suspend) {
        this.callbacks.onView(view);
      } else if (view.components) {
        this.close();
        this.#isSuspended = true;
      } else {
        this.#scheduleReconnect(); // This socket has delivered no view, so the page may have no button to resume it.
      }
    };
  }

  /** Close the socket, and do not reconnect until `open` is called. */
  close() {
    this.#isClosed = true;
    this.#isSuspended = false;
    this.#queuedRequests = [];
    clearTimeout(this.#timerId);
    if (!this.#socket) return;
    Object.assign(this.#socket, { onopen: null, onclose: null, onmessage: null }).close();
    this.#socket = null;
  }

  /**
   * Send `params` and return the request's ID, which the response repeats in `replyTo`. Return "" if disconnected.
   * @param {Params} params
   */
  sendRequest(params) {
    if (!this.canSend) return "";
    const id = String(++this.#requestCount);
    const request = JSON.stringify({ ...params, id });
    if (this.#isSuspended) {
      this.open();
      this.#queuedRequests.push(request);
    } else {
      this.#socket?.send(request);
    }
    this.#resetTimer(RESPONSE_TIMEOUT_MILLISECONDS, () => this.#scheduleReconnect());
    return id;
  }

  #probeConnection() {
    if (this.#isClosed) return;
    if (this.#socket) this.sendRequest({ cmd: "refresh" });
    else this.open();
  }

  #scheduleReconnect() {
    if (this.#isClosed) return;
    this.close();
    this.#isClosed = false;
    this.callbacks.onDisconnect();
    // Jitter stops all clients from reconnecting to a restarted server at once.
    this.#resetTimer(this.#backoffMilliseconds * (0.5 + Math.random()), () => this.open());
    this.#backoffMilliseconds = Math.min(2 * this.#backoffMilliseconds, MAX_BACKOFF_MILLISECONDS);
  }

  /**
   * Call `callback` after `milliseconds`, replacing the connection's only timer.
   * @param {number} milliseconds
   * @param {() => void} callback
   */
  #resetTimer(milliseconds, callback) {
    clearTimeout(this.#timerId);
    this.#timerId = setTimeout(callback, milliseconds);
  }
}
