"""Makes nbgrader read and show times exactly, by replacing three of its helper functions."""

import functools
from datetime import UTC, datetime

from nbgrader import coursedir, utils
from nbgrader.apps import api, zipcollectapp
from nbgrader.server_extensions.formgrader import handlers
from traitlets.config import Config

from course_utils.model.times import read_time, read_zone


def course_zone(config: Config) -> str:
    """The zone in which the exchange stamps submissions."""
    return str(config.get("Exchange", {}).get("timezone", "UTC"))


def home_zone(config: Config) -> str:
    """The zone that the course lives in, as far as its settings tell."""
    shown = config.get("NbGraderAPI", {}).get("timezone") or "UTC"
    return str(shown) if course_zone(config) == "UTC" else course_zone(config)


def take_over(config: Config) -> None:
    for section in ("Exchange", "NbGraderAPI"):
        read_zone(config.get(section, {}).get("timezone") or "UTC")
    for module in (utils, coursedir, api, zipcollectapp):
        module.parse_utc = functools.partial(_parse_utc, zone=course_zone(config))
    api.as_timezone = _as_timezone
    # The deadline editor would offer today's offset, which moves a deadline of the other season.
    api.to_numeric_tz = handlers.to_numeric_tz = lambda name: name or "UTC"


def _parse_utc(time: datetime | str | None, zone: str) -> datetime | None:
    if isinstance(time, str):
        return read_time(time, zone)
    if time is None or time.tzinfo is None:
        return time
    return time.astimezone(UTC).replace(tzinfo=None)


def _as_timezone(time: datetime, name: str) -> datetime:
    """nbgrader's own is an hour out in the hours around a clock change."""
    return time.replace(tzinfo=UTC).astimezone(read_zone(name or "UTC"))
