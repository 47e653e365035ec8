"""One small schema in each ORM, for the tests that run shown code."""

MODELS = {
    "django": """
from django.db import models

class Trap(models.Model):
    total = models.IntegerField(default=0, null=True)

class Catch(models.Model):
    trap = models.ForeignKey(Trap, models.CASCADE, related_name="catches", null=True)
    family = models.CharField(max_length=60)
    checked = models.BooleanField(default=False)
    weight = models.IntegerField(default=0)
""",
    "sqlalchemy": """
from sqlalchemy import *
from sqlalchemy.orm import DeclarativeBase, mapped_column, relationship

class Base(DeclarativeBase):
    pass

class Trap(Base):
    __tablename__ = "app_trap"
    id = mapped_column(Integer, primary_key=True)
    total = mapped_column(Integer, default=0)

class Catch(Base):
    __tablename__ = "app_catch"
    id = mapped_column(Integer, primary_key=True)
    trap_id = mapped_column(ForeignKey("app_trap.id"))
    trap = relationship(Trap, backref="catches")
    family = mapped_column(String(60))
    checked = mapped_column(Boolean, default=False)
    weight = mapped_column(Integer, default=0)
""",
    "peewee": """
from peewee import *

class Trap(Model):
    total = IntegerField(default=0, null=True)

    class Meta:
        table_name = "app_trap"

class Catch(Model):
    trap = ForeignKeyField(Trap, backref="catches", null=True)
    family = CharField()
    checked = BooleanField(default=False)
    weight = IntegerField(default=0)

    class Meta:
        table_name = "app_catch"
""",
    "tortoise": """
from tortoise import Model, fields

class Trap(Model):
    id = fields.IntField(primary_key=True)
    total = fields.IntField(default=0, null=True)

    class Meta:
        table = "app_trap"

class Catch(Model):
    id = fields.IntField(primary_key=True)
    trap = fields.ForeignKeyField("models.Trap", related_name="catches", null=True)
    family = fields.CharField(max_length=60)
    checked = fields.BooleanField(default=False)
    weight = fields.IntField(default=0)

    class Meta:
        table = "app_catch"
""",
    "sql": '''
TABLES = """
CREATE TABLE app_trap (id integer PRIMARY KEY, total integer DEFAULT 0);
CREATE TABLE app_catch (
    id integer PRIMARY KEY,
    trap_id integer REFERENCES app_trap (id),
    family text,
    checked boolean,
    weight integer
);
"""
''',
}
# Runs SQL around the ORM and its hooks.
RAW = {
    "django": """
from django.db import connection

def run(sql):
    with connection.cursor() as cursor:
        cursor.execute(sql)
        return cursor.fetchall() if cursor.description else []
""",
    "sqlalchemy": """
def run(connection, sql):
    result = connection.exec_driver_sql(sql)
    return result.all() if result.returns_rows else []
""",
    "peewee": """
def run(database, sql):
    cursor = database.execute_sql(sql)
    return cursor.fetchall() if cursor.description else []
""",
    "tortoise": """
async def run(connection, sql):
    return (await connection.execute_query(sql))[1]
""",
    "sql": """
def run(cursor, sql):
    cursor.execute(sql)
    return cursor.fetchall() if cursor.description else []
""",
}


def project(orm, code, models=None):
    files = {"app/__init__.py": "", "app/models.py": models or MODELS[orm]}
    if orm == "sql":
        files["app/tables.sql"] = files["app/models.py"].split('"""')[1]
    return files | {"app/raw.py": RAW[orm], "app/code.py": f"from app.models import *\n{code}"}


def sql(live, statement):
    return [tuple(row) for row in live.run("app.raw.run", statement).result]


def literal(value):
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return "NULL" if value is None else str(value)


def insert(live, table, columns, rows):
    values = ", ".join(f"({', '.join(map(literal, row))})" for row in rows)
    sql(live, f"INSERT INTO {table} ({columns}) VALUES {values}")


def seed(live, totals, catches):
    """Traps are numbered from 1; a catch is (trap, family, checked, weight)."""
    insert(live, "app_trap", "id, total", enumerate(totals, 1))
    rows = [(number, *catch) for number, catch in enumerate(catches, 1)]
    insert(live, "app_catch", "id, trap_id, family, checked, weight", rows)
