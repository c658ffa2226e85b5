SELECT * EXCLUDE (is_second) FROM $all_power AS p WHERE NOT is_second
