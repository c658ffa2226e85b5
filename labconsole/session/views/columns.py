"""The order of the widest views' columns. Programs rely on it, so these lists only grow.

A declared metric or condition that is not listed comes after them. List it at the next release.
"""

RESULTS = """
    session run_id dataset model variant settings seed row_order preprocess decision device threads
    status segments planned_segments balanced_accuracy f1_macro log_loss auc_roc
    prequential_accuracy backward_transfer forgetting state_bytes seconds train_seconds
    infer_seconds cpu_seconds joules train_joules infer_joules net_joules netscore_ba netscore_ll
    energy_source meter_settings energy_note coverage error host kind uid tuning_uid incremental
    network dataset_id fingerprint task_id generated
    protocol delay retrain history mean_balanced_accuracy brier_score calibration_error split repeat
    test_size scored_from disturbed
    code implementation commit tags stated_error comparison_key traceback
    task r2 rmse mae netscore_r2 membership_auc membership_tpr kept_rows_share
"""

QUEUE = """
    session run_id uid kind dataset model variant seed status error attempts planned_segments
    settings row_order preprocess decision device threads host energy_source meter_settings
    incremental network tuning_uid dataset_id fingerprint task_id generated
    protocol delay retrain history split repeat test_size scored_from disturbed
    code implementation commit tags
    stated_error comparison_key traceback task
"""

SEGMENTS = """
    session run_id dataset model variant seed segment train_rows validation_rows epochs
    balanced_accuracy f1_macro log_loss auc_roc prequential_accuracy backward_transfer forgetting
    state_bytes train_seconds infer_seconds cpu_seconds train_joules infer_joules train_net_joules
    infer_net_joules coverage energy_source energy_note t_start t_end attempt
    retrained note brier_score calibration_error r2 rmse mae
"""
