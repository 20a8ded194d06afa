"""How each database spells a name, a constant, and a column read the way `predict` reads it."""

import math
import re
from decimal import Decimal
from typing import ClassVar

from fasttree.data.fields import Field

PLAIN_TEXT = re.compile(r"[ -\[\]-~]*")  # printable ASCII without the backslash


class Dialect:
    """Standard SQL. A method raises ValueError for what the database cannot hold."""

    title: ClassVar[str]
    quote: ClassVar[str] = '"'
    double: ClassVar[str] = "DOUBLE"
    max_bytes: ClassVar[int] = 10**9  # of a statement, as the database comes

    def name_key(self, name: str) -> object:
        """Return what the database compares to tell names apart."""
        return name.encode(errors="replace").lower()

    def name(self, name: str) -> str:
        """Return a quoted name."""
        if not name or "\0" in name:
            raise ValueError("its name is empty or holds a NUL")
        name.encode()
        return self.quote + name.replace(self.quote, self.quote * 2) + self.quote

    def text(self, text: str) -> str:
        """Return a constant string."""
        if "\0" in text:
            raise ValueError("a string holds a NUL")
        text.encode()
        return "'" + text.replace("'", "''") + "'"

    def number(self, number: float) -> str:
        """Return a constant that reads as this very double. Without an exponent it is a decimal."""
        if math.isinf(number):
            return self.infinity("-" * (number < 0))
        digits = repr(float(number))
        return digits if "e" in digits else digits + "e0"

    def infinity(self, sign: str) -> str:
        """Return an infinite constant."""
        return f"CAST('{sign}Infinity' AS {self.double})"

    def time(self, kind: str, text: str) -> str:
        """Return a constant DATE or TIMESTAMP."""
        return f"{kind} '{text}'"

    def cast(self, value: str) -> str:
        """Return a value as a double. Left to itself a database may compare as float32 or int64."""
        return f"CAST({value} AS {self.double})"

    def read_number(self, column: str) -> str:
        """Return a column as a double that is NULL for NaN, which would rank above all numbers."""
        return f"NULLIF({self.cast(column)}, 'NaN')"

    def read_boolean(self, column: str) -> str:
        """Return a column of booleans as 0 and 1."""
        return self.cast(column)

    def read_text(self, column: str) -> str:
        """Return a column as text that compares byte by byte, whatever its collation."""
        return f'CAST({column} AS TEXT) COLLATE "C"'

    def read_time(self, column: str, field: Field) -> str:
        """Return a column of dates, times or durations as microseconds."""
        raise NotImplementedError

    def among(self, value: str, constants: list[str]) -> str:
        """Return a test of whether a value is one of some constants."""
        return f"{value} IN ({', '.join(constants)})"


class Postgres(Dialect):
    """PostgreSQL 14 and later."""

    title, double = "PostgreSQL", "DOUBLE PRECISION"

    def name_key(self, name: str) -> object:
        return name.encode(errors="replace")[:63]

    def text(self, text: str) -> str:
        """Only in an E string does a backslash mean the same under every setting."""
        return "E" * ("\\" in text) + super().text(text.replace("\\", "\\\\"))

    def read_boolean(self, column: str) -> str:
        return self.cast(f"CAST({column} AS INTEGER)")

    def read_time(self, column: str, field: Field) -> str:
        return f"EXTRACT(EPOCH FROM {column}) * 1000000"


class DuckDB(Dialect):
    """DuckDB."""

    title = "DuckDB"

    def read_time(self, column: str, field: Field) -> str:
        return f"epoch_us({column})"

    def among(self, value: str, constants: list[str]) -> str:
        """DuckDB plans a join for each long IN, and nests those deeper than its stack."""
        if len(constants) < 5:
            return super().among(value, constants)
        return f"list_contains([{', '.join(constants)}], {value})"


class SQLite(Dialect):
    """SQLite. It stores NaN as NULL, and reads an unknown name in double quotes as a string."""

    title, quote, double = "SQLite", "`", "REAL"
    STEP = 2**62

    def number(self, number: float) -> str:
        """SQLite's reading of decimals is not correctly rounded, least of all at large exponents.

        So give it two more digits than a double has, and scale extremes by exact powers of two.
        """
        if math.isinf(number) or (abs(number) < 2**53 and Decimal(repr(number)) == number):
            return super().number(number)
        if 1e-9 < abs(number) < 1e27:
            return f"{number:.18e}"
        steps = round(math.frexp(number)[1] / 62)
        steps += (steps == 0) * (1 if abs(number) > 1 else -1)
        scaling = f" {'*' if steps > 0 else '/'} {self.STEP}" * abs(steps)
        fraction, exponent = math.frexp(math.ldexp(number, -62 * steps))
        power = f" {'*' if exponent > 0 else '/'} {2 ** abs(exponent)}"
        return f"({self.cast(str(int(fraction * 2**53)))} / {2**53}{power}{scaling})"

    def infinity(self, sign: str) -> str:
        return f"{sign}9e999"

    def time(self, kind: str, text: str) -> str:
        return f"'{text}'"

    def read_number(self, column: str) -> str:
        return self.cast(column)

    def read_text(self, column: str) -> str:
        return f"CAST({column} AS TEXT) COLLATE BINARY"

    def read_time(self, column: str, field: Field) -> str:
        """Read ISO 8601 text. `strftime` rounds to milliseconds, so the fraction goes around it."""
        if field.kind == "duration":
            raise ValueError("there is no type for durations")
        whole = f"substr({column}, 1, 19) || ltrim(substr({column}, 20), '.0123456789')"
        fraction = f"CAST('0' || substr({column}, 20, 7) AS REAL)"
        return f"strftime('%s', {whole}) * 1000000 + CAST(round({fraction} * 1e6) AS INTEGER)"


class MySQL(Dialect):
    """MySQL 8.0.17, MariaDB 10.4, and later. They hold no NaN and no infinity."""

    title, quote = "MySQL", "`"
    max_bytes = 2**24 - 2**12  # MariaDB's max_allowed_packet, less room for the statement around

    def name_key(self, name: str) -> object:
        return name.lower()

    def name(self, name: str) -> str:
        if len(name) > 64 or name.endswith(" ") or max(name, default="") > "\uffff":
            raise ValueError(
                "its name is too long, ends in a space, or holds a character past U+FFFF"
            )
        return super().name(name)

    def text(self, text: str) -> str:
        """Hexadecimal means the same in every SQL mode and character set."""
        if PLAIN_TEXT.fullmatch(text):
            return super().text(text)
        return f"_utf8mb4 X'{text.encode().hex()}'"

    def infinity(self, sign: str) -> str:
        raise ValueError("there is no infinity")

    def read_number(self, column: str) -> str:
        return self.cast(column)

    def read_text(self, column: str) -> str:
        return f"CAST(CONVERT({column} USING utf8mb4) AS BINARY)"

    def read_time(self, column: str, field: Field) -> str:
        """An aware time is a TIMESTAMP, or a DATETIME in the session's zone.

        UNIX_TIMESTAMP gives NULL or 0 outside its range, and those times are read as UTC.
        """
        if field.kind == "duration":
            raise ValueError("there is no type for durations")
        naive = f"TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {column})"
        if field.zone is None:
            return naive
        return f"COALESCE(NULLIF(UNIX_TIMESTAMP({column}), 0) * 1000000, {naive})"


DIALECTS: frozendict[str, Dialect] = frozendict(
    sqlite=SQLite(), postgres=Postgres(), duckdb=DuckDB(), mysql=MySQL()
)
