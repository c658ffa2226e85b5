SELECT
    a.session AS session,
    a.annotation_id AS annotation_id,
    strftime(make_timestamp(a.unix_us), '%Y-%m-%d %H:%M UTC') AS written,
    a.run_id AS run_id,
    a.kind AS kind,
    a.text AS text,
    count(*) OVER (PARTITION BY a.session, a.annotation_id) > 1 AS undone
FROM $annotation_events AS a
QUALIFY a.kind <> 'undo'
ORDER BY a.session, a.annotation_id
