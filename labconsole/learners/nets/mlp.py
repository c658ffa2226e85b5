"""The study's MLP, rebuilt from nothing on all segments so far."""

from labconsole.learners.nets.learner import NetworkLearner
from labconsole.learners.nets.network import Network


class MLP(NetworkLearner):
    max_grad_norm = 1.0
    module: Network

    def build(self) -> Network:
        return Network(
            self.context.features,
            self.context.classes,
            self.settings["hidden"],
            self.settings["depth"],
            self.settings["temperature"] if self.settings.get("attention") else None,
        )
