import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labconsole.experiment.own_code.masking import masked_arguments, masked_command


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("prog --api-key=hunter2", "prog --api-key=***"),
        ("prog --token hunter2 --epochs 3", "prog --token *** --epochs 3"),
        ("prog --password 'hunter2 too' | tee log", "prog --password *** | tee log"),
        ("prog -password hunter2", "prog -password ***"),
        ("HF_TOKEN=hunter2 prog", "HF_TOKEN=*** prog"),
        ("PGPASSWORD='hunter2 too' psql", "PGPASSWORD=*** psql"),
        ("prog --clientSecret=hunter2", "prog --clientSecret=***"),
        ("prog wandb.api_key=hunter2", "prog wandb.api_key=***"),
        ("prog --env=AWS_SECRET_ACCESS_KEY=hunter2", "prog --env=AWS_SECRET_ACCESS_KEY=***"),
        ("prog postgres://ann:hunter2@db/x", "prog postgres://ann:***@db/x"),
        ("prog --db=redis://:hunter2@hunter2@db:1", "prog --db=redis://:***@db:1"),
        ("prog 'https://h/x?a=1&token=hunter2&b=2'", "prog 'https://h/x?a=1&token=***&b=2'"),
        ("curl -H 'Authorization: Bearer hunter2'", "curl -H 'Authorization: Bearer ***'"),
        ("curl -u ann:hunter2 h", "curl -u ann:*** h"),
        ("""prog '{"password": "hunter2"}'""", """prog '{"password": "***"}'"""),
        ("sh -c 'prog --token hunter2'", "sh -c 'prog --token ***'"),
    ],
)
def test_secrets_are_masked(typed, stored):
    assert masked_command(typed) == stored


@pytest.mark.parametrize(
    "typed",
    [
        "prog --max-tokens 5 --tokenizer bert --passes 3 --author ann --monkey 2",
        "prog --key-file a.pem --no-auth data.csv --use-token --fast",
        'python -u train.py  "a b" > out && echo $HOME',
        "prog http://host:8080/a@b ssh://git@host/x",
        "python -c 'print({1: 2}, -3)' it's",
    ],
)
def test_other_commands_stay_as_typed(typed):
    assert masked_command(typed) == typed


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.text("ab -='\"\\:/@;\n#"), max_size=4))
def test_a_secret_is_masked_among_any_arguments(others):
    assert "hunter2" not in masked_arguments(["prog", *others, "--api-key", "hunter2", *others])
