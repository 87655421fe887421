"""The `ray job submit` line that fine-tunes on a cluster."""

import os
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class JobServer:
    url: str
    python: str
    """On the head, where a job's command runs."""
    needs_token: bool
    token: str | None
    """The path of its file, if it is in one. The token itself is never shown."""

    def line(self, store: Path | str, config: Path | None = None) -> str:
        # Ray prefers a RAY_ADDRESS in the user's shell to --address, but this to both.
        environment = [f"RAY_API_SERVER_ADDRESS={shlex.quote(self.url)}"]
        environment += ["RAY_AUTH_MODE=token"] * self.needs_token
        if self.needs_token and self.token:
            environment.append(f"RAY_AUTH_TOKEN_PATH={shlex.quote(self.token)}")
        beside = Path(sys.executable).with_name("ray")
        submit = [beside if beside.exists() else "ray", "job", "submit", "--address", self.url]
        job = [
            self.python,
            "-m",
            "jostle",
            "finetune",
            store,
            *(("--config", config) if config else ()),
        ]
        return " ".join([*environment, shlex.join(map(str, [*submit, "--", *job]))])


def job_server(dashboard: str | None, python: str) -> JobServer | None:
    """Of the cluster that this process has joined, if it has a dashboard."""
    if not dashboard:
        return None
    token = os.environ.get("RAY_AUTH_TOKEN_PATH") if "RAY_AUTH_TOKEN" not in os.environ else None
    needs_token = os.environ.get("RAY_AUTH_MODE", "").lower() == "token"
    return JobServer(
        f"http://{dashboard}", python, needs_token, token and str(Path(token).absolute())
    )
