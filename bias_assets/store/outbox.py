"""Telling a webhook that a verdict changed. A message waits in the store until it is delivered."""

import json
import os
import sys
from http.client import HTTPException
from urllib import request

from bias_assets.settings import Webhook
from bias_assets.store.atomic import write_atomically
from bias_assets.store.layout import Store

TIMEOUT_SECONDS = 10


def post_change(store: Store, audit: str, run: int, previous: str, verdict: str) -> None:
    text = f"bias-assets: {audit} went from {previous} to {verdict} in run {run}."
    message = {"audit": audit, "run": run, "previous": previous, "verdict": verdict, "text": text}
    write_atomically(store.outbox / audit / f"{run:08}.json", json.dumps(message).encode())


def deliver(store: Store, audit: str, webhook: Webhook, *, up_to_run: int) -> None:
    """In order. A failure stops no run, and is tried again at the next. Hold the store's lock."""
    # With only these handlers, nothing is redirected and no other scheme is opened.
    opener = request.OpenerDirector()
    for handler in (request.ProxyHandler, request.HTTPHandler, request.HTTPSHandler, request.UnknownHandler):
        opener.add_handler(handler())
    for file in sorted((store.outbox / audit).glob("*.json")):
        if int(file.stem) > up_to_run:  # of a run that was killed before it was recorded
            file.unlink()
            continue
        try:
            address = os.environ[webhook.env] if webhook.env else str(webhook.url)
            message = request.Request(address, file.read_bytes(), {"Content-Type": "application/json"})
            with opener.open(message, timeout=TIMEOUT_SECONDS) as response:
                problem = None if response.status < 300 else f"status {response.status}"
        except KeyError:
            problem = f"{webhook.env} is not set"
        except (OSError, ValueError, HTTPException) as error:
            problem = type(error).__name__  # its message could hold the address
        if problem:
            print(f"{audit}: the webhook was not told ({problem}). The next run tries again.", file=sys.stderr)
            return
        file.unlink()
