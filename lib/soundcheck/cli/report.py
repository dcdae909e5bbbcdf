"""The commands about a whole report."""

import functools
import os
import sys
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

import soundcheck
from soundcheck.cli.arguments import FOLDER, MANY, PARAMS, TO, flag, takes, value
from soundcheck.system.errors import UserError

AGAIN = flag("--again", "build every page, even those that have not changed")


def build(root: Path, again: bool = False) -> Path:
    site = soundcheck.render(root, again)
    print(f"Open {site / 'index.html'}")
    return site


@takes(FOLDER, AGAIN)
def render(args: Namespace) -> None:
    """Build _site/ from every study that has records."""
    build(args.folder, args.again)


@takes(FOLDER, AGAIN, value("--port", None, "0 takes any free port (default: 8000)", type=int, default=8000))
def preview(args: Namespace) -> None:
    """Build the site and serve it on 127.0.0.1."""
    from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

    class Uncached(SimpleHTTPRequestHandler):
        def end_headers(self) -> None:
            self.send_header("Cache-Control", "no-store")  # or a browser shows sealed pages after the unsealing
            super().end_headers()

    handler = functools.partial(Uncached, directory=str(build(args.folder, args.again)))
    try:
        server = ThreadingHTTPServer(("127.0.0.1", args.port), handler)
    except (OSError, OverflowError) as error:
        raise UserError(f"Port {args.port} cannot be used ({error}). Choose another with --port.") from None
    with server, suppress(KeyboardInterrupt):
        print(f"Serving at http://127.0.0.1:{server.server_port}/ until Ctrl-C", flush=True)
        server.serve_forever()


@takes(value("step", None, "before Quarto renders, or after", choices=["pre-render", "post-render"]))
def quarto(args: Namespace) -> None:
    """What _quarto.yml has `quarto render` run. You need not run it yourself."""
    from soundcheck.site.render import after_quarto, before_quarto

    step = before_quarto if args.step == "pre-render" else after_quarto
    step(Path.cwd(), Path(os.environ.get("QUARTO_PROJECT_OUTPUT_DIR", "_site")))


@takes(FOLDER)
def upgrade(args: Namespace) -> None:
    """Bring a report's stock chapters and _quarto.yml up to this version, keeping the old copies aside."""
    from soundcheck.site import starter

    aside, edited = starter.upgrade(args.folder)
    for path in edited:
        print(f"Replaced {path}" + (", so carry any edits of yours over by hand" if edited[path] else ""))
    print(f"The old copies are in {aside}.\nNext: soundcheck render" if edited else "The report is up to date.")


@takes(PARAMS, flag("--replay", "also recompute the split and the finalists from the data"))
def audit(args: Namespace) -> None:
    """Check a study's records against each other, and the site's figures against the records."""
    from soundcheck.audit import checks
    from soundcheck.config import params

    failed = 0
    for finding in checks.audit(params.load(args.params), replay=args.replay):
        print(f"{finding.status:<5} {finding.check}: {finding.detail}", flush=True)
        failed += finding.status == "FAIL"
    if failed:
        sys.exit(f"The audit failed {failed} of its checks.")


@takes(
    FOLDER,
    TO,
    value("--study", "NAME", "(default: those of real data)", **MANY),
    value("--metric", None, "(default: all six)", type=str.lower, **MANY),
    value("-k", None, "cutoffs (default: each study's primary one)", type=int, **MANY),
    value("--decimals", None, "(default: 4)", type=int, default=4),
    flag("--no-figures", "write only the tables and the text, and no PDF"),
)
def export(args: Namespace) -> None:
    """Write each study as a PDF, and a paper's tables, methods paragraph and figures."""
    choices = {"studies": args.study, "metrics": args.metric, "cutoffs": args.k, "decimals": args.decimals}
    folder = soundcheck.export(args.folder, args.to, figures=not args.no_figures, **choices)
    more = "" if args.no_figures else "each study's PDF, figures/, "
    print(f"Wrote {more}the tables of results and settings, and methods.md in {folder}")
