"""Keeps helper threads from interrupting the tick."""

import os
import sys
from contextlib import suppress


def never_preempt() -> None:
    """Have this thread, and any process that it starts, wait for a core when it is woken.

    With every core busy, Linux would give it that of the thread that woke it, which is the tick's.
    Its share of the CPU stays the same.
    """
    if sys.platform == "linux":
        with suppress(OSError):
            if os.sched_getscheduler(0) == os.SCHED_OTHER:  # or the operator has chosen a policy
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
