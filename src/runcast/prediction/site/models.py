"""The file that a site publishes for its users. It holds weights, corrections and sums, and nothing of any one job."""

import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from runcast import settings
from runcast.errors import RuncastError
from runcast.resources import Resource
from runcast.store import published

if TYPE_CHECKING:
    from runcast.prediction.pooled.model import Prior
    from runcast.prediction.wait.live import WaitModel

FILE = "site-models"

STALE_DAYS = 30
"""A nightly job that has failed for so long is looked after by nobody, and the machines may have changed."""


class SiteModels(NamedTuple):
    release: str
    published: float
    learned_until: float  # the end of the day on which its last job ended
    jobs: int
    priors: Mapping[Resource, "Prior"]
    waits: Mapping[str, "WaitModel"]  # by cluster


class NoSiteModelsError(RuncastError):
    pass


def release() -> str:
    from importlib.metadata import version

    return version("runcast")


def load(folder: Path) -> SiteModels:
    """Raises NoSiteModelsError."""
    path = folder / FILE
    try:
        found = published.load_file(path, SiteModels)
    except published.UnusableModelError as error:
        raise NoSiteModelsError(f"{path} {error.fault}") from None
    if not found:
        raise NoSiteModelsError(f"{path} is missing")
    if found.release != release():
        raise NoSiteModelsError(f"{path} is from another release ({found.release}, and this is {release()})")
    if (days := (time.time() - found.published) / 86400) > STALE_DAYS:
        raise NoSiteModelsError(f"{path} is stale: it was published {days:,.0f} days ago")
    return found


def in_use() -> SiteModels | None:
    """Those that the settings name, if they can be used. `doctor` tells why not."""
    with suppress(RuncastError):
        if folder := settings.load().site_models:
            return load(folder)
    return None
