/** Pointer input: clicks, taps and drags on the board, and the guard against a tap aimed at an earlier view. */

import { getSquareAtCoordinates, NO_SQUARE, positionElement } from "./squares.js";

/** The distance, in squares, beyond which a press becomes a drag. */
const DRAG_THRESHOLD = 0.25;
/** Longer than the interval of a double tap, and shorter than the time to read a button and aim at it. */
const GUARD_MILLISECONDS = 400;
const TARGET_SELECTOR = "button:not(.square), #board, #toasts > *";

/** @param {import("./board.js").Board} board */
export function bindPointerEvents(board) {
  /** @type {{square: number, x: number, y: number, wasSelected: boolean, isDragging: boolean} | null} */
  let gesture = null;
  /** Whether pointerdown has handled the press, so that its click event must be ignored. */
  let isPressHandled = false;

  /** @param {PointerEvent} event */
  function getEventCoordinates(event) {
    const rect = board.root.getBoundingClientRect();
    return { x: (8 * (event.clientX - rect.left)) / rect.width, y: (8 * (event.clientY - rect.top)) / rect.height };
  }

  function endGesture() {
    const endedGesture = gesture;
    gesture = null;
    if (endedGesture) board.pieces.findPiece(endedGesture.square)?.classList.remove("dragged");
    return endedGesture;
  }

  board.root.addEventListener("pointerdown", (event) => {
    const { x, y } = getEventCoordinates(event);
    const square = getSquareAtCoordinates(Math.floor(x), Math.floor(y), board.orientation);
    isPressHandled = event.isPrimary && event.button === 0 && board.canSelectPiece(square);
    if (!isPressHandled) return;
    gesture = { square, x, y, wasSelected: board.selectedSquare === square, isDragging: false };
    board.selectPiece(square);
  });

  window.addEventListener("pointermove", (event) => {
    const piece = gesture && event.isPrimary && board.pieces.findPiece(gesture.square);
    if (!gesture || !piece) return;
    const { x, y } = getEventCoordinates(event);
    gesture.isDragging ||= Math.hypot(x - gesture.x, y - gesture.y) > DRAG_THRESHOLD;
    if (gesture.isDragging) positionElement(piece, { x: x - 0.5, y: y - 0.5 }).classList.add("dragged");
  });

  window.addEventListener("pointerup", (event) => {
    const endedGesture = event.isPrimary && endGesture();
    if (!endedGesture) return;
    const { isDragging, wasSelected } = endedGesture;
    const { x, y } = getEventCoordinates(event);
    const target = getSquareAtCoordinates(Math.floor(x), Math.floor(y), board.orientation);
    if (!isDragging && wasSelected) board.selectPiece(NO_SQUARE);
    else if (isDragging && target !== NO_SQUARE && !board.canSelectPiece(target)) board.activateSquare(target);
    else board.render();
  });

  window.addEventListener("pointercancel", () => {
    if (endGesture()) board.render();
  });

  board.squares.forEach((button, square) =>
    button.addEventListener("click", (event) => {
      // A click from the keyboard or a screen reader has no pointerdown, and its `detail` is 0.
      if (!isPressHandled || event.detail === 0) board.activateSquare(square);
      isPressHandled = false;
    }),
  );
}

/**
 * Make `element` transparent to the pointer for `GUARD_MILLISECONDS`.
 * @param {Element} element
 */
export function suspendTaps(element) {
  element.animate({ pointerEvents: ["none", "none"] }, GUARD_MILLISECONDS);
}

function measureTargets() {
  return new Map([...document.querySelectorAll(TARGET_SELECTOR)].map((node) => [node, node.getBoundingClientRect()]));
}

/**
 * @param {DOMRect} first
 * @param {DOMRect} second
 */
function hasOverlap(first, second) {
  return first.left < second.right && second.left < first.right && first.top < second.bottom && second.top < first.bottom;
}

/**
 * Call `updatePage`, then suspend taps on each target that it has added, moved or uncovered.
 * @param {() => void} updatePage
 */
export function updateWithTapGuard(updatePage) {
  const previousRects = measureTargets();
  updatePage();
  const removedRects = [...previousRects].filter(([node]) => !node.isConnected).map(([, rect]) => rect);
  for (const [node, rect] of measureTargets()) {
    const previousRect = previousRects.get(node);
    const center = new DOMRect(rect.left + rect.width / 2, rect.top + rect.height / 2);
    const isInPlace = previousRect && hasOverlap(previousRect, center);
    if (rect.width && (!isInPlace || removedRects.some((removedRect) => hasOverlap(removedRect, rect)))) suspendTaps(node);
  }
}
