"""These rows time `labconsole datasets` on a file of each format, beside only reading it.

The peer is pandas, with the quicker of its engines for text, or scikit-learn for LIBSVM. It parses
no dates and checks nothing. A script with pyarrow alone is quicker, as it makes no data frame.
"""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from benchmarks.doors.rig import Cost, Door, command, process, script

PEERS = {
    "csv": "pandas.read_csv(name)",
    "csv.gz": "pandas.read_csv(name)",
    "jsonl": "pandas.read_json(name, lines=True, engine='pyarrow')",
    "arff": """pandas.read_csv(name, skiprows=15, header=None, quotechar="'", na_values='?')""",
    "parquet": "pandas.read_parquet(name)",
    "xlsx": "pandas.read_excel(name, engine='openpyxl')",
    "svm": "sklearn.datasets.load_svmlight_file(name)",
}


def write_orders(name: str, rows: int) -> None:
    """Write numbers with gaps, categories, free text, a time and a date."""
    import numpy as np
    import pandas as pd

    random = np.random.default_rng(2)
    stems = "pack", "load", "ship", "sort", "stock", "pay"
    words = [prefix + stem for prefix in ("re", "un", "pre", "de", "mis") for stem in stems]
    phrases = [" ".join(phrase) for phrase in random.choice(words, (rows // 4, 5))]
    placed = pd.Timestamp(2021, 1, 1) + pd.to_timedelta(random.integers(1, 300, rows).cumsum(), "s")
    frame = pd.DataFrame(random.normal(size=(rows, 6)).round(4), columns=list("abcdef"))
    frame["units"] = random.poisson(4, rows)
    frame["region"] = random.choice(["north", "south", "east", "west"], rows)
    frame["shop"] = np.char.add("S", random.integers(500, size=rows).astype(str))
    frame["note"] = np.array(phrases, object)[random.integers(len(phrases), size=rows)]
    frame["placed"] = placed
    frame["due"] = (placed + pd.to_timedelta(random.integers(2, 20, rows), "D")).floor("D")
    frame["label"] = np.where(frame["a"] + random.normal(size=rows) > 0, "yes", "no")
    frame.loc[random.random(rows) < 0.05, "f"] = np.nan
    if name.endswith(".parquet"):
        frame.to_parquet(name)
    elif name.endswith(".jsonl"):
        frame.to_json(name, orient="records", lines=True, date_format="iso", date_unit="s")
    elif name.endswith(".xlsx"):
        frame.to_excel(name, index=False)
    elif name.endswith(".arff"):
        kinds = dict.fromkeys(frame, "numeric") | dict.fromkeys(("placed", "due"), "date")
        kinds |= dict.fromkeys(("shop", "note"), "string")
        kinds |= {key: "{" + ",".join(frame[key].unique()) + "}" for key in ("region", "label")}
        header = "".join(f"@attribute {key} {kind}\n" for key, kind in kinds.items())
        Path(name).write_text(f"@relation orders\n{header}@data\n")
        frame[["note", "placed"]] = "'" + frame[["note", "placed"]].astype(str) + "'"
        frame.to_csv(name, mode="a", header=False, index=False, na_rep="?")
    else:
        frame.to_csv(name, index=False)


def write_wide(name: str, columns: int) -> None:
    import numpy as np
    import pandas as pd

    random = np.random.default_rng(3)
    x = random.normal(size=(500, columns)).round(3)
    y = x[:, 0] + random.normal(size=len(x)) > 0
    pd.DataFrame(x).add_prefix("gene").assign(label=y).to_csv(name, index=False)


def write_sparse(name: str, rows: int) -> None:
    import numpy as np
    from sklearn.datasets import dump_svmlight_file

    random = np.random.default_rng(3)
    x = random.normal(size=(rows, 20)).round(3)
    y = x[:, 0] + random.normal(size=rows) > 0
    dump_svmlight_file(x * (random.random(x.shape) < 0.3), y, name, zero_based=False)


@cache
def written(write: Callable[[str, int], None], suffix: str, size: int) -> str:
    script(write, name := f"{write.__name__}-{size}.{suffix}", size)
    return name


def reading(name: str, write: Callable[[str, int], None], suffix: str, size: int) -> Door:
    """Each side takes the least of three runs, since a run is short."""
    file, call = partial(written, write, suffix), PEERS[suffix]

    def ours(size: int) -> Cost:
        return min(command("datasets", file(size)) for _ in range(3))

    def peer(size: int) -> Cost:
        module = call.partition("(")[0].rpartition(".")[0]
        return min(
            process("-c", f"import {module}; name = {file(size)!r}; {call}") for _ in range(3)
        )

    return Door(f"read-{name}", ours, peer, size)


DOORS = (
    *(reading(kind, write_orders, kind, 40_000) for kind in ("jsonl", "csv", "arff", "parquet")),
    reading("wide", write_wide, "csv", 2_000),
    reading("gzip", write_orders, "csv.gz", 40_000),
    reading("xlsx", write_orders, "xlsx", 4_000),
    reading("libsvm", write_sparse, "svm", 40_000),
)
