"""Real databases, set up to trip an expression: case-blind collations, NaNs, a local time zone."""

import sqlite3
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from tests.shipping_cases import setting

ENGINES = "sqlite", "duckdb", "postgres", "mysql"
TYPES = {
    "floating": ("REAL", "DOUBLE", "FLOAT8", "DOUBLE"),
    "single": ("REAL", "FLOAT", "REAL", "FLOAT"),
    "integer": ("INTEGER", "BIGINT", "BIGINT", "BIGINT"),
    "boolean": ("INTEGER", "BOOLEAN", "BOOLEAN", "BOOLEAN"),
    "string": (
        "TEXT COLLATE NOCASE",
        "VARCHAR COLLATE NOCASE.NOACCENT",
        "TEXT COLLATE pg_temp.blind",
        "VARCHAR(100) COLLATE utf8mb4_general_ci",
    ),
    "date": ("TEXT", "DATE", "DATE", "DATE"),
    "datetime": ("TEXT", "TIMESTAMP", "TIMESTAMP", "DATETIME(6)"),
    "aware": ("TEXT", "TIMESTAMPTZ", "TIMESTAMPTZ", "TIMESTAMP(6) NULL"),
    "timedelta": (None, "INTERVAL", "INTERVAL", None),
}
ZONE, MICROSECOND = "+05:30", pd.Timedelta(1, "us")


def _connect(dialect):
    if dialect == "sqlite":
        connection = sqlite3.connect(":memory:")
        connection.setlimit(sqlite3.SQLITE_LIMIT_EXPR_DEPTH, 100)
        return connection, []
    if dialect == "duckdb":
        import duckdb

        return duckdb.connect(config={"threads": 1}), ["SET TimeZone = 'Asia/Kolkata'"]
    if dialect == "postgres":
        import psycopg

        return psycopg.connect(setting("FASTTREE_POSTGRES"), autocommit=True), [
            "SET TIME ZONE 'Asia/Kolkata'",
            "CREATE COLLATION pg_temp.blind "
            "(provider = icu, locale = 'und-u-ks-level1', deterministic = false)",
        ]
    import pymysql

    url = urlsplit(setting("FASTTREE_MYSQL"))
    login = {"user": url.username, "password": url.password, "database": url.path[1:]}
    return pymysql.connect(host=url.hostname, port=url.port, **login), [f"SET time_zone = '{ZONE}'"]


class Engine:
    """One connection, with one temporary table."""

    def __init__(self, dialect):
        self.dialect = dialect
        self.connection, setup = _connect(dialect)
        self.cursor = self.connection.cursor()
        for statement in setup:
            self.cursor.execute(statement)

    def holds(self, X):
        """Return which rows the database can store."""
        infinite = np.isinf(pd.DataFrame(X).select_dtypes("floating")).any(axis=1).to_numpy()
        return ~infinite | (self.dialect != "mysql")

    def _cells(self, column):
        kind = infer_dtype(column.dropna().to_numpy(object))
        kind = "single" if column.dtype == np.float32 else kind
        kind = "aware" if getattr(column.dtype, "tz", None) else kind
        cells = [None if pd.isna(cell) else cell for cell in column.astype(object)]
        if kind in ("floating", "single") and self.dialect in ("duckdb", "postgres"):
            cells = [np.nan if cell is None and i % 2 else cell for i, cell in enumerate(cells)]
        if kind == "aware" and self.dialect == "mysql":
            cells = [cell and cell.tz_convert(ZONE).tz_localize(None) for cell in cells]
        if kind == "timedelta":
            cells = [
                None if cell is None else f"{cell // MICROSECOND} microseconds" for cell in cells
            ]
        if kind in ("date", "datetime", "aware"):
            cells = [cell and str(cell) for cell in cells]
        return TYPES[kind][ENGINES.index(self.dialect)], cells

    def fill(self, X):
        """Replace the table."""
        frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).add_prefix("x")
        quote = "`" if self.dialect == "mysql" else '"'
        types, cells = zip(*(self._cells(column) for _, column in frame.items()), strict=True)
        names = [quote + name.replace(quote, quote * 2) + quote for name in frame]
        columns = ", ".join(map(" ".join, zip(names, types, strict=True)))
        self.cursor.execute("DROP TABLE IF EXISTS data")
        self.cursor.execute(f"CREATE TEMPORARY TABLE data (row_id INTEGER, {columns})")
        if self.dialect == "duckdb":
            unnested = ", ".join(["unnest(?)"] * (len(names) + 1))
            cells = [[None if cell is None else str(cell) for cell in own] for own in cells]
            self.cursor.execute(
                f"INSERT INTO data SELECT {unnested}", [list(range(len(X))), *cells]
            )
            return
        marks = ", ".join(["?" if self.dialect == "sqlite" else "%s"] * (len(names) + 1))
        rows = list(zip(range(len(X)), *cells, strict=True))
        self.cursor.executemany(f"INSERT INTO data VALUES ({marks})", rows)

    def select(self, expression):
        """Return an expression's value in each row."""
        self.cursor.execute(f"SELECT {expression} FROM data ORDER BY row_id")
        return [row[0] for row in self.cursor.fetchall()]
