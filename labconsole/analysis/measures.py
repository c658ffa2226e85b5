"""The quantities that a report compares, and how each is named and written."""

from collections.abc import Callable
from dataclasses import dataclass

from labconsole import text


@dataclass(frozen=True)
class Measure:
    key: str  # its column
    name: str  # as it reads inside a sentence
    higher_is_better: bool
    show: Callable[[float], str] = text.score
    unit: str = ""
    uses_energy: bool = False

    @property
    def title(self) -> str:
        title = capitalised(self.name)
        return f"{title} ({self.unit})" if self.unit else title


def capitalised(phrase: str) -> str:
    return phrase[:1].upper() + phrase[1:]


ACCURACY = Measure("balanced_accuracy", "balanced accuracy", True)
LOG_LOSS = Measure("log_loss", "log loss", False)
NETSCORE_BA = Measure("netscore_ba", "NetScore-T of accuracy", True, text.number, uses_energy=True)
NETSCORE_LL = Measure("netscore_ll", "NetScore-T of log loss", True, text.number, uses_energy=True)
ENERGY = Measure("joules", "energy", False, text.number, "J", uses_energy=True)
TIME = Measure("seconds", "time", False, text.number, "s")
F1 = Measure("f1_macro", "macro F1", True)
AUC = Measure("auc_roc", "AUC", True)
PREQUENTIAL = Measure("prequential_accuracy", "prequential accuracy", True)
TRANSFER = Measure("backward_transfer", "backward transfer", True)
FORGETTING = Measure("forgetting", "forgetting", False)
STATE = Measure("state_bytes", "kept state", False, text.size)

# The study ranks and tests these six.
RANKED = (ACCURACY, LOG_LOSS, ENERGY, TIME, NETSCORE_BA, NETSCORE_LL)
CONTINUAL = (PREQUENTIAL, TRANSFER, FORGETTING, STATE)
MEASURES = (*RANKED, F1, AUC, *CONTINUAL)
