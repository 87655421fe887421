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
    """A job's command runs with this interpreter, on the head."""
    needs_token: bool
    token: str | None
    """This is the path of the token's file, if it has one. The token itself is never shown."""

    def submit_command(self, store: Path | str, config: Path | None = None) -> str:
        # Ray prefers a RAY_ADDRESS in the user's shell to --address, but this to both.
        environment = [f"RAY_API_SERVER_ADDRESS={shlex.quote(self.url)}"]
        environment += ["RAY_AUTH_MODE=token"] * self.needs_token
        if self.needs_token and self.token:
            environment.append(f"RAY_AUTH_TOKEN_PATH={shlex.quote(self.token)}")
        beside = Path(sys.executable).with_name("ray")
        submit = [beside if beside.exists() else "ray", "job", "submit", "--address", self.url]
        job = [self.python, "-m", "jostle", "finetune", store]
        if config:
            job += ["--config", config]
        return " ".join([*environment, shlex.join(map(str, [*submit, "--", *job]))])


def job_server(dashboard: str | None, python: str) -> JobServer | None:
    """Return the job server of the cluster that this process has joined, if it has a dashboard."""
    if not dashboard:
        return None
    needs_token = os.environ.get("RAY_AUTH_MODE", "").lower() == "token"
    file = None if "RAY_AUTH_TOKEN" in os.environ else os.environ.get("RAY_AUTH_TOKEN_PATH")
    token = str(Path(file).absolute()) if file else None
    return JobServer(f"http://{dashboard}", python, needs_token, token)
