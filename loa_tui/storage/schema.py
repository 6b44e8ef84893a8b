"""The database schema, as a list of migrations. Schema version N is the result of applying the first N migrations.

Append new migrations to the list, and never change the statements of an existing migration.
"""

APPLICATION_ID = 0x4C4F4131
"""The value of `PRAGMA application_id` that identifies a database: "LOA1" in ASCII."""

MIGRATIONS: list[tuple[str, ...]] = [
    (
        """CREATE TABLE players (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            key TEXT NOT NULL UNIQUE,  -- 'local', an SSH key's fingerprint, or 'guest:...'
            name TEXT NOT NULL,
            folded_name TEXT NOT NULL UNIQUE,
            settings TEXT NOT NULL DEFAULT '{}',
            last_seen REAL NOT NULL DEFAULT 0
        )""",
        """CREATE TABLE games (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            revision INTEGER NOT NULL,
            game TEXT NOT NULL,
            start TEXT NOT NULL,
            options TEXT NOT NULL,
            black_name TEXT NOT NULL, black_level TEXT, black_player INTEGER,
            white_name TEXT NOT NULL, white_level TEXT, white_player INTEGER,
            seed INTEGER NOT NULL,
            daily TEXT,
            ranked INTEGER NOT NULL,
            assisted INTEGER NOT NULL,
            moves TEXT NOT NULL,
            result TEXT,  -- black, white or draw
            reason TEXT,
            score INTEGER,
            draw_offer INTEGER,  -- the side that has offered a draw
            played_on TEXT NOT NULL,
            updated REAL NOT NULL
        )""",
        "CREATE INDEX by_black ON games (black_player, updated)",
        "CREATE INDEX by_white ON games (white_player, updated)",
        "CREATE INDEX open_by_black ON games (black_player, updated) WHERE result IS NULL",
        "CREATE INDEX open_by_white ON games (white_player, updated) WHERE result IS NULL",
        "CREATE INDEX open_between_people ON games (updated) WHERE result IS NULL AND black_player != white_player",
        "CREATE INDEX open_dailies ON games (black_player, daily) WHERE result IS NULL AND daily IS NOT NULL",
        "CREATE UNIQUE INDEX one_ranked_attempt ON games (black_player, daily) WHERE ranked",
        "CREATE INDEX leaderboard ON games (daily, score) WHERE ranked",
        """CREATE TABLE progress (
            player INTEGER NOT NULL REFERENCES players ON DELETE CASCADE,
            item TEXT NOT NULL,  -- a lesson's key, or a puzzle's position
            PRIMARY KEY (player, item)
        ) WITHOUT ROWID""",
        """CREATE TABLE connections (
            id INTEGER PRIMARY KEY,
            player INTEGER NOT NULL REFERENCES players ON DELETE CASCADE
        )""",
        """CREATE TABLE offers (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            sender INTEGER NOT NULL UNIQUE REFERENCES players ON DELETE CASCADE,
            receiver INTEGER REFERENCES players ON DELETE CASCADE,  -- NULL for an open challenge
            game TEXT NOT NULL,
            side INTEGER NOT NULL  -- the side that the sender will play
        )""",
    ),
    (
        "ALTER TABLE games ADD COLUMN clock TEXT",
        "ALTER TABLE games ADD COLUMN black_time REAL",
        "ALTER TABLE games ADD COLUMN white_time REAL",
        "ALTER TABLE games ADD COLUMN opening INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE games ADD COLUMN casual INTEGER NOT NULL DEFAULT 1",
        "ALTER TABLE games ADD COLUMN stopped_short INTEGER NOT NULL DEFAULT 0",
        """CREATE TABLE ratings (
            id INTEGER PRIMARY KEY,
            player INTEGER NOT NULL REFERENCES players ON DELETE CASCADE,
            game TEXT NOT NULL,
            seed INTEGER NOT NULL,  -- the game's random seed, equal in every copy of the game
            game_id INTEGER NOT NULL,  -- no foreign key, because the game can be deleted
            level TEXT NOT NULL,
            opponent REAL NOT NULL,  -- the engine level's rating when the game was played
            points REAL NOT NULL,
            before REAL NOT NULL,
            after REAL NOT NULL,
            deviation REAL NOT NULL,
            volatility REAL NOT NULL,
            at REAL NOT NULL,
            UNIQUE (player, seed)
        )""",
        "CREATE INDEX ratings_in_order ON ratings (player, game, id)",
    ),
    (
        "ALTER TABLE games ADD COLUMN coached INTEGER NOT NULL DEFAULT 0",
        """CREATE TABLE analyses (
            player INTEGER NOT NULL REFERENCES players ON DELETE CASCADE,
            key TEXT NOT NULL,  -- a hash of the game's moves and of the engine version
            text TEXT NOT NULL,
            updated REAL NOT NULL,
            PRIMARY KEY (player, key)
        )""",
        """CREATE TABLE mistakes (
            player INTEGER NOT NULL REFERENCES players ON DELETE CASCADE,
            game TEXT NOT NULL,
            position TEXT NOT NULL,
            mover_wins INTEGER NOT NULL,
            move TEXT NOT NULL,
            better TEXT NOT NULL,
            due TEXT NOT NULL,
            successes INTEGER NOT NULL,
            PRIMARY KEY (player, game, position)
        ) WITHOUT ROWID""",
        """CREATE TABLE puzzle_strengths (
            player INTEGER NOT NULL REFERENCES players ON DELETE CASCADE,
            game TEXT NOT NULL,
            strength REAL NOT NULL,
            PRIMARY KEY (player, game)
        ) WITHOUT ROWID""",
    ),
    (
        """CREATE TABLE studies (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            player INTEGER NOT NULL REFERENCES players ON DELETE CASCADE,
            revision INTEGER NOT NULL DEFAULT 0,
            deleted INTEGER NOT NULL DEFAULT 0,
            name TEXT NOT NULL,
            game TEXT NOT NULL,
            position TEXT NOT NULL,  -- the last edited position, for previews
            source TEXT NOT NULL,  -- a hash of the game from which the study was created
            updated REAL NOT NULL,
            text TEXT NOT NULL  -- the game tree, as a JSON record
        )""",
        "CREATE INDEX studies_by_player ON studies (player, updated)",
    ),
    (
        "ALTER TABLE games ADD COLUMN turn_began REAL",
        "ALTER TABLE games ADD COLUMN deadline REAL",
        "ALTER TABLE games ADD COLUMN takeback_asked INTEGER",
        "CREATE INDEX by_deadline ON games (deadline) WHERE deadline NOT NULL",
        "ALTER TABLE players ADD COLUMN removed INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE connections ADD COLUMN watching INTEGER NOT NULL DEFAULT 0",
        "CREATE INDEX connections_by_player ON connections (player)",
        # No data is lost: in version 4 a challenge ended with its sender's connection, and at server startup.
        "DROP TABLE offers",
        """CREATE TABLE offers (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            sender INTEGER NOT NULL REFERENCES players ON DELETE CASCADE,
            receiver INTEGER REFERENCES players ON DELETE CASCADE,  -- NULL for an open challenge
            game TEXT NOT NULL,
            side INTEGER NOT NULL,  -- the side that the sender will play
            clock TEXT NOT NULL,  -- the time control, or empty for an untimed game
            casual INTEGER NOT NULL,
            made REAL NOT NULL
        )""",
        """CREATE TABLE keys (
            fingerprint TEXT PRIMARY KEY,
            player INTEGER NOT NULL REFERENCES players ON DELETE CASCADE,
            added REAL NOT NULL DEFAULT 0,
            admitted INTEGER NOT NULL DEFAULT 0,  -- whether the admin has granted access to a private server
            dropped INTEGER NOT NULL DEFAULT 0
        ) WITHOUT ROWID""",
        "CREATE INDEX keys_by_player ON keys (player)",
        """INSERT INTO keys (fingerprint, player)
            SELECT key, id FROM players WHERE key != 'local' AND key NOT GLOB 'guest:*'""",
        """CREATE TABLE names_given_up (
            folded_name TEXT PRIMARY KEY,
            player INTEGER NOT NULL REFERENCES players ON DELETE CASCADE,
            at REAL NOT NULL
        ) WITHOUT ROWID""",
        """CREATE TABLE link_codes (
            player INTEGER PRIMARY KEY REFERENCES players ON DELETE CASCADE,
            digest TEXT NOT NULL,
            expires REAL NOT NULL,
            by_host INTEGER NOT NULL
        )""",
        "CREATE TABLE link_guesses (fingerprint TEXT NOT NULL, at REAL NOT NULL)",
        """CREATE TABLE club_ratings (
            player INTEGER NOT NULL REFERENCES players ON DELETE CASCADE,
            game TEXT NOT NULL,
            rating REAL NOT NULL,
            deviation REAL NOT NULL,
            volatility REAL NOT NULL,
            at REAL NOT NULL,
            games INTEGER NOT NULL,
            points REAL NOT NULL,
            month TEXT NOT NULL,  -- the month of the last rated game, as YYYY-MM
            month_games INTEGER NOT NULL,
            month_points REAL NOT NULL,
            PRIMARY KEY (player, game)
        ) WITHOUT ROWID""",
        """CREATE TABLE club_changes (
            game_id INTEGER NOT NULL,
            player INTEGER NOT NULL,
            before REAL NOT NULL,
            after REAL NOT NULL,
            PRIMARY KEY (game_id, player)
        ) WITHOUT ROWID""",
        """CREATE TABLE unseen_endings (
            player INTEGER NOT NULL REFERENCES players ON DELETE CASCADE,
            game_id INTEGER NOT NULL,
            PRIMARY KEY (player, game_id)
        ) WITHOUT ROWID""",
        """CREATE TABLE phrases (
            game_id INTEGER NOT NULL REFERENCES games ON DELETE CASCADE,
            side INTEGER NOT NULL,
            stage INTEGER NOT NULL,  -- the ply count, plus 1 if the game is over
            phrase TEXT NOT NULL,
            PRIMARY KEY (game_id, side)
        ) WITHOUT ROWID""",
        "CREATE TABLE notices (id INTEGER PRIMARY KEY AUTOINCREMENT, text TEXT NOT NULL)",
        "CREATE TABLE orders (reason TEXT NOT NULL, player INTEGER, fingerprint TEXT)",
        "CREATE TABLE server (started REAL NOT NULL, last_up REAL NOT NULL)",
        "INSERT INTO server VALUES (0, 0)",
    ),
    (
        """CREATE TABLE devices (
            fingerprint TEXT PRIMARY KEY,  -- an SSH key's fingerprint, or the hash of a browser's token
            player INTEGER NOT NULL REFERENCES players ON DELETE CASCADE,
            kind TEXT NOT NULL DEFAULT 'key',
            label TEXT NOT NULL DEFAULT '',
            added REAL NOT NULL,
            admitted INTEGER NOT NULL DEFAULT 0,  -- whether an admin command or code authorized the device
            listed INTEGER NOT NULL DEFAULT 0,  -- whether authorized_keys has (if revoked: may have) the key
            linked_by TEXT,  -- the fingerprint of the device that authorized this one
            inherited_line TEXT,  -- the unlinked key whose authorized_keys entry this device inherits
            gone TEXT,  -- the revocation reason, or NULL
            unsure INTEGER NOT NULL DEFAULT 0  -- whether a migration inferred the authorization
        ) WITHOUT ROWID""",
        "CREATE INDEX devices_by_player ON devices (player)",
        """INSERT INTO devices (fingerprint, player, added, admitted, gone)
            SELECT fingerprint, player, added, admitted,
                CASE WHEN dropped THEN 'unlinked' WHEN removed THEN 'removed' END
            FROM keys JOIN players ON id = player""",
        "UPDATE devices SET listed = 1 WHERE gone NOT NULL",
        # Version 5 did not record which key linked which, so assume the member's oldest key.
        """UPDATE devices SET unsure = player IN (SELECT player FROM keys WHERE admitted), linked_by = nullif(
                (SELECT fingerprint FROM keys WHERE player = devices.player AND NOT dropped ORDER BY added LIMIT 1),
                fingerprint)
            WHERE gone IS NULL AND NOT admitted""",
        # In version 5, any authorized key admitted all of its member's keys. Resolving that needs the keys file.
        "DELETE FROM keys WHERE player IN (SELECT player FROM keys GROUP BY player HAVING count(*) = 1)",
        "ALTER TABLE keys RENAME TO keys_to_place",
        "ALTER TABLE link_codes ADD COLUMN made_on TEXT",
        "DELETE FROM link_codes WHERE NOT by_host",
    ),
    (
        "ALTER TABLE server ADD COLUMN runs_until REAL",
        "ALTER TABLE server ADD COLUMN paused_at REAL",
        """UPDATE server SET last_up = coalesce(
            max(last_up, (SELECT max(turn_began) FROM games WHERE deadline NOT NULL)),
            (julianday('now') - julianday('1970-01-01')) * 86400)""",
        "UPDATE server SET runs_until = last_up WHERE started > 0",
        "ALTER TABLE games ADD COLUMN claim_from REAL",
        # The timeout for a first move, or for an untimed move, counts from the migration.
        """UPDATE games SET turn_began = (SELECT last_up FROM server)
            WHERE result IS NULL AND black_player != white_player AND deadline IS NULL""",
        """CREATE INDEX without_deadline ON games (turn_began)
            WHERE result IS NULL AND deadline IS NULL AND turn_began NOT NULL""",
        "ALTER TABLE offers ADD COLUMN rematch_of INTEGER",
    ),
    (
        # A game that is voided while it is open also gets 'void' as its result.
        "ALTER TABLE games ADD COLUMN void INTEGER NOT NULL DEFAULT 0",
        """CREATE TABLE club_results (
            id INTEGER PRIMARY KEY,  -- increases in the order in which games were rated
            game_id INTEGER NOT NULL,  -- no foreign key, because a corrupt game can be deleted
            player INTEGER NOT NULL,
            game TEXT NOT NULL,
            points REAL NOT NULL,
            at REAL NOT NULL,
            month TEXT NOT NULL,  -- YYYY-MM, in UTC
            before REAL NOT NULL,
            after REAL NOT NULL,
            UNIQUE (game_id, player)
        )""",
        "CREATE INDEX results_by_month ON club_results (game, month)",
        """INSERT OR IGNORE INTO club_results
            SELECT NULL, game_id, player, game,
                CASE result WHEN 'draw' THEN 0.5 ELSE (result = 'black') = (player = black_player) END,
                updated, strftime('%Y-%m', updated, 'unixepoch'), before, after
            FROM club_changes JOIN games ON games.id = game_id ORDER BY updated, game_id""",
        "DROP TABLE club_changes",
        "ALTER TABLE club_ratings RENAME TO ratings_with_months",
        """CREATE TABLE club_ratings (
            player INTEGER NOT NULL REFERENCES players ON DELETE CASCADE,
            game TEXT NOT NULL,
            rating REAL NOT NULL,
            deviation REAL NOT NULL,
            volatility REAL NOT NULL,
            at REAL NOT NULL,
            games INTEGER NOT NULL,
            points REAL NOT NULL,
            PRIMARY KEY (player, game)
        ) WITHOUT ROWID""",
        """INSERT INTO club_ratings SELECT player, game, rating, deviation, volatility, at, games, points
            FROM ratings_with_months WHERE player IN (SELECT id FROM players)""",
        "DROP TABLE ratings_with_months",
    ),
    (
        "ALTER TABLE server ADD COLUMN page TEXT",
        """CREATE TABLE invitations (
            code TEXT PRIMARY KEY,
            sender INTEGER NOT NULL REFERENCES players ON DELETE CASCADE,
            game TEXT NOT NULL,
            side INTEGER NOT NULL,  -- the side that the sender will play
            clock TEXT NOT NULL,
            casual INTEGER NOT NULL,
            made REAL NOT NULL,
            friend INTEGER REFERENCES players ON DELETE CASCADE,  -- the player who accepted the invitation
            begun INTEGER  -- the ID of the game that the invitation started
        )""",
        "CREATE INDEX invitations_by_sender ON invitations (sender)",
        "CREATE INDEX invitations_by_friend ON invitations (friend)",
    ),
    (
        """CREATE TABLE drill_misses (
            player INTEGER NOT NULL REFERENCES players ON DELETE CASCADE,
            game TEXT NOT NULL,
            key TEXT NOT NULL,  -- the canonical position, equal under every board symmetry
            title TEXT NOT NULL,
            start TEXT NOT NULL,
            moves TEXT NOT NULL,
            answers TEXT NOT NULL,
            due TEXT NOT NULL,
            successes INTEGER NOT NULL,
            PRIMARY KEY (player, game, key)
        )""",
    ),
    (
        """CREATE TABLE tournaments (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            name TEXT NOT NULL,
            system TEXT NOT NULL,
            game TEXT NOT NULL,
            clock TEXT NOT NULL,
            casual INTEGER NOT NULL,
            rounds INTEGER,
            twice INTEGER NOT NULL,
            minutes REAL NOT NULL,
            break_seconds REAL NOT NULL,
            starts REAL,
            maker INTEGER REFERENCES players ON DELETE SET NULL,
            stage TEXT NOT NULL DEFAULT 'waiting',
            round INTEGER NOT NULL DEFAULT 0,
            due REAL,  -- the time of the next scheduled event, on the server clock
            revision INTEGER NOT NULL DEFAULT 0
        )""",
        "CREATE INDEX open_tournaments ON tournaments (id) WHERE stage IN ('waiting', 'running')",
        """CREATE TABLE entrants (
            id INTEGER PRIMARY KEY,  -- increases in the order in which players joined
            tournament INTEGER NOT NULL REFERENCES tournaments,
            player INTEGER NOT NULL REFERENCES players ON DELETE CASCADE,
            rating INTEGER NOT NULL,
            attendance TEXT NOT NULL,
            forfeits INTEGER NOT NULL DEFAULT 0,  -- the number of consecutive forfeits
            UNIQUE (tournament, player)
        )""",
        "CREATE INDEX entrants_by_player ON entrants (player)",
        """CREATE TABLE pairings (
            id INTEGER PRIMARY KEY,
            tournament INTEGER NOT NULL REFERENCES tournaments,
            round INTEGER NOT NULL,
            black INTEGER NOT NULL,
            white INTEGER,  -- NULL for a bye
            game_id INTEGER UNIQUE,
            result TEXT,
            forfeit INTEGER NOT NULL,
            black_discs INTEGER,
            made REAL NOT NULL,
            ended REAL NOT NULL DEFAULT 0
        )""",
        "CREATE INDEX pairings_by_tournament ON pairings (tournament)",
        "CREATE INDEX open_pairings ON pairings (tournament) WHERE result IS NULL",
        "ALTER TABLE games ADD COLUMN tournament INTEGER",
        "ALTER TABLE games ADD COLUMN event TEXT",
        "ALTER TABLE games ADD COLUMN round INTEGER",
    ),
    (
        # The current position of an open game between people, so that fair play checks need not replay its moves.
        "ALTER TABLE games ADD COLUMN position TEXT",
        """CREATE INDEX open_rated_positions ON games (game, position)
            WHERE result IS NULL AND black_player != white_player AND NOT casual""",
    ),
    (
        "DROP TABLE link_guesses",
        """CREATE TABLE link_guesses (
            address TEXT NOT NULL,  -- an IPv4 address, or an IPv6 /64 network
            digest TEXT NOT NULL,  -- the hash of the incorrect code
            at REAL NOT NULL,
            PRIMARY KEY (address, digest)
        ) WITHOUT ROWID""",
        "CREATE INDEX link_guesses_by_time ON link_guesses (at)",
    ),
    (
        # The played result, which `forfeit` and `black_discs` describe. An admin override changes only `result`.
        "ALTER TABLE pairings ADD COLUMN own_result TEXT",
        """UPDATE pairings SET own_result = coalesce(
                (SELECT nullif(games.result, 'void') FROM games WHERE games.id = game_id),
                CASE WHEN forfeit OR black_discs NOT NULL OR NOT EXISTS (SELECT 1 FROM games WHERE games.id = game_id)
                    THEN nullif(result, 'void') END)""",
        # Release 1.2 erased these two columns whenever the admin set a result or voided a game.
        "UPDATE pairings SET forfeit = 1 WHERE game_id IN (SELECT id FROM games WHERE reason = 'forfeit')",
        """UPDATE pairings SET black_discs = (SELECT count_black_discs(game, start, options, moves) FROM games
            WHERE games.id = game_id AND reason = 'discs') WHERE black_discs IS NULL""",
        "ALTER TABLE entrants ADD COLUMN missed_round_by_leaving INTEGER NOT NULL DEFAULT 0",
        # Release 1.2 did not record when an entrant left. One who has missed nothing since their last game is exempt.
        """UPDATE entrants SET missed_round_by_leaving = 1 WHERE attendance = 'left' AND (
            forfeits > 0
            OR EXISTS (SELECT 1 FROM pairings WHERE tournament = entrants.tournament AND game_id IS NULL AND forfeit
                AND (black = player AND result != 'black' OR white = player AND result != 'white'))
            OR NOT EXISTS (SELECT 1 FROM pairings JOIN tournaments ON tournaments.id = tournament
                WHERE tournament = entrants.tournament AND pairings.round = tournaments.round
                    AND player IN (black, white)))""",
        "ALTER TABLE tournaments ADD COLUMN fixed_round_count INTEGER",
        # A Swiss is in its last round if that is enough for those who are in it or have ever been paired.
        """UPDATE tournaments SET fixed_round_count = round WHERE system = 'swiss' AND round > 0 AND coalesce(
            round >= rounds,
            1 << round >= (SELECT count(*) FROM entrants WHERE tournament = tournaments.id AND (attendance = 'in'
                OR EXISTS (SELECT 1 FROM pairings WHERE tournament = tournaments.id AND player IN (black, white)))))""",
    ),
    (
        """CREATE TABLE rematches (
            game INTEGER PRIMARY KEY REFERENCES games ON DELETE CASCADE,
            decliner INTEGER REFERENCES players ON DELETE SET NULL,
            next_game INTEGER REFERENCES games ON DELETE SET NULL
        )""",
        "CREATE INDEX rematches_by_next_game ON rematches (next_game)",
        "CREATE INDEX offers_by_rematch ON offers (rematch_of) WHERE rematch_of NOT NULL",
    ),
    (
        "ALTER TABLE tournaments ADD COLUMN started_at REAL",
        "UPDATE tournaments SET started_at = (SELECT min(made) FROM pairings WHERE tournament = tournaments.id)",
    ),
    (
        "ALTER TABLE connections DROP COLUMN watching",
        """CREATE TABLE spectators (
            connection INTEGER PRIMARY KEY,  -- an anonymous connection has no row in `connections`
            game INTEGER NOT NULL,
            viewer INTEGER NOT NULL  -- the same for all connections of one device, until the server stops
        )""",
        "CREATE INDEX spectators_by_game ON spectators (game)",
        # An invitation whose game is aborted is pending again. These columns describe that game.
        "ALTER TABLE invitations ADD COLUMN aborted_game INTEGER",
        "ALTER TABLE invitations ADD COLUMN aborted_friend INTEGER",
        "ALTER TABLE invitations ADD COLUMN aborted_by INTEGER",
        "ALTER TABLE invitations ADD COLUMN is_abort_timeout INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE invitations ADD COLUMN is_abort_reported INTEGER NOT NULL DEFAULT 0",
        "CREATE INDEX invitations_by_aborted_friend ON invitations (aborted_friend)",
        "CREATE INDEX invitations_by_game ON invitations (begun)",
        """UPDATE invitations SET aborted_game = begun, aborted_friend = friend, begun = NULL, friend = NULL
            WHERE begun NOT NULL AND begun NOT IN (SELECT id FROM games)""",
    ),
    (
        # The client's short name, such as "Chrome on Android", and the UTC date of its last login.
        "ALTER TABLE devices ADD COLUMN description TEXT",
        "ALTER TABLE devices ADD COLUMN last_seen_on TEXT",
    ),
    (
        # The `experience` setting at the player's first rated game in the variant, or NULL if it was not set.
        "ALTER TABLE ratings ADD COLUMN experience TEXT",
        # Earlier releases placed every player with the prior of 'new'.
        "UPDATE ratings SET experience = 'new'",
    ),
]
"""The statements that migrate each schema version to the next."""
