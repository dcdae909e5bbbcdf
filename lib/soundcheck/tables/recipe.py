"""Tables that remember how they were made, so that an audit can make them again."""

import functools
import inspect
import json
from collections.abc import Callable, Iterator
from typing import Any, Concatenate

import numpy as np
import pandas as pd

from soundcheck.record.events import Scored
from soundcheck.record.ranks import Records
from soundcheck.system import files

type Maker[**P] = Callable[Concatenate[Records, P], pd.DataFrame]
MAKERS: dict[str, Callable[..., pd.DataFrame]] = {}
DECIMALS = 6
CUTOFFS = (5, 10, 20, 50)


def table[**P](maker: Maker[P]) -> Maker[P]:
    """Stamp a frame with its maker's name and arguments, and with the log lines whose ranks it read."""

    @functools.wraps(maker)
    def stamped(records: Records, /, *args: P.args, **kwargs: P.kwargs) -> pd.DataFrame:
        records.consulted.clear()
        frame = _rounded(maker(records, *args, **kwargs))
        _, *arguments = inspect.signature(maker).bind(records, *args, **kwargs).arguments.items()
        return _stamp(frame, {"table": maker.__name__, "arguments": dict(arguments)}, sorted(records.consulted))

    MAKERS[maker.__name__] = stamped
    return stamped


def stacked(frames: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """The same table of several studies, by their names, under a first column `study`. Each audits its own rows."""
    frame = pd.concat(frames, names=["study"]).reset_index(level="study").reset_index(drop=True)
    return _stamp(frame, origin(next(iter(frames.values())))["recipe"] | {"studies": list(frames)}, [])


def _stamp(frame: pd.DataFrame, recipe: dict[str, Any], lines: list[int]) -> pd.DataFrame:
    frame.attrs = {"recipe": recipe, "lines": lines, "content": files.digest(plain(frame))}
    return frame


def _rounded(frame: pd.DataFrame) -> pd.DataFrame:
    """A value that would land on a half, such as 0.00495, keeps more digits: a chart rounds it once more."""
    short, exact = frame.round(DECIMALS), frame.select_dtypes("float")
    on_a_half = (exact * 10**DECIMALS).round() % 50 == 0
    short[exact.columns] = short[exact.columns].mask(on_a_half, exact.round(DECIMALS + 4))
    return short.reset_index(drop=True)


def origin(frame: pd.DataFrame) -> dict[str, Any]:
    """A frame's stamp, unless the frame was changed after it was made: pandas hands `attrs` on to derived frames."""
    unchanged = frame.attrs.get("content") == files.digest(plain(frame))
    return {key: frame.attrs[key] for key in ("recipe", "lines")} if unchanged else {}


def plain(frame: pd.DataFrame) -> dict[str, Any]:
    """`columns` and `data` as JSON values."""
    return json.loads(frame.to_json(orient="split", index=False, date_format="iso"))


def cutoffs(records: Records, k: int) -> list[int]:
    return sorted({*CUTOFFS, k, records.history.primary[1]})


def views(records: Records, run: Scored, k: int) -> Iterator[tuple[str, np.ndarray]]:
    """One run's scores per user under every metric and cutoff that a reader can switch to, named as `ndcg@10`."""
    for cutoff in cutoffs(records, k):
        for metric, scores in records.metrics(run, cutoff).items():
            yield f"{metric}@{cutoff}", scores
