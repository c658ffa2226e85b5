-- One row for each audited run, without ages, and one for each of its bands of age.
SELECT
    l.session AS session,
    l.run_id AS run_id,
    q.dataset AS dataset,
    q.model AS model,
    q.variant AS variant,
    q.seed AS seed,
    q.split AS split,
    l.age_from AS age_from,
    l.age_to AS age_to,
    l.members AS members,
    l.non_members AS non_members,
    l.membership_auc AS membership_auc,
    l.membership_auc_low AS membership_auc_low,
    l.membership_auc_high AS membership_auc_high,
    l.membership_tpr AS membership_tpr,
    l.membership_tpr_low AS membership_tpr_low,
    l.membership_tpr_high AS membership_tpr_high,
    l.kept_rows_share AS kept_rows_share,
    l.kept_exactly_share AS kept_exactly_share,
    l.kept_by_chance_share AS kept_by_chance_share,
    l.kept_rows AS kept_rows,
    l.rebuilt_rows AS rebuilt_rows,
    l.reconstruction_gain AS reconstruction_gain,
    l.reconstruction_gain_low AS reconstruction_gain_low,
    l.reconstruction_gain_high AS reconstruction_gain_high,
    l.note AS note,
    q.uid AS uid
FROM $leakage_figures AS l
JOIN $queue AS q ON q.session = l.session AND q.run_id = l.run_id
QUALIFY l.attempt = max(l.attempt) OVER (PARTITION BY l.session, l.run_id)
ORDER BY l.session, l.run_id, l.age_from NULLS FIRST
