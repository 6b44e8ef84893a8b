PRAGMA journal_mode = WAL;
PRAGMA application_id = 1280262449;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE connections (
            id INTEGER PRIMARY KEY,
            player INTEGER NOT NULL REFERENCES players ON DELETE CASCADE
        );
CREATE TABLE games (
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
            draw_offer INTEGER,  -- the side that offers one
            played_on TEXT NOT NULL,
            updated REAL NOT NULL
        );
INSERT INTO "games" VALUES(1,1,'loa','1LLLLLL1/l6l/l6l/l6l/l6l/l6l/l6l/1LLLLLL1 w - - 0 1','{"mover_wins": false}','Zoë',NULL,1,'Medium','medium',NULL,0,'2026-03-14',1,0,'','white','resigned',12,NULL,'2026-03-14',1.79816655725895285606e+09);
INSERT INTO "games" VALUES(2,9,'loa','1LLLLLL1/l6l/l6l/l6l/l6l/l6l/l6l/1LLLLLL1 w - - 0 1','{"mover_wins": false}','',NULL,1,'',NULL,1,3365994166240114927,NULL,0,0,'d1b3 h5g4 b1b4 g4g1 b4e7 a3c1 b3e6 h3f1 e1e5','black','joined',NULL,NULL,'2026-03-14',1.79816655726715588564e+09);
INSERT INTO "games" VALUES(3,3,'scrambled','1lLlLlL1/L6l/l6L/L6l/l6L/L6l/l6L/1LlLlLl1 w - - 0 1','{"mover_wins": true}','',NULL,1,'',NULL,1,2655785643324289294,NULL,0,0,'a3c3 a2c2','draw','agreed',NULL,NULL,'2026-03-14',1.79816655727023434643e+09);
INSERT INTO "games" VALUES(4,4,'rollover','---------------------------OX------XO--------------------------- X 2 2','{}','Zoë',NULL,1,'Medium','medium',NULL,155137911633306826,NULL,0,0,'f5 d6 c6=R d7',NULL,NULL,NULL,NULL,'2026-03-14',1.79816655727583956715e+09);
CREATE TABLE offers (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            sender INTEGER NOT NULL UNIQUE REFERENCES players ON DELETE CASCADE,
            receiver INTEGER REFERENCES players ON DELETE CASCADE,  -- NULL for anyone
            game TEXT NOT NULL,
            side INTEGER NOT NULL  -- the sender's
        );
CREATE TABLE players (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            key TEXT NOT NULL UNIQUE,  -- 'local', an SSH key's fingerprint, or 'guest:...'
            name TEXT NOT NULL,
            folded_name TEXT NOT NULL UNIQUE,
            settings TEXT NOT NULL DEFAULT '{}',
            last_seen REAL NOT NULL DEFAULT 0
        );
INSERT INTO "players" VALUES(1,'local','Zoë','zoë','{"theme": "slate"}',0.0);
CREATE TABLE progress (
            player INTEGER NOT NULL REFERENCES players ON DELETE CASCADE,
            item TEXT NOT NULL,  -- a lesson's key, or a puzzle's position
            PRIMARY KEY (player, item)
        ) WITHOUT ROWID;
INSERT INTO "progress" VALUES(1,'lesson loa');
CREATE INDEX by_black ON games (black_player, updated);
CREATE INDEX by_white ON games (white_player, updated);
CREATE INDEX open_by_black ON games (black_player, updated) WHERE result IS NULL;
CREATE INDEX open_by_white ON games (white_player, updated) WHERE result IS NULL;
CREATE INDEX open_between_people ON games (updated) WHERE result IS NULL AND black_player != white_player;
CREATE INDEX open_dailies ON games (black_player, daily) WHERE result IS NULL AND daily IS NOT NULL;
CREATE UNIQUE INDEX one_ranked_attempt ON games (black_player, daily) WHERE ranked;
CREATE INDEX leaderboard ON games (daily, score) WHERE ranked;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('players',1);
INSERT INTO "sqlite_sequence" VALUES('games',4);
COMMIT;
