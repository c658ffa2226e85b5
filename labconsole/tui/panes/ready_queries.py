"""Queries to start from. Each that shows joules shows their source too."""

READY_QUERIES = {
    "Mean of each model": """\
select dataset, variant, runs, balanced_accuracy,
  joules, joules_low, joules_high, energy_source,
  balanced_accuracy_low, balanced_accuracy_high,
  comparison_key
from means order by dataset, 4 desc""",
    "Every run": """\
select session, dataset, variant, seed, status, balanced_accuracy, joules, energy_source
from results order by session, run_id""",
    "Energy by segment": """\
select dataset, variant, seed, segment, retrained,
  train_joules, infer_joules, energy_source
from segments order by session, run_id, segment""",
    "Forgetting": """\
select dataset, variant, seed, prequential_accuracy, backward_transfer, forgetting, state_bytes
from results where status = 'done' order by forgetting""",
    "Energy by phase": """\
select phase, energy_source, count(*) as phases, sum(seconds) as seconds,
       sum(joules) as known_joules, count(*) - count(joules) as unknown
from phases where not superseded group by all order by seconds desc""",
    "Warnings": "select session, t, dataset, variant, message from warnings order by session, t",
}
