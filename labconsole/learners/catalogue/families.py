"""The families that models are listed by."""

from labconsole.learners.info import ModelInfo

OUTSIDE = "outside"

# The headings of a list of models, in its order.
HEADINGS = {
    "incremental network": "Incremental networks",
    "booster": "Boosted trees",
    "classic": "Classic models",
    "study network": "The study's networks",
    "modern network": "Modern networks",
    "online tree": "Online trees",
    "baseline": "Baselines",
    OUTSIDE: "From outside",
}

_HOME = "labconsole.learners."
_BY_FOLDER = {
    "nets": "study network",
    "deep": "study network",
    "boosting": "booster",
    "classic": "classic",
    "adapters": "online tree",
    "trivial": "baseline",
}


def family_of(info: ModelInfo) -> str:
    """The entry's own family, or else the one that goes with where its code lies."""
    if info.family or not info.target.startswith(_HOME):
        return info.family or OUTSIDE
    if info.network and info.incremental:
        return "incremental network"
    folder = info.target.removeprefix(_HOME).replace(":", ".").partition(".")[0]
    return _BY_FOLDER.get(folder, "modern network" if info.network else OUTSIDE)
