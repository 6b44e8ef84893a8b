"""Spaced repetition scheduling of mistake exercises and of drill positions that the player answered incorrectly."""

from datetime import timedelta

from loa_tui.rules import daily
from loa_tui.storage.models import DrillMiss, Mistake

REVIEW_INTERVAL_DAYS = (1, 3, 7)
"""Days until the next review after a miss and after each later success. One more success ends the reviews."""


def schedule_next_review[Missed: (Mistake, DrillMiss)](item: Missed, is_success: bool) -> Missed | None:
    """Return the spaced repetition `item` with its due date and success count updated after an attempt.

    `is_success` is whether the attempt was correct. Return None if `item` needs no further repetition.
    """
    successes = max(item.successes, 0) + 1 if is_success else 0
    if successes >= len(REVIEW_INTERVAL_DAYS):
        return None
    return item._replace(due=str(daily.get_today() + timedelta(REVIEW_INTERVAL_DAYS[successes])), successes=successes)
