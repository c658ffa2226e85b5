"""One plan with a dataset of each task, as `run` prints it."""

from tests.support import records


def test_each_task_has_its_own_table_and_decision_leaves_regression_alone(labconsole, blobs):
    reply = labconsole(
        *("run", blobs, "diabetes", "--models", "last-label,decision-tree", "--splits", "2"),
        *("--decision", "balanced", "--meter", "none", "--session", "s.duckdb", "--verbose"),
    )
    assert reply.status == 0, reply.err
    classification, regression = reply.out.split("\nRegression\n")
    regression = regression.split("\nEnergy source")[0]
    assert ["bal.acc" in part for part in (classification, regression)] == [True, False]
    assert ["RMSE" in part for part in (classification, regression)] == [False, True]
    assert "diabetes" not in classification
    assert "blobs" not in regression

    means = records("s.duckdb", "FROM means WHERE model = 'last-label' ORDER BY task")
    assert [(row["task"], row["decision"], row["runs"]) for row in means] == [
        ("classification", "balanced", 2),
        ("regression", None, 2),
    ]
    assert means[0]["r2"] is means[1]["balanced_accuracy"] is means[1]["forgetting"] is None
    assert means[1]["r2_low"] < means[1]["r2"] < 0
    assert f"{means[1]['r2']:z.3f}" in regression
