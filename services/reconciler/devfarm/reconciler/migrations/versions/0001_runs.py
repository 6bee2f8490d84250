"""Runs, their events and sent messages, and trees."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "runs",
        sa.Column("run_id", sa.String, primary_key=True),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("outcome", sa.Integer, nullable=False),
        sa.Column("epoch", sa.BigInteger, nullable=False),
        sa.Column("owner", sa.String),
        sa.Column("lease_until", sa.Double, nullable=False),
        sa.Column("starts", sa.Integer, nullable=False),
        sa.Column("summary", sa.LargeBinary, nullable=False),
        sa.Column("record", sa.LargeBinary, nullable=False),
    )
    op.create_index("runs_by_outcome", "runs", ["outcome"])
    op.create_index("runs_by_age", "runs", ["created_at"])
    for log in ("events", "sent_messages"):
        op.create_table(
            log,
            sa.Column("run_id", sa.String, sa.ForeignKey("runs.run_id"), primary_key=True),
            sa.Column("sequence", sa.BigInteger, primary_key=True),
            sa.Column("body", sa.LargeBinary, nullable=False),
        )
    op.create_table(
        "tree_chunks",
        sa.Column("tree_id", sa.String, primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
