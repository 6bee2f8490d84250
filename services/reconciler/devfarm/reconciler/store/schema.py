"""The store's tables. A change here needs a migration, and a test checks that it has one."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    PrimaryKeyConstraint,
    String,
    Table,
    exists,
)

REVISION = "0002"

metadata = MetaData()

# Alembic's own, as it makes it.
stamp = Table(
    "alembic_version",
    MetaData(),
    Column("version_num", String(32)),
    PrimaryKeyConstraint("version_num", name="alembic_version_pkc"),
)

# Apart from the records, so that the loop reads and renews only small rows.
leases = Table(
    "leases",
    metadata,
    Column("subject", String, primary_key=True),
    Column("unfinished", Boolean, nullable=False),
    # Whoever takes the lease raises the epoch, and every write names the epoch that it holds.
    Column("epoch", BigInteger, nullable=False),
    Column("owner", String, nullable=False),
    Column("renewed_at", Double, nullable=False),
    Column("expires_at", Double, nullable=False),
    # Tells a write whose commit went through, though its answer was lost, from one that did not.
    Column("last_write", String, nullable=False),
    # Whether a step is under way, and how often that step has been cut short.
    Column("working", Boolean, nullable=False),
    Column("interruptions", Integer, nullable=False),
    # Its place in the line for a model. The first few in each line may call.
    Column("model", String),
    Column("ticket", BigInteger),
    Index("leases_unfinished", "unfinished"),
)

trees = Table("trees", metadata, Column("tree_id", String, primary_key=True))

tree_chunks = Table(
    "tree_chunks",
    metadata,
    Column("tree_id", String, ForeignKey("trees.tree_id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

runs = Table(
    "runs",
    metadata,
    Column("run_id", String, ForeignKey("leases.subject", ondelete="CASCADE"), primary_key=True),
    Column("tree_id", String, ForeignKey("trees.tree_id"), nullable=False),
    Column("created_at", Double, nullable=False),
    Column("finished_at", Double),
    Column("undelivered", Boolean, nullable=False),
    Column("summary", LargeBinary, nullable=False),
    # Last, because SQLite reads through a large value to reach the columns after it.
    Column("record", LargeBinary, nullable=False),
    Index("runs_by_age", "created_at"),
    Index("runs_by_tree", "tree_id"),
)


def _log(name: str) -> Table:
    return Table(
        name,
        metadata,
        Column("run_id", String, ForeignKey("runs.run_id", ondelete="CASCADE"), primary_key=True),
        Column("sequence", BigInteger, primary_key=True),
        Column("body", LargeBinary, nullable=False),
    )


events = _log("events")
sent_messages = _log("sent_messages")

# The runs that try harnesses on cases, and write no code of their own.
improvements = Table(
    "improvements",
    metadata,
    Column("run_id", String, ForeignKey("runs.run_id", ondelete="CASCADE"), primary_key=True),
    Column("protecting", Boolean, nullable=False),
)
IS_ORDINARY = ~exists().where(improvements.c.run_id == runs.c.run_id)

case_trees = Table(
    "case_trees",
    metadata,
    Column("run_id", String, ForeignKey("runs.run_id", ondelete="CASCADE"), primary_key=True),
    Column("tree_id", String, ForeignKey("trees.tree_id"), primary_key=True),
)

# On proposals. Only ever added to; the last holds the harness that is in force.
decisions = Table(
    "decisions",
    metadata,
    Column("sequence", BigInteger, primary_key=True, autoincrement=False),
    Column("body", LargeBinary, nullable=False),
)
