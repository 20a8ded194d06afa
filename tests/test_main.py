"""`python -m fasttree`."""

import re

import numpy as np
import pandas as pd
import pytest

from fasttree.__main__ import main


@pytest.fixture
def frame(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    size = np.arange(200)
    frame = pd.DataFrame({"wood": ["ash", "elm"] * 100, "size": size, "grade": size // 100})
    frame["price"] = np.where(frame["wood"] == "ash", 1.5, 4.0)
    frame.loc[:2, "grade"] = np.nan
    frame.to_csv("logs.csv", index=False)
    frame.to_parquet("logs.parquet")
    return frame


def test_the_default_job(capsys):
    main(["--rows", "20000"])
    printed = capsys.readouterr().out
    assert "→ malignant" in printed
    assert "On 143 held-out rows" in printed
    assert re.search(r"20,000 rows.*\nAn exact tree of depth 10 with \d+ leaves took", printed)


@pytest.mark.parametrize(
    ("arguments", "wanted"),
    [
        ("logs.csv wood", r"Classifier.*→ elm \(100%"),
        ("logs.parquet price", r"Regressor.*wood = ash → 1\.5"),
        ("logs.csv size", "Regressor"),
        ("logs.csv grade", "Leaving out 3 rows.*Classifier"),
        ("logs.csv grade --regression", "Regressor"),
        ("logs.csv size --no-regression", "Classifier"),
    ],
)
def test_a_users_file(frame, capsys, arguments, wanted):
    main([*arguments.split(), "--rows", "0"])
    assert re.search(wanted, capsys.readouterr().out, re.DOTALL)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.csv wood", "No such file"),
        ("logs.csv", "name a target column.*'wood'"),
        ("logs.csv colour", "name a target column.*'wood'"),
        ("logs.csv wood --regression", "must hold numbers"),
        ("--max-depth 0", "max_depth"),
        ("--rows -1", "--rows"),
    ],
)
def test_mistakes_get_a_message(frame, capsys, arguments, message):
    with pytest.raises(SystemExit) as stop:
        main(arguments.split())
    assert stop.value.code
    assert re.search(message, capsys.readouterr().err)
