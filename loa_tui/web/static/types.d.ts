// The JSON messages between the server and the page. `web/components.py`, `web/tab.py` and `web/pages/` build them.

interface Component {
  type: "heading" | "text" | "countdown" | "button" | "row" | "form" | "select" | "input" | "table" | "copy" | "image";
  text?: string;
  lead?: string;
  muted?: boolean;
  /** A Unix time to display after `text` or a button's `note`, in the reader's time zone. */
  timestamp?: number;
  label?: string;
  note?: string;
  /** A glyph that is displayed instead of `label`. */
  icon?: string;
  href?: string;
  cmd?: string;
  value?: string;
  key?: string;
  primary?: boolean;
  /** The state of a toggle button. */
  pressed?: boolean;
  /** A question to confirm before the button acts. */
  confirm?: string;
  /** The `name` of a form whose fields the button submits, although it is outside that form. */
  form?: string;
  components?: Component[];
  name?: string;
  /** Each value, with its label if that differs. */
  options?: [string, string?][];
  numeric?: boolean;
  columns?: string[];
  rows?: string[][];
  wide?: boolean;
  seconds?: number;
  share?: boolean;
  src?: string;
}

/** The corner in which a1 is displayed. */
interface Orientation {
  right: boolean;
  top: boolean;
}

/** Coordinates in squares from the board's top left corner. */
interface Point {
  x: number;
  y: number;
}

interface Position {
  family: "loa" | "reversi";
  /** One character for each square from a1 to h8: "b", "w" or ".". */
  cells: string;
  turn: string;
  orientation: Orientation;
  last: string;
  hint: string;
  /** The concatenated names of the squares to draw a ring on. */
  marked: string;
  /** The concatenated names of the squares that each legal move captures. */
  moves: Record<string, string>;
  /** For each piece of the side to move, the piece counts of its row, column, rising and falling diagonals. */
  counts: Record<string, string>;
  /** The group number to display on each piece. */
  groups?: Record<string, number>;
  arrows?: MoveArrow[];
}

/** A move that a review comment refers to. */
interface MoveArrow {
  role: "played" | "better" | "punishing";
  symbol: string;
  move: string;
}

interface PlayerPanel {
  side: string;
  name: string;
  tally: string;
  toMove: boolean;
  seconds: number | null;
  running: boolean;
}

/** A move in `localStorage` under `key`, with the `path`, `token` and `playerKey` that were current when it was made. */
interface QueuedMove {
  key: string;
  path: string;
  token: string;
  playerKey: string;
  value: string;
  /** It is empty for a move in an exercise. */
  gameTitle: string;
  /** The reason why the move can no longer be played. */
  error?: string;
}

interface View {
  path: string;
  heading: string;
  title: string;
  components: Component[];
  board?: Position;
  /** Identifies the game and its position. Each command repeats it, which makes a resent move idempotent. */
  token?: string;
  /** Identifies the open offers. Each command repeats it, so that a tap never answers an offer that it did not show. */
  offersToken?: string;
  /** In a response to "open", identifies the browser's player. Registration keeps it, and relinking changes it. */
  playerKey?: string;
  players?: PlayerPanel[];
  message?: string;
  /** The most recent moves, in notation. */
  moves?: string;
  actions?: Component[];
  /** The seconds until the page must send a "refresh" request. */
  refreshIn?: number | null;
  /** The ID of the request that this view responds to. */
  replyTo?: string;
  error?: string;
  toasts?: Component[];
  /** Links to other games in which the player's clock is running. */
  urgent?: Component[];
  /** Whether the header's button returns to the previous page instead of the home page. */
  auxiliary?: boolean;
  /** The path that the header's button opens. It takes precedence over `auxiliary`. */
  backPath?: string;
  /** A path, and the query to append whenever this browser opens it. An empty query clears the bookmark. */
  bookmark?: [string, string];
  push?: boolean;
  /** The reason why the server closed the connection. The page does not reconnect. */
  goodbye?: string;
  restart?: boolean;
  suspend?: boolean;
}

type Params = Record<string, string>;
