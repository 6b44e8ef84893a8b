"""A simulated player, which acts on a position only after its own client has received that position."""

import asyncio
import random
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass

import aiohttp
import asyncssh

from loa_tui.rules import Side
from tests.support.server_process import ServerProcess
from tools.soak.clients import Client
from tools.soak.journal import Action, Journal, JournalEntry, plan_game
from tools.soak.server import Server
from tools.soak.store_reader import POLL_SECONDS, StoredGame, StoreReader

type Connector = Callable[[ServerProcess, str], AbstractAsyncContextManager[Client]]
_THINKING_SECONDS_RANGE = (0.02, 0.12)
_RETRY_SECONDS = 0.3


@dataclass
class SoakContext:
    """State shared by all simulated players."""

    seed: int
    server: Server
    store: StoreReader
    journal: Journal
    is_starting_games: bool = True


class SimulatedPlayer:
    """A simulated player, who plays repeated games against `opponent_name`.

    If `opponent_name` is None, the player joins every tournament instead.
    """

    def __init__(self, context: SoakContext, name: str, connect: Connector, opponent_name: str | None) -> None:
        self._context, self.name, self._connect, self._opponent_name = context, name, connect, opponent_name
        self._rng = random.Random(f"{context.seed} {name}")
        self._accepted_moves: dict[tuple[int, int], int] = {}
        """The server's `kill_count` at the time when the server accepted each of this player's moves, by (game ID,
        ply).
        """

    async def play_forever(self) -> None:
        server = self._context.server
        while await server.is_listening.wait():
            with suppress(OSError, asyncssh.Error, aiohttp.ClientError):
                async with self._connect(server.server_process, self.name) as client:
                    while True:
                        await self._perform_next_action(client)
            await asyncio.sleep(_RETRY_SECONDS)

    async def _perform_next_action(self, client: Client) -> None:
        game = next((game for game in self._context.store.open_games if self.name in game.names), None)
        has_sent_request = (
            await self._perform_planned_game_action(client, game) if game else await self._request_next_game(client)
        )
        await client.read_until(lambda: False, _RETRY_SECONDS if has_sent_request else POLL_SECONDS)

    async def _request_next_game(self, client: Client) -> bool:
        """Send or accept a challenge, or join a tournament. Return whether a request was sent."""
        store = self._context.store
        if not self._opponent_name:
            for tournament_id, stage in store.tournament_stages.items():
                if stage == "waiting" and (tournament_id, self.name) not in store.waiting_entries:
                    await client.join_tournament(tournament_id)
                    return True
        elif self._context.is_starting_games and self.name < self._opponent_name:
            if self.name not in store.challenge_ids:
                await client.send_challenge()
                return True
        elif self._context.is_starting_games and (challenge_id := store.challenge_ids.get(self._opponent_name)):
            await client.accept_challenge(challenge_id)
            return True
        return False

    async def _perform_planned_game_action(self, client: Client, game: StoredGame) -> bool:
        """Open `game` in `client`, or send this player's next action in `game`.

        The action is a move until the game has `GamePlan.ply_count` plies, and `GamePlan.final_action` after that.
        Return whether the caller must wait before calling this method again.
        """
        context, ply, side = self._context, len(game.history.moves), Side(game.names.index(self.name))
        entries, plan = context.journal.entries[game.id], plan_game(context.seed, game.id, game.is_tournament_game)
        if client.game_id != game.id:
            await client.open_game(game.id)
            return client.game_id != game.id
        action = Action.MOVE if ply < plan.ply_count else plan.final_action
        if not client.is_showing_position(game.history) or not (
            game.history.position.turn is side or action is Action.DRAW
        ):
            return False
        shown_at = time.time()
        if action is Action.MOVE:
            return await self._play_move(client, game, side, shown_at)
        if not any(entry[:3] == (side, ply, action) for entry in entries):
            entries.append(JournalEntry(side, ply, action, shown_at, shown_at))
        if action is not Action.STALL:
            await client.send_action(action)
        return True

    async def _play_move(self, client: Client, game: StoredGame, side: Side, shown_at: float) -> bool:
        """Send a random move for `side` in `game` through `client`, and return whether the server rejected the move.

        The move is logged with `shown_at`, the Unix time at which `client` received the position. An accepted move is
        not sent again unless the server has been killed since, so that a retry cannot hide a move that the server
        failed to save.
        """
        context, ply = self._context, len(game.history.moves)
        if self._accepted_moves.get((game.id, ply)) == (kill_count := context.server.kill_count):
            return False
        await asyncio.sleep(self._rng.uniform(*_THINKING_SECONDS_RANGE))
        move = str(random.Random(f"{context.seed} {game.id} {ply}").choice(game.history.legal_moves()))
        context.journal.entries[game.id].append(JournalEntry(side, ply, Action.MOVE, shown_at, time.time(), move))
        if is_accepted := await client.send_move(move):
            self._accepted_moves[game.id, ply] = kill_count
        return not is_accepted
