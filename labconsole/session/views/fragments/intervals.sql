-- The steps of statistics/intervals.py, for the views `means` and `serving`. They read `figures`
-- (series, name, is_cost, value, seed, split, place, overlap), where `place` is the order of
-- measuring, and give `intervals` (series, name, mean, low, high).
    by_cell AS (
        SELECT *, avg(value) OVER (PARTITION BY series, name, split, seed) AS cell
        FROM figures
        WHERE isfinite(value)
    ),
    stepped AS (
        SELECT
            *,
            value - cell - lag(value - cell) OVER (PARTITION BY series, name ORDER BY place) AS step
        FROM by_cell
    ),
    of_repeats AS (
        SELECT
            series, name,
            bool_or(is_cost) AS is_cost,
            min(overlap) AS overlap,
            count(*) AS runs,
            sum(pow(value - cell, 2)) AS squares,
            least(greatest(
                1 - sum(pow(step, 2)) / nullif(2 * sum(pow(value - cell, 2)), 0), 0
            ), $most_correlation) AS correlation
        FROM stepped
        GROUP BY series, name
    ),
    cells AS (
        SELECT
            series, name, split, seed,
            min(cell) AS cell,
            avg(min(cell)) OVER (PARTITION BY series, name, split) AS split_mean,
            row_number() OVER (PARTITION BY series, name, split) = 1 AS first_of_split
        FROM by_cell
        GROUP BY series, name, split, seed
    ),
    centred AS (
        SELECT
            *,
            avg(cell - split_mean) OVER (PARTITION BY series, name, seed) AS seed_mean,
            row_number() OVER (PARTITION BY series, name, seed) = 1 AS first_of_seed
        FROM cells
    ),
    of_cells AS (
        SELECT
            series, name,
            count(*) AS n_cells,
            count(*) FILTER (first_of_split) AS n_splits,
            count(*) FILTER (first_of_seed) AS n_seeds,
            avg(split_mean) FILTER (first_of_split) AS mean,
            coalesce(var_samp(split_mean) FILTER (first_of_split), 0) AS split_variance,
            coalesce(var_samp(seed_mean) FILTER (first_of_seed), 0) AS seed_variance,
            sum(pow(cell - split_mean - seed_mean, 2)) AS left_over
        FROM centred
        GROUP BY series, name
    ),
    variances AS (
        SELECT
            *,
            split_variance * (1 / n_splits + overlap) AS of_splits,
            greatest(
                seed_variance / n_seeds
                    - left_over / greatest(n_cells - n_splits - n_seeds + 1, 1) / n_cells,
                0
            ) AS of_seeds,
            1 / nullif(runs - n_cells, 0) AS repeats_x
        FROM of_cells JOIN of_repeats USING (series, name)
    ),
    -- Each x is 1 over the degrees of freedom.
    freedoms AS (
        SELECT
            *,
            pow(of_splits / nullif(of_splits + of_seeds, 0), 2) / greatest(n_splits - 1, 1)
                + pow(of_seeds / nullif(of_splits + of_seeds, 0), 2) / greatest(n_seeds - 1, 1)
                AS cells_x
        FROM variances
    ),
    halves AS (
        SELECT
            series, name, is_cost, runs, mean,
            greatest(
                $t_of_cells * sqrt(of_splits + of_seeds),
                CASE WHEN is_cost THEN $t_of_repeats
                    * sqrt(squares * repeats_x / runs * (1 + correlation) / (1 - correlation))
                END
            ) AS half
        FROM freedoms
    ),
    intervals AS (
        SELECT
            series, name, mean,
            CASE WHEN half > $rounding * abs(mean) THEN
                CASE WHEN is_cost AND mean > 0 THEN mean / (1 + $widening * half / mean)
                    ELSE mean - $widening * half END
            END AS low,
            CASE WHEN half > $rounding * abs(mean) THEN
                CASE WHEN is_cost
                    THEN mean + $upper_widening * half + $unseen_outlier * abs(mean) / runs
                    ELSE mean + $widening * half END
            END AS high
        FROM halves
    )
