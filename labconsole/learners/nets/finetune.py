"""The simplest incremental baseline: the MLP goes on training, with nothing against forgetting."""

from labconsole.learners.nets.mlp import MLP


class Finetune(MLP):
    incremental = True
