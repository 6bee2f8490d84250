"""Leases, trees, and runs with their events and sent messages."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "leases",
        sa.Column("subject", sa.String, primary_key=True),
        sa.Column("unfinished", sa.Boolean, nullable=False),
        sa.Column("epoch", sa.BigInteger, nullable=False),
        sa.Column("owner", sa.String, nullable=False),
        sa.Column("renewed_at", sa.Double, nullable=False),
        sa.Column("expires_at", sa.Double, nullable=False),
        sa.Column("last_write", sa.String, nullable=False),
        sa.Column("working", sa.Boolean, nullable=False),
        sa.Column("interruptions", sa.Integer, nullable=False),
        sa.Column("model", sa.String),
        sa.Column("ticket", sa.BigInteger),
    )
    op.create_index("leases_unfinished", "leases", ["unfinished"])
    op.create_table("trees", sa.Column("tree_id", sa.String, primary_key=True))
    op.create_table(
        "tree_chunks",
        sa.Column("tree_id", sa.String, _goes_with("trees.tree_id"), primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "runs",
        sa.Column("run_id", sa.String, _goes_with("leases.subject"), primary_key=True),
        sa.Column("tree_id", sa.String, sa.ForeignKey("trees.tree_id"), nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("finished_at", sa.Double),
        sa.Column("undelivered", sa.Boolean, nullable=False),
        sa.Column("summary", sa.LargeBinary, nullable=False),
        sa.Column("record", sa.LargeBinary, nullable=False),
    )
    op.create_index("runs_by_age", "runs", ["created_at"])
    op.create_index("runs_by_tree", "runs", ["tree_id"])
    for log in ("events", "sent_messages"):
        op.create_table(
            log,
            sa.Column("run_id", sa.String, _goes_with("runs.run_id"), primary_key=True),
            sa.Column("sequence", sa.BigInteger, primary_key=True),
            sa.Column("body", sa.LargeBinary, nullable=False),
        )


def _goes_with(column: str) -> sa.ForeignKey:
    return sa.ForeignKey(column, ondelete="CASCADE")
