"""The store's tables. A change here needs a migration, and a test checks that it has one."""

from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
)

REVISION = "0001"

metadata = MetaData()

runs = Table(
    "runs",
    metadata,
    Column("run_id", String, primary_key=True),
    Column("created_at", Double, nullable=False),
    Column("outcome", Integer, nullable=False),
    # The lease. Whoever takes the run raises the epoch, and every write names the epoch it holds.
    Column("epoch", BigInteger, nullable=False),
    Column("owner", String),
    Column("lease_until", Double, nullable=False),
    Column("starts", Integer, nullable=False),
    Column("summary", LargeBinary, nullable=False),
    # Last, because SQLite reads through a large value to reach the columns after it.
    Column("record", LargeBinary, nullable=False),
    Index("runs_by_outcome", "outcome"),
    Index("runs_by_age", "created_at"),
)


def _log(name: str) -> Table:
    return Table(
        name,
        metadata,
        Column("run_id", String, ForeignKey("runs.run_id"), primary_key=True),
        Column("sequence", BigInteger, primary_key=True),
        Column("body", LargeBinary, nullable=False),
    )


events = _log("events")
sent_messages = _log("sent_messages")

tree_chunks = Table(
    "tree_chunks",
    metadata,
    Column("tree_id", String, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)
