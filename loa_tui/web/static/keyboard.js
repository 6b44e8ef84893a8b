/** Keyboard input, with the same bindings as the terminal UI. */

import { getSquareAtCoordinates, getSquareCoordinates, NO_SQUARE, SQUARE_NAMES } from "./squares.js";

/** @type {Record<string, [number, number]>} */
const KEY_DIRECTIONS = {
  ArrowLeft: [-1, 0], h: [-1, 0],
  ArrowRight: [1, 0], l: [1, 0],
  ArrowUp: [0, -1], k: [0, -1],
  ArrowDown: [0, 1], j: [0, 1],
};

const MODIFIER_KEYS = ["Shift", "CapsLock"];

/**
 * Return the key of `event` as it would be without Caps Lock, full-width forms or an input method.
 * @param {KeyboardEvent} event
 */
function normalizeKey(event) {
  // An input method reports "Process", and leaves only the physical key.
  const physicalKey = event.key === "Process" ? event.code.match(/^(?:Key|Digit|Numpad)(.)$/)?.[1] : undefined;
  const key = physicalKey ?? event.key.normalize("NFKC");
  if (key.length > 1 || !(physicalKey || event.getModifierState("CapsLock"))) return key;
  return event.shiftKey ? key.toUpperCase() : key.toLowerCase();
}

/**
 * @param {import("./board.js").Board} board
 * @param {(path: string) => void} navigateToPath
 * @param {() => void} navigateToParentPage
 */
export function bindKeyboardEvents(board, navigateToPath, navigateToParentPage) {
  /** The last key pressed. With the next key, it may form a square name such as "b1". */
  let previousKey = "";

  /**
   * @param {string} key
   * @param {boolean} shiftKey
   */
  function handleBoardKey(key, shiftKey) {
    const typedSquare = SQUARE_NAMES.indexOf(previousKey.toLowerCase() + key);
    const targets = board.listTargetSquares();
    if (typedSquare !== NO_SQUARE) {
      board.squares[typedSquare].focus();
      board.activateSquare(typedSquare);
    } else if (key in KEY_DIRECTIONS) {
      const { x, y } = getSquareCoordinates(board.cursor, board.orientation);
      const [dx, dy] = board.root.contains(document.activeElement) ? KEY_DIRECTIONS[key] : [0, 0];
      board.squares[getSquareAtCoordinates(x + dx, y + dy, board.orientation)]?.focus();
    } else if (key === "Tab" && board.hasMovingPieces && targets.length) {
      // While a piece is selected, Tab cycles through its targets.
      const index = targets.indexOf(board.cursor);
      const nextIndex = shiftKey ? Math.max(index, 0) - 1 + targets.length : index + 1;
      board.squares[targets[nextIndex % targets.length]].focus();
    } else if (key === "Escape" && board.selectedSquare !== NO_SQUARE) {
      board.selectPiece(NO_SQUARE);
    } else if (key === "m") {
      board.cycleMagicDiscType();
    } else if (key === "v") {
      board.flipOrientation();
    } else {
      return false;
    }
    return true;
  }

  /** @param {string} key */
  function handleMenuKey(key) {
    const dy = KEY_DIRECTIONS[key]?.[1];
    if (!dy) return false;
    const buttons = [...document.querySelectorAll("#components button")].filter((node) => node instanceof HTMLElement);
    buttons[buttons.findIndex((button) => button === document.activeElement) + dy]?.focus();
    return true;
  }

  /**
   * Run the binding for `key`, and return whether to prevent the browser's default action.
   * @param {string} key
   * @param {boolean} shiftKey
   */
  function dispatchKey(key, shiftKey) {
    if (document.querySelector("dialog[open]")) {
      if (/^[yn]$/i.test(key)) document.getElementById(key.toLowerCase() === "y" ? "yes" : "no")?.click();
      return false;
    }
    const boundButton = [...document.querySelectorAll("button")].find((button) => button.dataset.key === key);
    const hasBoard = document.body.classList.contains("with-board");
    if (boundButton) boundButton.click();
    else if (hasBoard ? handleBoardKey(key, shiftKey) : handleMenuKey(key)) return true;
    else if (key === "?") navigateToPath("/rules");
    else if (key === "Escape") navigateToParentPage();
    else return false;
    return true;
  }

  document.addEventListener("keydown", (event) => {
    const isInFormField = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
    if (isInFormField || event.ctrlKey || event.metaKey || event.altKey || MODIFIER_KEYS.includes(event.key)) return;
    const key = normalizeKey(event);
    if (dispatchKey(key, event.shiftKey)) event.preventDefault();
    previousKey = key;
  });
}
