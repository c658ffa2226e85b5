-- Watts from raw readings, as power.readings.Layout derives them. Each stretch's calibration is
-- spread into columns, because grouping one row a channel back into samples takes gigabytes.
WITH
    listed AS (
        SELECT
            session, stretch_id,
            list(reading_scale ORDER BY channel) AS scales,
            list(reading_offset ORDER BY channel) AS offsets,
            list(volts_scale ORDER BY channel) AS volts_scales,
            list(volts_offset ORDER BY channel) AS volts_offsets,
            list_resize(list((role <> 'ignored')::DOUBLE ORDER BY channel), 12, 0) AS counted,
            list_resize(list((role = 'cpu')::DOUBLE ORDER BY channel), 12, 0) AS cpu,
            list_resize(list((role = 'gpu')::DOUBLE ORDER BY channel), 12, 0) AS gpu,
            bool_or(role = 'cpu') AS sees_cpu,
            bool_or(role = 'gpu') AS sees_gpu
        FROM $channels AS c
        GROUP BY session, stretch_id
    ),
    calibration AS (
        SELECT
            session, stretch_id, meter_id, source, start_us, averaged, sees_cpu, sees_gpu,
            beside_meter_id IS NOT NULL AS is_second,
            offsets[1] AS o0, offsets[2] AS o1, offsets[3] AS o2, offsets[4] AS o3,
            volts_scales[1] AS vs0, volts_scales[2] AS vs1,
            volts_scales[3] AS vs2, volts_scales[4] AS vs3,
            volts_offsets[1] AS vo0, volts_offsets[2] AS vo1,
            volts_offsets[3] AS vo2, volts_offsets[4] AS vo3,
            scales[1] AS s0, scales[2] AS s1, scales[3] AS s2, scales[4] AS s3,
            scales[5] AS s4, scales[6] AS s5, scales[7] AS s6, scales[8] AS s7,
            scales[9] AS s8, scales[10] AS s9, scales[11] AS s10, scales[12] AS s11,
            counted[1] AS n0, counted[2] AS n1, counted[3] AS n2, counted[4] AS n3,
            counted[5] AS n4, counted[6] AS n5, counted[7] AS n6, counted[8] AS n7,
            counted[9] AS n8, counted[10] AS n9, counted[11] AS n10, counted[12] AS n11,
            cpu[1] AS c0, cpu[2] AS c1, cpu[3] AS c2, cpu[4] AS c3,
            cpu[5] AS c4, cpu[6] AS c5, cpu[7] AS c6, cpu[8] AS c7,
            cpu[9] AS c8, cpu[10] AS c9, cpu[11] AS c10, cpu[12] AS c11,
            gpu[1] AS g0, gpu[2] AS g1, gpu[3] AS g2, gpu[4] AS g3,
            gpu[5] AS g4, gpu[6] AS g5, gpu[7] AS g6, gpu[8] AS g7,
            gpu[9] AS g8, gpu[10] AS g9, gpu[11] AS g10, gpu[12] AS g11
        FROM listed
        JOIN $stretches AS s USING (session, stretch_id)
        JOIN $meters AS m USING (session, meter_id)
    ),
    by_channel AS (
        SELECT
            *,
            -- A counter's first sample only marks where its stretch starts.
            NOT (averaged AND t_us = start_us) AS known,
            coalesce((r0 + o0) * s0 * coalesce((v0 + vo0) * vs0, 1), 0) AS w0,
            coalesce((r1 + o1) * s1 * coalesce((v1 + vo1) * vs1, 1), 0) AS w1,
            coalesce((r2 + o2) * s2 * coalesce((v2 + vo2) * vs2, 1), 0) AS w2,
            coalesce((r3 + o3) * s3 * coalesce((v3 + vo3) * vs3, 1), 0) AS w3,
            coalesce(r4 * s4, 0) AS w4, coalesce(r5 * s5, 0) AS w5,
            coalesce(r6 * s6, 0) AS w6, coalesce(r7 * s7, 0) AS w7,
            coalesce(r8 * s8, 0) AS w8, coalesce(r9 * s9, 0) AS w9,
            coalesce(r10 * s10, 0) AS w10, coalesce(r11 * s11, 0) AS w11
        FROM $samples AS s JOIN calibration USING (session, stretch_id)
    )
SELECT
    session AS session,
    t_us / 1e6 AS t,
    CASE WHEN known
        THEN w0 * n0 + w1 * n1 + w2 * n2 + w3 * n3
            + w4 * n4 + w5 * n5 + w6 * n6 + w7 * n7
            + w8 * n8 + w9 * n9 + w10 * n10 + w11 * n11
    END AS watts,
    CASE WHEN known AND sees_cpu
        THEN w0 * c0 + w1 * c1 + w2 * c2 + w3 * c3
            + w4 * c4 + w5 * c5 + w6 * c6 + w7 * c7
            + w8 * c8 + w9 * c9 + w10 * c10 + w11 * c11
    END AS cpu_watts,
    CASE WHEN known AND sees_gpu
        THEN w0 * g0 + w1 * g1 + w2 * g2 + w3 * g3
            + w4 * g4 + w5 * g5 + w6 * g6 + w7 * g7
            + w8 * g8 + w9 * g9 + w10 * g10 + w11 * g11
    END AS gpu_watts,
    source AS energy_source,
    meter_id AS meter_id,
    stretch_id AS stretch_id,
    is_second AS is_second
FROM by_channel
