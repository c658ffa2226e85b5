SELECT session AS session, run_id AS run_id, name AS name, value AS value
FROM $run_conditions AS c
QUALIFY row_number() OVER (PARTITION BY session, run_id, name ORDER BY t_us DESC) = 1
ORDER BY session, run_id, name
