"""Settings of a run."""

from contextlib import suppress
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator

from jostle.core.settings import Settings


class RunSettings(Settings):
    finetune_every: int = Field(12, ge=2)
    """A fine-tuning job starts when this many more episodes are labelled."""
    labelers: int = Field(1, ge=1, le=256)
    """This many episodes may be labelled at once."""
    cells: int = Field(1, ge=1, le=256)
    """This many simulated robots collect, each at its own table."""
    robot_hosts: tuple[str, ...] = ()
    """The cells run on these nodes, by name or address. By default they run beside `jostle run`."""
    retries: int = Field(10, ge=0, le=1000)
    """A cell, or the run's coordinator, gets this many retries with no whole episode between."""
    restart_real_arm: bool = False
    """If true, a real arm goes on after a collision, or after the process that drove it died. While
    there is no process, a stop that is pressed and released goes unseen."""
    first_wait_seconds: float = Field(1, ge=0, le=300)
    """The first retry waits this long. The wait doubles each time, up to five minutes."""
    stall_seconds: float = Field(600, ge=1)
    """A task that reports no progress for this long is killed."""
    label_seconds_a_frame: float = Field(60, ge=0)
    """A labelling task gets this long for each frame, on top of `stall_seconds`."""
    keep_free_gb: float = Field(1, ge=0)
    """The run ends when the store's disk has fewer gigabytes free."""
    webhook: SecretStr | None = None
    """This URL is sent a JSON POST when the run ends. It is never saved, shown or logged."""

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
