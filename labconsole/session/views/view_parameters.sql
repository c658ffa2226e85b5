-- What the views need from outside the file. A plain client judges by the last heartbeat whether
-- the recording goes on. labconsole's reader asks the file's lock, and supplies a table instead.
SELECT
    1.0::DOUBLE AS alpha,
    false AS net,
    coalesce(
        NOT arg_max(closed, t_us) AND epoch_us(now()) - arg_max(unix_us, t_us) < 10000000, false
    ) AS live
FROM heartbeats
