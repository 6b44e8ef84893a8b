"""The repositories of learning data (cached analyses, spaced repetition items, puzzle strength) and of studies."""

import time
from datetime import date

from loa_tui.rules.time_control import SECONDS_PER_DAY
from loa_tui.storage.database import Database
from loa_tui.storage.models import DrillMiss, Mistake, StudyRow

MAX_ANALYSIS_COUNT = 1000
"""The maximum number of cached analyses per player. One game uses up to two: its evaluations and its list of mistakes.
"""


class LearningRepository:
    """The repository of learning data. Values are not validated on read, so callers must handle corrupt ones."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def find_analysis(self, player_id: int, key: str) -> str | None:
        """Return the analysis text that `player_id` has cached under `key`, or None."""
        row = self._database.fetch_one(
            "SELECT CAST(text AS TEXT) FROM analyses WHERE player = ? AND key = ?", [player_id, key]
        )
        return row[0] if row else None

    def save_analysis(self, player_id: int, key: str, text: str) -> None:
        """Cache the analysis `text` under `key` for `player_id`. Only the player's `MAX_ANALYSIS_COUNT` newest analyses
        are kept.
        """
        with self._database.begin_transaction():
            self._database.execute(
                "INSERT OR REPLACE INTO analyses VALUES (?, ?, ?, ?)", [player_id, key, text, time.time()]
            )
            sql = """DELETE FROM analyses WHERE player = :player AND key IN
                (SELECT key FROM analyses WHERE player = :player ORDER BY updated DESC LIMIT -1 OFFSET :max_count)"""
            self._database.execute(sql, {"player": player_id, "max_count": MAX_ANALYSIS_COUNT})

    def list_mistakes(self, player_id: int, due_by: date = date.max) -> list[Mistake]:
        """Return the mistakes of `player_id` that are due on or before `due_by`, most overdue first."""
        sql = """SELECT CAST(game AS TEXT), CAST(position AS TEXT), mover_wins != 0, CAST(move AS TEXT),
            CAST(better AS TEXT), CAST(due AS TEXT), CAST(successes AS INTEGER)
            FROM mistakes WHERE player = ? AND due <= ? ORDER BY due"""
        return [Mistake(*row) for row in self._database.fetch_all(sql, [player_id, str(due_by)])]

    def save_mistake(self, player_id: int, mistake: Mistake) -> None:
        """Insert or update `mistake` for `player_id`."""
        self._database.execute("INSERT OR REPLACE INTO mistakes VALUES (?, ?, ?, ?, ?, ?, ?, ?)", [player_id, *mistake])

    def delete_mistake(self, player_id: int, mistake: Mistake) -> None:
        sql = "DELETE FROM mistakes WHERE player = ? AND game = ? AND position = ?"
        self._database.execute(sql, [player_id, mistake.game, mistake.position])

    def list_missed_drill_positions(self, player_id: int, due_by: date = date.max) -> list[DrillMiss]:
        """Return the missed drill positions of `player_id` that are due on or before `due_by`, most overdue first."""
        text_columns = ", ".join(f"CAST({name} AS TEXT)" for name in DrillMiss._fields[:-1])
        sql = f"""SELECT {text_columns}, CAST(successes AS INTEGER)
            FROM drill_misses WHERE player = ? AND due <= ? ORDER BY due"""
        return [DrillMiss(*row) for row in self._database.fetch_all(sql, [player_id, str(due_by)])]

    def save_missed_drill_position(self, player_id: int, miss: DrillMiss) -> None:
        """Insert or update `miss`, a drill position that the player `player_id` answered incorrectly."""
        self._database.execute(
            "INSERT OR REPLACE INTO drill_misses VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", [player_id, *miss]
        )

    def delete_missed_drill_position(self, player_id: int, miss: DrillMiss) -> None:
        sql = "DELETE FROM drill_misses WHERE player = ? AND game = ? AND key = ?"
        self._database.execute(sql, [player_id, miss.game, miss.key])

    def get_puzzle_skill_estimates(self, player_id: int) -> dict[str, float]:
        """Return the estimated puzzle-solving skill of `player_id`, from 0 to 1, by variant key."""
        sql = "SELECT game, strength FROM puzzle_strengths WHERE player = ? AND strength BETWEEN 0 AND 1"
        return {row[0]: row[1] for row in self._database.fetch_all(sql, [player_id])}

    def save_puzzle_skill_estimate(self, player_id: int, variant_key: str, strength: float) -> None:
        """Store `strength`, from 0 to 1, as the estimated puzzle-solving skill of `player_id` in the variant
        `variant_key`.
        """
        self._database.execute(
            "INSERT OR REPLACE INTO puzzle_strengths VALUES (?, ?, ?)", [player_id, variant_key, strength]
        )


MAX_STUDY_COUNT = 1000
"""The maximum number of studies per player."""
DELETED_STUDY_RETENTION_DAYS = 30
"""The number of days for which a deleted study can be restored."""
_STUDY_COLUMNS = "id, CAST(revision AS INTEGER), CAST(name AS TEXT), CAST(game AS TEXT), CAST(position AS TEXT)"


class StudyRepository:
    """The repository of studies. Each method accesses only the studies of its `player_id`.

    A study is stored as one text column, and is updated by compare-and-swap on its revision.
    """

    def __init__(self, database: Database) -> None:
        self._database = database

    def list_for_player(self, player_id: int, deleted: bool = False) -> list[StudyRow]:
        """Return the studies of `player_id`, or their soft-deleted studies if `deleted`, newest first."""
        sql = f"SELECT {_STUDY_COLUMNS} FROM studies WHERE player = ? AND deleted = ? ORDER BY updated DESC"
        return [StudyRow(*row) for row in self._database.fetch_all(sql, [player_id, deleted])]

    def find_by_id(self, player_id: int, study_id: int) -> tuple[StudyRow, str] | None:
        """Return the summary and text of the study `study_id` of `player_id`, or None if it is missing or deleted."""
        sql = f"SELECT {_STUDY_COLUMNS}, CAST(text AS TEXT) FROM studies WHERE player = ? AND id = ? AND NOT deleted"
        row = self._database.fetch_one(sql, [player_id, study_id])
        return (StudyRow(*row[:-1]), row[-1]) if row else None

    def find_id_by_source_hash(self, player_id: int, source_hash: str) -> int | None:
        """Return the ID of the newest study of `player_id` created from the game with `source_hash`, or None."""
        sql = "SELECT id FROM studies WHERE player = ? AND source = ? AND NOT deleted ORDER BY updated DESC"
        row = self._database.fetch_one(sql, [player_id, source_hash])
        return row[0] if row else None

    def save_study(self, player_id: int, study: StudyRow, text: str, source_hash: str) -> StudyRow:
        """Store `study` with the content `text`, and return a `StudyRow` with the stored ID and revision.

        A new row is inserted if `study` is new, or if another session has changed or deleted the stored row.
        `source_hash` identifies the game that the study was created from.
        """
        values = [study.name, study.game, study.position, text, time.time(), player_id]
        with self._database.begin_transaction():
            revision_sql = "SELECT 1 FROM studies WHERE player = ? AND id = ? AND revision = ? AND NOT deleted"
            if self._database.fetch_one(revision_sql, [player_id, study.id, study.revision]):
                sql = """UPDATE studies SET name = ?, game = ?, position = ?, text = ?, updated = ?,
                    revision = revision + 1 WHERE player = ? AND id = ?"""
                self._database.execute(sql, [*values, study.id])
                return study._replace(revision=study.revision + 1)
            sql = (
                "INSERT INTO studies (name, game, position, text, updated, player, source) VALUES (?, ?, ?, ?, ?, ?, ?)"
            )
            return study._replace(id=self._database.insert_row(sql, [*values, source_hash]), revision=0)

    def set_study_deleted(self, player_id: int, study_id: int, deleted: bool) -> None:
        """Soft-delete the study `study_id` of `player_id` if `deleted` is true, or else restore it.

        The player's studies that were deleted more than `DELETED_STUDY_RETENTION_DAYS` days ago are purged.
        """
        with self._database.begin_transaction():
            sql = "UPDATE studies SET deleted = ?, updated = ? WHERE player = ? AND id = ?"
            self._database.execute(sql, [deleted, time.time(), player_id, study_id])
            sql = "DELETE FROM studies WHERE player = ? AND deleted AND updated < ?"
            self._database.execute(sql, [player_id, time.time() - DELETED_STUDY_RETENTION_DAYS * SECONDS_PER_DAY])
