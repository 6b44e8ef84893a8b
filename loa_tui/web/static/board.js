/** Board rendering and move input. It implements no rules: the server lists the legal moves and their captures. */

import {
  createArrow, createCoordinateLabels, createLinePieceCounts, createMarks, createMoveArrows, PieceLayer,
} from "./layers.js";
import {
  createElement, getSquareAtCoordinates, getSquareCoordinates, NO_SQUARE, parseSquares, positionElement, SQUARE_NAMES,
} from "./squares.js";

/** @type {Record<string, string>} */
const CELL_LABELS = { b: "black", w: "white", ".": "empty" };
/** The button label for each kind of magic disc, by its move suffix. */
const MAGIC_DISC_LABELS = { "=R": "Magic row", "=C": "Magic column" };

export class Board {
  squares = SQUARE_NAMES.map(() => createElement("button", "square"));
  pieces = new PieceLayer();
  /** The square of the selected piece, or of the magic disc that is being previewed. */
  selectedSquare = NO_SQUARE;
  cursor = 0;
  /** @type {Position} */
  #position = {
    family: "loa",
    cells: ".".repeat(64),
    turn: "b",
    orientation: { right: false, top: false },
    last: "",
    hint: "",
    marked: "",
    moves: {},
    counts: {},
  };
  #isFlipped = false;
  #magicSuffix = "";
  #underlay = createElement("div", "layer");
  #overlay = createElement("div", "layer");
  #magicButtons = Object.entries(MAGIC_DISC_LABELS).map(([suffix, label]) => {
    const button = createElement("button", "", label);
    button.dataset.suffix = suffix;
    button.addEventListener("click", () => this.#selectMagicDiscType(this.#magicSuffix === suffix ? "" : suffix));
    return button;
  });

  /**
   * @param {HTMLElement} root
   * @param {HTMLElement} magicContainer The parent of the magic disc buttons.
   * @param {object} callbacks
   * @param {(move: string, isLegal: boolean) => void} callbacks.onMove
   * @param {(text: string) => void} callbacks.onMessage
   * @param {(text: string) => void} callbacks.onAnnouncement Receives text for screen readers only.
   */
  constructor(root, magicContainer, callbacks) {
    this.root = root;
    this.magicContainer = magicContainer;
    this.callbacks = callbacks;
    const layers = [this.#underlay, this.pieces.root, this.#overlay];
    root.append(...layers);
    for (const layer of layers) layer.setAttribute("aria-hidden", "true");
    magicContainer.append(...this.#magicButtons);
    this.squares.forEach((button, square) => button.addEventListener("focus", () => (this.cursor = square)));
  }

  get orientation() {
    const { right, top } = this.#position.orientation;
    return { right: right !== this.#isFlipped, top: top !== this.#isFlipped };
  }

  get hasMovingPieces() {
    return this.#position.family === "loa";
  }

  /** @param {Position} position */
  setPosition(position) {
    const canMove = Object.keys(position.moves).length > 0;
    if (position.cells !== this.#position.cells || !canMove) [this.selectedSquare, this.#magicSuffix] = [NO_SQUARE, ""];
    if (position.hint !== this.#position.hint && position.hint in position.moves && position.family !== "loa") {
      [this.selectedSquare, this.#magicSuffix] = [NO_SQUARE, position.hint.match(/=./)?.[0] ?? ""];
    }
    this.#position = position;
    this.render();
  }

  /** Forget the flip, the selection and the magic disc, which belong to the previous game. */
  resetInputState() {
    [this.#isFlipped, this.selectedSquare, this.#magicSuffix] = [false, NO_SQUARE, ""];
    this.#position = { ...this.#position, hint: "" };
  }

  flipOrientation() {
    this.#isFlipped = !this.#isFlipped;
    this.render();
  }

  cycleMagicDiscType() {
    if (this.magicContainer.hidden) return;
    const suffixes = ["", ...Object.keys(MAGIC_DISC_LABELS)];
    this.#selectMagicDiscType(suffixes[(suffixes.indexOf(this.#magicSuffix) + 1) % suffixes.length]);
  }

  /** @param {string} suffix A key of `MAGIC_DISC_LABELS`, or "" for an ordinary disc. */
  #selectMagicDiscType(suffix) {
    this.#magicSuffix = suffix;
    if (!suffix || !this.listTargetSquares().includes(this.selectedSquare)) this.selectedSquare = NO_SQUARE;
    this.render();
    const { onMessage } = this.callbacks;
    if (!suffix) onMessage("An ordinary disc.");
    else if (this.listTargetSquares().length) onMessage("Choose a square, to see what the magic disc would flip.");
    else onMessage("That magic disc would force no flip anywhere just now.");
  }

  /** @param {number} square */
  canSelectPiece(square) {
    return SQUARE_NAMES[square] in this.#position.counts;
  }

  /** @param {number} square `NO_SQUARE` clears the selection. */
  selectPiece(square) {
    this.selectedSquare = square;
    this.render();
    if (square === NO_SQUARE) return;
    const name = SQUARE_NAMES[square];
    const targetNames = this.listTargetSquares().map((target) => SQUARE_NAMES[target]).join(", ");
    this.callbacks.onAnnouncement(targetNames ? `${name} can reach ${targetNames}.` : `${name} has no move.`);
  }

  /**
   * Handle a click on `square`: select a piece, preview a magic disc, or submit a move.
   * @param {number} square
   */
  activateSquare(square) {
    const { moves } = this.#position;
    if (!Object.keys(moves).length) return;
    if (this.hasMovingPieces && (this.selectedSquare === NO_SQUARE || this.canSelectPiece(square))) {
      this.selectPiece(this.canSelectPiece(square) && square !== this.selectedSquare ? square : NO_SQUARE);
      return;
    }
    const move = this.#formatMoveToSquare(square);
    if (this.#magicSuffix && move in moves && this.selectedSquare !== square) {
      this.selectedSquare = square;
      this.render();
      const flippedNames = parseSquares(moves[move]).map((flippedSquare) => SQUARE_NAMES[flippedSquare]).join(", ");
      this.callbacks.onMessage(`It would flip ${flippedNames}. Choose ${SQUARE_NAMES[square]} again to play it.`);
      return;
    }
    this.selectedSquare = NO_SQUARE;
    this.applyOptimisticMove(move);
    this.callbacks.onMove(move, move in moves);
  }

  /**
   * Display `move`, if it is legal, before the server has confirmed it.
   * @param {string} move
   */
  applyOptimisticMove(move) {
    const { cells, turn, moves } = this.#position;
    if (!(move in moves)) {
      this.render();
      return;
    }
    const newCells = [...cells];
    const [firstSquare, secondSquare] = parseSquares(move);
    for (const square of parseSquares(moves[move])) newCells[square] = turn;
    newCells[firstSquare] = this.hasMovingPieces ? "." : turn;
    if (this.hasMovingPieces) newCells[secondSquare] = turn;
    const changes = { cells: newCells.join(""), last: move, hint: "", marked: "", moves: {}, counts: {}, groups: {} };
    this.setPosition({ ...this.#position, ...changes });
  }

  /** @param {number} square */
  #formatMoveToSquare(square) {
    const name = SQUARE_NAMES[square];
    return this.hasMovingPieces ? SQUARE_NAMES[this.selectedSquare] + name : name + this.#magicSuffix;
  }

  /** Return the legal target squares for the current selection, in reading order. */
  listTargetSquares() {
    const { moves } = this.#position;
    return this.#listSquaresInReadingOrder().filter((square) => this.#formatMoveToSquare(square) in moves);
  }

  #listSquaresInReadingOrder() {
    return SQUARE_NAMES.map((_, index) => getSquareAtCoordinates(index % 8, index >> 3, this.orientation));
  }

  render() {
    const position = this.#position;
    const { orientation, selectedSquare } = this;
    const moves = Object.keys(position.moves);
    this.root.dataset.family = position.family;
    // The DOM order determines the tab order and the screen reader's order.
    const orderedButtons = this.#listSquaresInReadingOrder().map((square) => this.squares[square]);
    if (this.root.firstChild !== orderedButtons[0]) this.root.prepend(...orderedButtons);
    this.pieces.render(position, orientation);
    this.#renderSquares(moves);
    const labels = selectedSquare !== NO_SQUARE && this.hasMovingPieces
      ? createLinePieceCounts(selectedSquare, position.counts[SQUARE_NAMES[selectedSquare]], orientation)
      : createCoordinateLabels(orientation);
    this.#underlay.replaceChildren(...labels);
    this.#overlay.replaceChildren(
      ...createMarks(position.marked, orientation),
      ...createArrow(position.hint, orientation),
      ...createMoveArrows(position.arrows ?? [], orientation),
    );
    this.magicContainer.hidden = !moves.some((move) => move.includes("="));
    for (const button of this.#magicButtons) {
      button.setAttribute("aria-pressed", String(button.dataset.suffix === this.#magicSuffix));
    }
  }

  /** @param {string[]} moves */
  #renderSquares(moves) {
    const { cells, last, marked } = this.#position;
    const [targets, lastSquares, markedSquares] = [this.listTargetSquares(), parseSquares(last), parseSquares(marked)];
    const isPreviewing = this.#magicSuffix && this.selectedSquare !== NO_SQUARE;
    const previewCaptures = isPreviewing ? this.#position.moves[this.#formatMoveToSquare(this.selectedSquare)] : "";
    const previewSquares = parseSquares(previewCaptures ?? "");
    const tabStops = targets.length ? targets : moves.map((move) => parseSquares(move)[0]);
    this.squares.forEach((button, square) => {
      const isLegal = targets.includes(square);
      const isSelected = square === this.selectedSquare;
      const isPreviewed = previewSquares.includes(square);
      const states = [
        markedSquares.includes(square) && "ringed", isLegal && "legal", isSelected && "chosen", isPreviewed && "would flip",
      ].filter(Boolean);
      button.setAttribute("aria-label", [SQUARE_NAMES[square], CELL_LABELS[cells[square]], ...states].join(", "));
      button.tabIndex = tabStops.includes(square) || (!tabStops.length && square === this.cursor) ? 0 : -1;
      button.classList.toggle("legal", isLegal && cells[square] === ".");
      button.classList.toggle("capture", isLegal && cells[square] !== ".");
      button.classList.toggle("selected", isSelected);
      button.classList.toggle("last-move", lastSquares.includes(square));
      button.classList.toggle("flip-preview", isPreviewed);
      button.classList.toggle("movable", this.canSelectPiece(square));
      positionElement(button, getSquareCoordinates(square, this.orientation));
      this.pieces.findPiece(square)?.classList.toggle("selected", isSelected);
      this.pieces.findPiece(square)?.classList.toggle("flip-preview", isPreviewed);
    });
  }
}
