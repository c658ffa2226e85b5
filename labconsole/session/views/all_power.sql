-- Watts from raw readings, as power.readings.Layout derives them. Each stretch's calibration is
-- spread into columns, because grouping one row a channel back into samples takes gigabytes.
-- Most meters have few channels, and take the narrow half, which is several times quicker.
WITH
    calibration AS (
        SELECT
            session,
            stretch_id,
            count(*) AS width,
            bool_or(role = 'cpu') AS sees_cpu,
            bool_or(role = 'gpu') AS sees_gpu,
            list(reading_scale ORDER BY channel) AS scales,
            list(reading_offset ORDER BY channel) AS offsets,
            list(volts_scale ORDER BY channel) AS volts_scales,
            list(volts_offset ORDER BY channel) AS volts_offsets,
            list(role ORDER BY channel) AS roles
        FROM $channels AS c
        GROUP BY session, stretch_id
    ),
    described AS (
        SELECT
            c.*, s.meter_id, s.start_us, s.averaged, m.source,
            m.beside_meter_id IS NOT NULL AS is_second
        FROM calibration AS c
        JOIN $stretches AS s ON s.session = c.session AND s.stretch_id = c.stretch_id
        JOIN $meters AS m ON m.session = s.session AND m.meter_id = s.meter_id
    ),
    narrow AS MATERIALIZED (SELECT *, $NARROW_CALIBRATION FROM described WHERE width <= $NARROW),
    wide AS MATERIALIZED (SELECT *, $WIDE_CALIBRATION FROM described WHERE width > $NARROW)
SELECT $NARROW_POWER FROM $samples AS s JOIN narrow USING (session, stretch_id)
UNION ALL
SELECT $WIDE_POWER FROM $samples AS s JOIN wide USING (session, stretch_id)
