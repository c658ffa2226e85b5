from labconsole.experiment.plan.options import command_line, option_words
from labconsole.option_kinds import split_list

__all__ = ["command_line", "option_words", "split_list"]
