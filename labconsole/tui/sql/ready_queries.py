"""The SQL page offers these queries. Each that shows joules shows their source too."""

READY_QUERIES = {
    "Mean of each model": """\
select dataset, variant, runs, balanced_accuracy,
  joules, joules_low, joules_high, energy_source,
  balanced_accuracy_low, balanced_accuracy_high,
  r2, r2_low, r2_high, comparison_key
from means order by dataset, 4 desc, r2 desc""",
    "Every run": """\
select session, dataset, variant, seed, status, balanced_accuracy, r2, joules, energy_source
from results order by session, run_id""",
    "Energy by segment": """\
select dataset, variant, seed, segment + 1 as segment_from_1, retrained,
  train_joules, infer_joules, energy_source
from segments order by session, run_id, segment""",
    "Forgetting": """\
select dataset, variant, seed, prequential_accuracy, backward_transfer, forgetting, state_bytes
from results where status = 'done' and task = 'classification' order by forgetting""",
    "Regression": """\
select dataset, variant, runs, r2, rmse, mae,
  joules, energy_source, r2_low, r2_high
from means where task = 'regression' order by dataset, r2 desc""",
    "Leakage": """\
select dataset, variant, seed, age_from, age_to, membership_auc, membership_auc_low,
  membership_auc_high, membership_tpr, kept_rows_share, reconstruction_gain, note
from leakage""",
    "Energy by phase": """\
select phase, energy_source, count(*) as phases, sum(seconds) as seconds,
       sum(joules) as known_joules, count(*) - count(joules) as unknown
from phases where not superseded group by all order by seconds desc""",
    "Warnings": "select session, t, dataset, variant, message from warnings order by session, t",
}
