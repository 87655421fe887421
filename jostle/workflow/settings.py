"""Settings of a run."""

from contextlib import suppress
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator

from jostle.core.settings import Settings


class RunSettings(Settings):
    finetune_every: int = Field(12, ge=2)
    """Newly labelled episodes that start a fine-tuning job."""
    labelers: int = Field(1, ge=1, le=256)
    """Episodes that may be labelled at once."""
    cells: int = Field(1, ge=1, le=256)
    """Simulated robots, each with its own table."""
    robot_hosts: tuple[str, ...] = ()
    """Names or addresses of the cluster's nodes that the cells are dealt out to. By default they
    are on the host where `jostle run` is."""
    retries: int = Field(10, ge=0, le=1000)
    """Of a cell, or of the run's driver, with no whole episode between."""
    restart_real_arm: bool = False
    """Whether a real arm goes on after a collision, or after the process that drove it died. While
    there is no process, a stop that is pressed and released goes unseen."""
    first_wait_seconds: float = Field(1, ge=0, le=300)
    """Before a retry. It doubles each time, up to five minutes."""
    stall_seconds: float = Field(600, ge=1)
    """A task that reports no progress for so long is killed."""
    label_seconds_a_frame: float = Field(60, ge=0)
    """What a labelling task gets on top."""
    keep_free_gb: float = Field(1, ge=0)
    """The run ends when the store's disk has less."""
    webhook: SecretStr | None = None
    """A URL that is sent a JSON POST when the run ends. It is never saved, shown or logged."""

    @field_validator("webhook")
    @classmethod
    def _is_http(cls, url: SecretStr | None) -> SecretStr | None:
        if url is None:
            return None
        with suppress(ValueError):  # Its message would show a part of the secret.
            parts = urlsplit(text := url.get_secret_value())
            plain = text.isascii() and text.isprintable() and " " not in text and not parts.username
            if plain and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
                return url
        raise ValueError("must be an http or https URL, with no user name, space or accent")
