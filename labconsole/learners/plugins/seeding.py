"""Seeds the global random generators, which an outside model may draw from."""

import random
import sys

import numpy as np

_STAGE_STEP = 0x9E3779B9  # odd and large, so that neighbouring seeds share no stage


def seed_globals(seed: int, stage: int = 0) -> None:
    """Stage 0 uses the seed itself. Seeding each stage anew lets a resumed run draw the same."""
    value = (seed + stage * _STAGE_STEP) % 2**32
    random.seed(value)
    np.random.seed(value)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(value)
