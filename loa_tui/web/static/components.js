/** Rendering of the server's JSON components: text, buttons, forms, tables and player panels. */

import { suspendTaps } from "./pointer.js";
import { createElement } from "./squares.js";

/** @typedef {(button: Component, params: Params) => void} ClickHandler */

const TICK_MILLISECONDS = 200;
/** A table cell may break within such a word. Other cells break only between words. */
const LONG_WORD_PATTERN = /\S{13}/;
const LOW_TIME_SECONDS = 20;
const [MINUTE, HOUR, DAY] = [60, 3600, 86400];
let playerClockIntervalId = 0;

/** @type {WeakMap<Element, string>} */
const jsonByElement = new WeakMap();

/**
 * Update `container` to show `components`. An unchanged component keeps its element, with its focus and typed text.
 * @param {HTMLElement} container
 * @param {Component[]} components
 * @param {ClickHandler} onClick
 */
export function renderComponents(container, components, onClick) {
  const staleNodes = [...container.children];
  const nodes = components.map((component) => {
    const json = JSON.stringify(component);
    const index = staleNodes.findIndex((node) => jsonByElement.get(node) === json);
    const node = index < 0 ? createComponent(component, onClick) : staleNodes.splice(index, 1)[0];
    jsonByElement.set(node, json);
    return node;
  });
  const focusIndex = [...container.children].findIndex(
    (node) => staleNodes.includes(node) && node.contains(document.activeElement),
  );
  for (const node of staleNodes) node.remove();
  nodes.forEach((node, index) => {
    if (container.children[index] !== node) container.insertBefore(node, container.children[index] ?? null);
  });
  if (focusIndex < 0) return;
  // The focused element was removed. Focus the nearest button, so that focus does not return to the top of the page.
  const candidates = [...nodes.slice(focusIndex), ...nodes];
  const buttons = candidates.map((node) => node.closest("button") ?? node.querySelector("button"));
  buttons.find(Boolean)?.focus({ preventScroll: true });
}

/**
 * @param {Component} component
 * @param {ClickHandler} onClick
 * @returns {HTMLElement}
 */
export function createComponent(component, onClick) {
  const children = (component.components ?? []).map((child) => createComponent(child, onClick));
  const { label = "", text = "" } = component;
  switch (component.type) {
    case "heading":
      return createElement("h2", "", text);
    case "text":
      return createParagraph(component);
    case "countdown":
      return createCountdown(text, component.seconds);
    case "button":
      return createButton(component, onClick);
    case "row":
      return createElement("div", "row", ...children);
    case "form":
      return createForm(children, component.name);
    case "select":
      return createElement("label", "", createElement("span", "", label), createSelect(component));
    case "input":
      return createElement("label", "", createElement("span", "", label), createInput(component));
    case "table":
      return createTable(component);
    case "copy":
      return createCopyBox(label, text, Boolean(component.share));
    case "image":
      return Object.assign(createElement("img", label ? "qr-code" : "banner"), { src: component.src, alt: label });
  }
}

/** @param {Component} component */
function createParagraph({ text = "", lead, muted, timestamp }) {
  const leadNode = lead ? createElement("strong", "", `${lead} `) : "";
  return createElement("p", muted ? "muted" : "", leadNode, text, ...createLocalTime(timestamp));
}

/**
 * Return the nodes that append `timestamp` to a text, in the reader's time zone.
 * @param {number | undefined} timestamp
 */
function createLocalTime(timestamp) {
  if (timestamp === undefined) return [];
  const date = new Date(1000 * timestamp);
  const text = date.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  return [" ", Object.assign(createElement("time", "", text), { dateTime: date.toISOString() })];
}

/**
 * @param {Component} component
 * @param {ClickHandler} onClick
 */
function createButton(component, onClick) {
  const { label = "", primary, pressed, note, icon, key, timestamp, form } = component;
  const button = createElement("button", primary ? "primary" : "", label);
  if (note) {
    button.classList.add("item");
    button.append(createElement("small", "", note, ...createLocalTime(timestamp)));
  }
  if (icon) Object.assign(button, { className: "icon", textContent: icon, ariaLabel: label });
  if (pressed !== undefined) button.ariaPressed = String(pressed);
  if (key) button.dataset.key = key;
  if (form) button.setAttribute("form", `form-${form}`);
  button.addEventListener("click", () => {
    if (!icon) suspendTaps(button); // A double tap counts once, except on the arrows that step through moves.
    const fields = button.form ? [...new FormData(button.form)] : [];
    onClick(component, Object.fromEntries(fields.map(([name, value]) => [name, String(value)])));
  });
  return button;
}

/**
 * @param {string} text
 * @param {number | undefined} seconds
 */
