"""What the screen lends to its pages and controllers."""

from dataclasses import dataclass

from labconsole.tui.feeds.feeds import Feeds
from labconsole.tui.jobs import Jobs
from labconsole.tui.prompts import Prompts
from labconsole.tui.state.preferences import Preferences


@dataclass(frozen=True)
class Services:
    preferences: Preferences
    feeds: Feeds
    jobs: Jobs
    prompts: Prompts
