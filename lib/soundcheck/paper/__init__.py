"""A paper's experimental section, from the records: tables, a methods paragraph, figures and each study's PDF."""

import os
from collections.abc import Sequence
from pathlib import Path

import eval_core
from soundcheck.config.params import MAX_K
from soundcheck.paper import methods, pictures, printed, tables
from soundcheck.site import contents, project, publish
from soundcheck.system import files
from soundcheck.system.errors import UserError

MANIFEST = "soundcheck-export.json"


def export(
    root: str | os.PathLike[str],
    to: str | os.PathLike[str],
    *,
    studies: Sequence[str] = (),
    metrics: Sequence[str] = (),
    cutoffs: Sequence[int] = (),
    decimals: int = 4,
    figures: bool = True,
) -> Path:
    """By default: the report's studies of real data, and every metric at each study's primary cutoff."""
    root, to = Path(root).resolve(), Path(to)
    if unknown := [metric for metric in metrics if metric not in eval_core.METRICS]:
        raise UserError(f"There is no metric {unknown[0]!r}; choose from {', '.join(eval_core.METRICS)}.")
    if not all(1 <= k <= MAX_K for k in cutoffs) or not 1 <= decimals <= 8:
        raise UserError(f"A cutoff is from 1 to {MAX_K}, and the decimals are from 1 to 8.")
    recorded = contents.studies(root)
    chosen = _chosen(root, recorded, studies)
    made = tables.results(chosen, metrics or eval_core.METRICS, cutoffs, decimals)
    made |= tables.settings(chosen) | methods.written(root, chosen)
    _refuse_edited(to)
    if figures:
        with files.locked(project.cache(root) / "lock"):
            prepared = project.prepare(root)
            made |= pictures.drawn(prepared, [study.params.name for study in chosen])
            made |= printed.pdfs(prepared, [study.params.name for study in chosen])
    publish.update(to, made, MANIFEST)
    return to


def _chosen(root: Path, recorded: list[contents.Recorded], names: Sequence[str]) -> list[contents.Recorded]:
    by_name = {study.params.name: study for study in recorded}
    if not by_name:
        raise UserError(f"No study in {root} has finished its search. Use `soundcheck run PARAMS`.")
    if unknown := [name for name in names if name not in by_name]:
        raise UserError(f"There is no finished study {unknown[0]!r}; there are: {', '.join(by_name)}.")
    real = [study for study in recorded if not study.history.split.generated and not study.params.reproduces]
    return [by_name[name] for name in dict.fromkeys(names)] or real or recorded


def _refuse_edited(to: Path) -> None:
    written = publish.manifest(to, MANIFEST)
    for name, sha in written["files"].items():
        if (to / name).exists() and files.sha256(to / name) not in (sha, written.get("replacing", {}).get(name)):
            raise UserError(f"{to / name} was changed after the last export. Move it away, or delete it.")
