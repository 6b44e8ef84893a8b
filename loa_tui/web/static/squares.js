/** Square names and screen coordinates, and DOM helpers. */

export const SQUARE_NAMES = Array.from({ length: 64 }, (_, square) => "abcdefgh"[square % 8] + ((square >> 3) + 1));
export const NO_SQUARE = -1;

/**
 * Return the index of each square named in `text`, such as a move.
 * @param {string} text
 */
export function parseSquares(text) {
  return (text.match(/[a-h][1-8]/g) ?? []).map((name) => SQUARE_NAMES.indexOf(name));
}

/**
 * Return the coordinates of `square`, in squares from the board's top left corner.
 * @param {number} square
 * @param {Orientation} orientation
 */
export function getSquareCoordinates(square, orientation) {
  const [column, row] = [square % 8, square >> 3];
  return { x: orientation.right ? 7 - column : column, y: orientation.top ? row : 7 - row };
}

/**
 * Return the square at `x` and `y`, or `NO_SQUARE` outside the board. This is the inverse of `getSquareCoordinates`.
 * @param {number} x
 * @param {number} y
 * @param {Orientation} orientation
 */
export function getSquareAtCoordinates(x, y, orientation) {
  if (x < 0 || x > 7 || y < 0 || y > 7) return NO_SQUARE;
  return 8 * (orientation.top ? y : 7 - y) + (orientation.right ? 7 - x : x);
}

/**
 * Set the CSS properties `--x` and `--y` that position `element` on the board, and return it.
 * @param {HTMLElement} element
 * @param {Point} point
 */
export function positionElement(element, { x, y }) {
  element.style.setProperty("--x", String(x));
  element.style.setProperty("--y", String(y));
  return element;
}

/**
 * Return a new `tag` element. Strings in `children` become text nodes, and are never parsed as HTML.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function createElement(tag, className = "", ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/** @param {string} id */
export function getElement(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}
