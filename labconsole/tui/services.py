"""The screen lends these services to its pages and controllers."""

from dataclasses import dataclass

from labconsole.tui.choose.preferences import Preferences
from labconsole.tui.feeds.feeds import Feeds
from labconsole.tui.jobs import Jobs
from labconsole.tui.prompts import Prompts


@dataclass(frozen=True)
class Services:
    preferences: Preferences
    feeds: Feeds
    jobs: Jobs
    prompts: Prompts
