"""Tell the user's own server that a run has ended."""

import json
import time
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, Request, build_opener

_TIMEOUT_S = 10
_WAITS_S = (0, 1, 4)


class _NoRedirects(HTTPRedirectHandler):
    """A redirect would turn the POST into a GET, and to a host that the user did not name."""

    def redirect_request(self, *_: Any) -> None:
        return None


def call_webhook(url: str, facts: dict[str, Any]) -> str | None:
    """POST the facts, and return what went wrong, if anything. That never holds the secret URL."""
    request = Request(url, json.dumps(facts).encode(), {"Content-Type": "application/json"})
    for wait in _WAITS_S:
        time.sleep(wait)
        try:
            with build_opener(_NoRedirects).open(request, timeout=_TIMEOUT_S):
                return None
        except HTTPError as error:
            problem = f"it answered {error.code}"
            if error.code < 500 and error.code != 429:
                break
        except (OSError, HTTPException, ValueError) as error:
            problem = f"it did not answer ({type(getattr(error, 'reason', error)).__name__})"
    return problem