function createCountdown(text, seconds) {
  if (seconds === undefined) return createElement("p", "status", text);
  const clock = Object.assign(createElement("span", "", formatClock(seconds)), { role: "timer" });
  const startTime = performance.now();
  const intervalId = setInterval(() => {
    if (!clock.isConnected) clearInterval(intervalId);
    clock.textContent = formatClock(seconds - (performance.now() - startTime) / 1000);
  }, TICK_MILLISECONDS);
  return createElement("p", "status", `${text} `, clock);
}

/**
 * @param {HTMLElement[]} children
 * @param {string | undefined} name
 */
function createForm(children, name) {
  const form = createElement("form", "", ...children);
  if (name) form.setAttribute("id", `form-${name}`);
  form.addEventListener("submit", (event) => event.preventDefault());
  return form;
}

/** @param {Component} component */
function createSelect({ name = "", options = [], value: selectedValue }) {
  const nodes = options.map(([value, label = value]) => new Option(label, value, false, value === selectedValue));
  return Object.assign(createElement("select", "", ...nodes), { name });
}

/** @param {Component} component */
function createInput({ name, value = "", numeric }) {
  const keyboardHints = { inputMode: numeric ? "numeric" : "text", autocomplete: "off", autocapitalize: "off" };
  return Object.assign(createElement("input"), { name, value, maxLength: 40, spellcheck: false, ...keyboardHints });
}

/** @param {Component} component */
function createTable({ columns = [], rows = [], wide }) {
  const headerRow = createElement("tr", "", ...columns.map((column) => createElement("th", "", column)));
  const bodyRows = rows.map((row) => createElement("tr", "", ...row.map(createTableCell)));
  const table = createElement("table", "", createElement("thead", "", headerRow), createElement("tbody", "", ...bodyRows));
  return Object.assign(createElement("div", wide ? "table wide" : "table", table), { tabIndex: 0 });
}

/** @param {string} text */
function createTableCell(text) {
  return createElement("td", LONG_WORD_PATTERN.test(text) ? "long-word" : "", text);
}

/**
 * @param {string} label
 * @param {string} text
 * @param {boolean} isShareable
 */
function createCopyBox(label, text, isShareable) {
  const textBlock = createElement("pre", "", text);
  const copyButton = createElement("button", "", `Copy ${label}`);
  copyButton.addEventListener("click", () => {
    getSelection()?.selectAllChildren(textBlock);
    // The Clipboard API needs a secure context, and a server on a local network uses plain http.
    if (document.execCommand("copy")) copyButton.textContent = "Copied";
  });
  const buttonRow = createElement("div", "row", copyButton);
  if (isShareable && "share" in navigator) {
    const shareButton = createElement("button", "primary", "Share");
    // The promise rejects when the player cancels the share dialog, which needs no handling.
    shareButton.addEventListener("click", () => navigator.share({ text }).catch(() => {}));
    buttonRow.prepend(shareButton);
  }
  return createElement("div", "copy", textBlock, buttonRow);
}

/** @param {number} remainingSeconds */
export function formatClock(remainingSeconds) {
  const seconds = Math.ceil(Math.max(remainingSeconds, 0));
  if (seconds >= DAY) return `${Math.floor(seconds / DAY)}d ${Math.floor((seconds % DAY) / HOUR)}h`;
  if (seconds >= HOUR) return `${Math.floor(seconds / HOUR)}h ${Math.floor((seconds % HOUR) / MINUTE)}m`;
  return `${Math.floor(seconds / MINUTE)}:${String(seconds % MINUTE).padStart(2, "0")}`;
}

/**
 * Render `players` in `panels`. The server's time is authoritative, and the clocks only interpolate it.
 * @param {HTMLElement[]} panels
 * @param {PlayerPanel[]} players
 */
export function renderPlayerPanels(panels, players) {
  clearInterval(playerClockIntervalId);
  const startTime = performance.now();
  panels.forEach((panel, index) => {
    const player = players[index];
    panel.hidden = !player;
    if (!player) return;
    const icon = createElement("span", `side-icon ${player.side}`);
    icon.role = "img";
    icon.ariaLabel = player.side;
    panel.replaceChildren(icon, createElement("strong", "", player.name), createElement("span", "muted", player.tally));
    panel.classList.toggle("to-move", player.toMove);
    const { seconds } = player;
    if (player.toMove) panel.append(createElement("span", seconds === null ? "turn" : "visually-hidden", "to move"));
    if (seconds === null) return;
    const clock = panel.appendChild(createElement("span", "clock", formatClock(seconds)));
    clock.role = "timer";
    if (!player.running) return;
    playerClockIntervalId = setInterval(() => {
      const remainingSeconds = seconds - (performance.now() - startTime) / 1000;
      clock.textContent = formatClock(remainingSeconds);
      clock.classList.toggle("low-time", remainingSeconds < LOW_TIME_SECONDS);
    }, TICK_MILLISECONDS);
  });
}
