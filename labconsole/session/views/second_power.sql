SELECT * EXCLUDE (is_second) FROM $all_power AS p WHERE is_second
