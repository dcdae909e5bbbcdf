"""How a file was read, for a person to check."""

from typing import Any

from soundcheck.data.events import Events
from soundcheck.data.layout import Layout
from soundcheck.record import dates
from soundcheck.survey.source import Reading

_FORMATS = {
    "delimited": "columns",
    "parquet": "Parquet",
    "json": "JSON",
    "lines": "a user, then their items",
    "lists": "a user, then a cell of items",
}
_SEPARATORS = {"\t": "tabs", " ": "spaces", ",": "commas", ";": "semicolons"}


def summary(reading: Reading) -> str:
    settings, events, report = reading.settings, reading.events, reading.events.report
    lines = [("format", _format(reading.sheets[0].layout)), ("read", f"{report['rows']:,} rows")]
    lines += [("left out", name) for name in reading.left_out[:20]]
    lines += [("dropped", f"{count:,} {reason}") for reason, count in report["dropped"].items()]
    lines += [("merged", f"{report['merged']:,} rows that repeat a pair")] if report["merged"] else []
    lines += [("kept", f"{step['step']}: {_size(step)}") for step in report["steps"][1:]]
    if settings.names or settings.columns.name:
        lines += [("names", f"{reading.named:,} of {len(events.item_ids):,} items have a name besides their id")]
    lines += [("time", _times(events))] if events.time is not None else []
    lines += [("result", _size(report))]
    tables = [f"{sheet.layout.name}\n{sheet.table()}" for sheet in reading.sheets]
    questions = [f"`init` will ask: {question}" for question in reading.open_questions]
    return "\n\n".join([*tables, "\n".join(f"{label:<9}{text}" for label, text in lines), *questions])


def _times(events: Events) -> str:
    if events.ordered or events.time is None:
        return "the order of the file, earliest first"
    times, dated = dates.in_seconds(events.time), dates.are_dates(events.time)
    span = f"from {dates.shown(times.min(), dated)} to {dates.shown(times.max(), dated)}"
    return span if dated else f"plain numbers, {span}"


def _format(layout: Layout) -> str:
    said = [_FORMATS[layout.format]]
    if layout.separator:
        said.append(f"separated by {_SEPARATORS.get(layout.separator, repr(layout.separator))}")
    if len(layout.members) > 1:
        said.append(f"in {len(layout.members):,} files")
    return ", ".join(said)


def _size(counts: dict[str, Any]) -> str:
    return f"{counts['users']:,} users, {counts['items']:,} items, {counts['pairs']:,} pairs"
