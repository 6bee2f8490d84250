"""Which runs are improvements, the trees of their cases, and decisions on proposals."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "improvements",
        sa.Column(
            "run_id", sa.String, sa.ForeignKey("runs.run_id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("protecting", sa.Boolean, nullable=False),
    )
    op.create_table(
        "case_trees",
        sa.Column(
            "run_id", sa.String, sa.ForeignKey("runs.run_id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("tree_id", sa.String, sa.ForeignKey("trees.tree_id"), primary_key=True),
    )
    op.create_table(
        "decisions",
        sa.Column("sequence", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
    )
