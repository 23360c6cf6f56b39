"""The leases of nodes and of the keeper, each character's holder and epoch, and deals."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column(
        "characters", sa.Column("epoch", sa.Integer, nullable=False, server_default=sa.text("0"))
    )
    op.add_column("characters", sa.Column("holder", sa.BigInteger))
    op.add_column("characters", sa.Column("wanted_from", sa.BigInteger))
    op.create_index(
        "characters_wanted_from",
        "characters",
        ["wanted_from"],
        postgresql_where=sa.text("wanted_from IS NOT NULL"),
        sqlite_where=sa.text("wanted_from IS NOT NULL"),
    )
    op.create_table(
        "deals",
        sa.Column("number", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("made", sa.Boolean, nullable=False),
        sa.Column("decided_at", sa.Double, nullable=False),
    )
    op.create_index("deals_decided_at", "deals", ["decided_at"])
    op.create_table(
        "nodes",
        sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("expires_at", sa.Double, nullable=False),
    )
    op.create_table(
        "keeper",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("holder", sa.BigInteger, nullable=False),
        sa.Column("expires_at", sa.Double, nullable=False),
    )
