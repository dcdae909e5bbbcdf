"""Build the site and serve it on 127.0.0.1."""

import argparse
import functools
from contextlib import suppress

from soundcheck.cli import render
from soundcheck.system.errors import UserError


def configure(parser: argparse.ArgumentParser) -> None:
    render.configure(parser)
    parser.add_argument("--port", type=int, default=8000, help="0 takes any free port (default: 8000)")


def run(args: argparse.Namespace) -> None:
    from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

    class Uncached(SimpleHTTPRequestHandler):
        def end_headers(self) -> None:
            self.send_header("Cache-Control", "no-store")  # or a browser shows sealed pages after the unsealing
            super().end_headers()

    handler = functools.partial(Uncached, directory=str(render.build(args.folder, args.again)))
    try:
        server = ThreadingHTTPServer(("127.0.0.1", args.port), handler)
    except (OSError, OverflowError) as error:
        raise UserError(f"Port {args.port} cannot be used ({error}). Choose another with --port.") from None
    with server, suppress(KeyboardInterrupt):
        print(f"Serving at http://127.0.0.1:{server.server_port}/ until Ctrl-C", flush=True)
        server.serve_forever()
