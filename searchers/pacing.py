"""Fills a cluster with a Tuner's trials at once, yet keeps few of them waiting.

Tune lets one trial of a custom searcher be pending, and a trial is pending until its process has
started. That is too slow to fill many cores, and with `reuse_actors` they never fill, as each
starting process is dropped for one that has just come free. So the limit is lifted. In its place
the searcher holds back, as a long queue would hold suggestions that no recent score has informed.
"""

import os
from collections import Counter

from ray.util import placement_group_table

PENDING = "TUNE_MAX_PENDING_TRIALS_PG"
LIFTED = "257"  # an odd figure, to tell it from a user's
QUEUE = 0.25  # trials that may wait for resources, for each one that has them


def lift_limit() -> bool:
    """Lift the limit for the Tuner that is starting, or return False if the user has set one."""
    return os.environ.setdefault(PENDING, LIFTED) == LIFTED


def reset_limit() -> None:
    """Once the Tuner has read the limit, spare any later one."""
    if os.environ.get(PENDING) == LIFTED:
        del os.environ[PENDING]


class Pacer:
    """Admits suggestions in rounds. After a refusal, Tune asks Ray for the new trials' places."""

    def __init__(self) -> None:
        self._room: int | None = None  # left in this round

    def admits(self, unfinished: int) -> bool:
        """Whether to suggest another trial now, beside so many that have not finished."""
        if self._room is None or not unfinished:
            groups = Counter(group["state"] for group in placement_group_table().values())
            waiting = min(groups["PENDING"], unfinished)  # any more are another job's
            self._room = 1 + int(QUEUE * groups["CREATED"]) - waiting
        self._room = self._room - 1 if self._room > 0 else None
        return self._room is not None
