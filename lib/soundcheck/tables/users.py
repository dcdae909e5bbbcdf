"""Scores user by user, for an author's own breakdowns."""

import numpy as np
import pandas as pd

from soundcheck.record.events import HOLDOUT, SEARCH_TEST
from soundcheck.record.ranks import Records
from soundcheck.system.errors import UserError

ID = "user"


def per_user(records: Records, part: str, k: int, ids: list[str] | None) -> pd.DataFrame:
    """A row for each finalist and scored user, with the metrics at cutoff k as means over the finalist's seeds.

    `row` is the user's place in the records, and `history` the number of their items that the model was given.
    """
    if part not in (SEARCH_TEST, HOLDOUT):
        raise UserError(f"There is no part {part!r}; choose {SEARCH_TEST!r} or {HOLDOUT!r}.")
    if not (records.history.closed if part == HOLDOUT else records.history.reportable):
        raise UserError(f"The study has no scores on {part} yet: its stage is {records.history.stage}.")
    rows, scores = np.flatnonzero(records.held(part)), records.finalist_scores(part, k)
    users = pd.DataFrame({"row": rows, "history": records.masked(part)[rows], "held_out": records.held(part)[rows]})
    if ids is not None:
        users.insert(0, ID, [ids[row] for row in rows])
    frames = []
    for model in records.primary_scores(part):
        frame = users.assign(**{metric: by_model[model].mean(axis=0) for metric, by_model in scores.items()})
        frame.insert(0, "model", records.history.label(model))
        frames.append(frame)
    return pd.concat(frames, ignore_index=True)
