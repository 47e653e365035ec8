import sqlalchemy as sa
from alembic import op

revision = "b2"
down_revision = "a1"


def upgrade():
    op.add_column("topic", sa.Column("reply_count", sa.Integer, server_default="0"))  # expect: PGL306
