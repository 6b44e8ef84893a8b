/** The layers over the board's squares: pieces, coordinates, the piece counts of a selected piece's lines, and arrows. */

import { createElement, getSquareCoordinates, parseSquares, positionElement, SQUARE_NAMES } from "./squares.js";

const CAPTURE_FADE_MILLISECONDS = 200;
/** The direction of each line in screen coordinates, in the order of `Position.counts`. */
const LINE_DIRECTIONS = [
  { dx: 1, dy: 0 },
  { dx: 0, dy: 1 },
  { dx: 1, dy: -1 },
  { dx: 1, dy: 1 },
];
/** The distance, in squares, from the centre of an edge square to the middle of the border. */
const BORDER_OFFSET = 0.69;

/** The pieces. It animates the difference between consecutive positions. */
export class PieceLayer {
  root = createElement("div", "layer");
  /** @type {Map<number, HTMLElement>} */
  #piecesBySquare = new Map();

  /** @param {number} square */
  findPiece(square) {
    return this.#piecesBySquare.get(square);
  }

  /**
   * @param {Position} position
   * @param {Orientation} orientation
   */
  render(position, orientation) {
    this.#reassignMovedPieces(position);
    [...position.cells].forEach((side, square) => {
      let piece = this.findPiece(square);
      if (side === ".") {
        piece?.remove();
        this.#piecesBySquare.delete(square);
        return;
      }
      if (!piece) {
        piece = this.root.appendChild(createElement("div", "piece"));
        this.#piecesBySquare.set(square, piece);
      } else if (piece.dataset.side !== side && position.family === "reversi") {
        piece.classList.add("flipped");
      }
      piece.dataset.side = side;
      piece.dataset.group = "";
      positionElement(piece, getSquareCoordinates(square, orientation));
    });
    for (const [name, groupNumber] of Object.entries(position.groups ?? {})) {
      const piece = this.findPiece(parseSquares(name)[0]);
      if (piece) piece.dataset.group = String(groupNumber);
    }
  }

  /**
   * Reuse the element of each piece that has moved in `position`, so that its CSS transition animates the move.
   * @param {Position} position
   */
  #reassignMovedPieces({ cells, family }) {
    if (family !== "loa") return;
    const toSquares = [...cells].flatMap((side, square) =>
      side !== "." && this.findPiece(square)?.dataset.side !== side ? [square] : [],
    );
    if (toSquares.length > 2) return;
    for (const toSquare of toSquares) {
      const side = cells[toSquare];
      const entry = [...this.#piecesBySquare].find(
        ([square, piece]) => piece.dataset.side === side && cells[square] !== side,
      );
      if (!entry) continue;
      const [fromSquare, movedPiece] = entry;
      const capturedPiece = this.findPiece(toSquare);
      capturedPiece?.classList.add("captured");
      setTimeout(() => capturedPiece?.remove(), CAPTURE_FADE_MILLISECONDS);
      this.#piecesBySquare.delete(fromSquare);
      this.#piecesBySquare.set(toSquare, movedPiece);
    }
  }
}

/** @param {Orientation} orientation */
export function createCoordinateLabels(orientation) {
  return [0, 1, 2, 3, 4, 5, 6, 7].flatMap((index) => {
    const { x, y } = getSquareCoordinates(9 * index, orientation);
    const [file, rank] = SQUARE_NAMES[9 * index];
    return [
      positionElement(createElement("span", "coordinate", file), { x, y: 7 + BORDER_OFFSET }),
      positionElement(createElement("span", "coordinate", rank), { x: -BORDER_OFFSET, y }),
    ];
  });
}

/**
 * Return the four lines through `square`, each with its digit from `counts` on the border at both ends.
 * @param {number} square
 * @param {string} counts
 * @param {Orientation} orientation
 */
export function createLinePieceCounts(square, counts, orientation) {
  const { x, y } = getSquareCoordinates(square, orientation);
  return LINE_DIRECTIONS.flatMap(({ dx, dy }, index) => {
    const endpoints = [1, -1].map((sign) => {
      const distance = Math.min(countStepsToEdge(x, sign * dx), countStepsToEdge(y, sign * dy)) + BORDER_OFFSET;
      return { x: x + sign * dx * distance, y: y + sign * dy * distance };
    });
    const labels = endpoints.map((point) => positionElement(createElement("span", "count", counts[index]), point));
    return [createLineSegment("line", endpoints[0], endpoints[1]), ...labels];
  });
}

/**
 * @param {number} coordinate
 * @param {number} step
 */
function countStepsToEdge(coordinate, step) {
  if (step === 0) return Infinity;
  return step > 0 ? 7 - coordinate : coordinate;
}

/**
 * Return a ring for each square in `squareNames`.
 * @param {string} squareNames
 * @param {Orientation} orientation
 */
export function createMarks(squareNames, orientation) {
  return parseSquares(squareNames).map((square) =>
    positionElement(createElement("span", "mark"), getSquareCoordinates(square, orientation)),
  );
}

/**
 * Return an arrow if `move` moves a piece, a ring if it places a disc, or no element if `move` is empty.
 * @param {string} move
 * @param {Orientation} orientation
 */
export function createArrow(move, orientation) {
  const [from, to] = parseSquares(move).map((square) => getSquareCoordinates(square, orientation));
  if (!from) return [];
  return [to ? createLineSegment("arrow", from, to) : positionElement(createElement("span", "ring"), from)];
}

/**
 * Return an arrow or ring for each of `arrows`, in its role's colour, with its symbol on the target square.
 * @param {MoveArrow[]} arrows
 * @param {Orientation} orientation
 */
export function createMoveArrows(arrows, orientation) {
  const shapes = arrows.flatMap(({ role, move }) =>
    createArrow(move, orientation).map((shape) => setArrowRole(shape, role)),
  );
  const symbols = arrows.flatMap(({ role, symbol, move }) => {
    const points = parseSquares(move).slice(-1).map((square) => getSquareCoordinates(square, orientation));
    return points.map((point) => setArrowRole(positionElement(createElement("span", "symbol", symbol), point), role));
  });
  return [...shapes, ...symbols];
}

/**
 * @param {HTMLElement} element
 * @param {string} role
 */
function setArrowRole(element, role) {
  element.dataset.role = role;
  return element;
}

/**
 * @param {string} className
 * @param {Point} from
 * @param {Point} to
 */
function createLineSegment(className, from, to) {
  const element = positionElement(createElement("span", className), from);
  element.style.setProperty("--length", String(Math.hypot(to.x - from.x, to.y - from.y)));
  element.style.setProperty("--angle", `${Math.atan2(to.y - from.y, to.x - from.x)}rad`);
  return element;
}
