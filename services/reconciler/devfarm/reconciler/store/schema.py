"""The store's tables. A change here needs a migration, and a test checks that it has one."""

import sqlalchemy as sa

REVISION = "0002"

metadata = sa.MetaData()

# Alembic's own, as it makes it.
stamp = sa.Table(
    "alembic_version",
    sa.MetaData(),
    sa.Column("version_num", sa.String(32)),
    sa.PrimaryKeyConstraint("version_num", name="alembic_version_pkc"),
)


def _part_of(name: str, owner: str) -> sa.Column[str]:
    """The key of a row that goes when its owner does."""
    return sa.Column(name, sa.String, sa.ForeignKey(owner, ondelete="CASCADE"), primary_key=True)


# Apart from the records, so that the loop reads and renews only small rows.
leases = sa.Table(
    "leases",
    metadata,
    sa.Column("subject", sa.String, primary_key=True),
    sa.Column("unfinished", sa.Boolean, nullable=False),
    # Whoever takes the lease raises the epoch, and every write names the epoch that it holds.
    sa.Column("epoch", sa.BigInteger, nullable=False),
    sa.Column("owner", sa.String, nullable=False),
    sa.Column("renewed_at", sa.Double, nullable=False),
    sa.Column("expires_at", sa.Double, nullable=False),
    # Tells a write whose commit went through, though its answer was lost, from one that did not.
    sa.Column("last_write", sa.String, nullable=False),
    # Whether a step is under way, and how often that step has been cut short.
    sa.Column("working", sa.Boolean, nullable=False),
    sa.Column("interruptions", sa.Integer, nullable=False),
    # Its place in the line for a model. The first few in each line may call.
    sa.Column("model", sa.String),
    sa.Column("ticket", sa.BigInteger),
    sa.Index("leases_unfinished", "unfinished"),
)

trees = sa.Table("trees", metadata, sa.Column("tree_id", sa.String, primary_key=True))

tree_chunks = sa.Table(
    "tree_chunks",
    metadata,
    _part_of("tree_id", "trees.tree_id"),
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("data", sa.LargeBinary, nullable=False),
)

runs = sa.Table(
    "runs",
    metadata,
    _part_of("run_id", "leases.subject"),
    sa.Column("tree_id", sa.String, sa.ForeignKey("trees.tree_id"), nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("finished_at", sa.Double),
    sa.Column("undelivered", sa.Boolean, nullable=False),
    sa.Column("summary", sa.LargeBinary, nullable=False),
    # Last, because SQLite reads through a large value to reach the columns after it.
    sa.Column("record", sa.LargeBinary, nullable=False),
    sa.Index("runs_by_age", "created_at"),
    sa.Index("runs_by_tree", "tree_id"),
)


def _log(name: str) -> sa.Table:
    return sa.Table(
        name,
        metadata,
        _part_of("run_id", "runs.run_id"),
        sa.Column("sequence", sa.BigInteger, primary_key=True),
        sa.Column("body", sa.LargeBinary, nullable=False),
    )


events = _log("events")
sent_messages = _log("sent_messages")

# The runs that try harnesses on cases, and write no code of their own.
improvements = sa.Table(
    "improvements",
    metadata,
    _part_of("run_id", "runs.run_id"),
    sa.Column("protecting", sa.Boolean, nullable=False),
)
IS_ORDINARY = ~sa.exists().where(improvements.c.run_id == runs.c.run_id)

case_trees = sa.Table(
    "case_trees",
    metadata,
    _part_of("run_id", "runs.run_id"),
    sa.Column("tree_id", sa.String, sa.ForeignKey("trees.tree_id"), primary_key=True),
)

# On proposals. Only ever added to; the last holds the harness that is in force.
decisions = sa.Table(
    "decisions",
    metadata,
    sa.Column("sequence", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("body", sa.LargeBinary, nullable=False),
)
