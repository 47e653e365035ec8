"""The fixes of the counter rules, applied or shown, run on each ORM."""

import re
from textwrap import dedent, indent

import pytest
from live import fix, prove, running
from marks import lint
from pasting import paste, pasted

MODELS = {
    "django": """
        from django.db import models
        from django.db.models import F
        from django.db.models.signals import post_delete, post_save
        from django.dispatch import receiver

        class Topic(models.Model):
            title = models.TextField(default="")
            post_count = models.IntegerField(default=0)
            views = models.IntegerField(default=0)

        class Post(models.Model):
            topic = models.ForeignKey(Topic, models.CASCADE, related_name="posts")
            approved = models.BooleanField(default=True)

        @receiver([post_save, post_delete], sender=Post)
        def changed(instance, **kwargs):
            number = Post.objects.filter(topic=instance.topic_id, approved=True).count()
            Topic.objects.filter(pk=instance.topic_id).update(post_count=number)

        def seed():
            for number in (3, 2, 0):
                topic = Topic.objects.create()
                for index in range(number):
                    Post.objects.create(topic=topic, approved=index > 0)

        def numbers():
            topics = Topic.objects.order_by("pk")
            return [(t.post_count, sum(p.approved for p in t.posts.all()), t.views) for t in topics]

        def rival():
            Topic.objects.update(views=F("views") + 10)
    """,
    "sqlalchemy": """
        from sqlalchemy import ForeignKey, delete, event, func, insert, select, update
        from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

        class Base(DeclarativeBase):
            pass

        class Topic(Base):
            __tablename__ = "topic"
            id: Mapped[int] = mapped_column(primary_key=True)
            post_count: Mapped[int] = mapped_column(default=0)
            views: Mapped[int] = mapped_column(default=0)
            posts = relationship("Post", lazy="dynamic")

        class Post(Base):
            __tablename__ = "post"
            id: Mapped[int] = mapped_column(primary_key=True)
            topic_id: Mapped[int] = mapped_column(ForeignKey("topic.id"))
            approved: Mapped[bool] = mapped_column(default=True)

        @event.listens_for(Post, "after_insert")
        @event.listens_for(Post, "after_update")
        @event.listens_for(Post, "after_delete")
        def changed(mapper, connection, post):
            rows = select(func.count()).where(Post.topic_id == post.topic_id, Post.approved)
            number = connection.scalar(rows)
            connection.execute(
                update(Topic).where(Topic.id == post.topic_id).values(post_count=number)
            )

        def seed(session):
            for number in (3, 2, 0):
                session.add(Topic(posts=[Post(approved=index > 0) for index in range(number)]))
                session.flush()

        def numbers(session):
            topics = session.query(Topic).order_by(Topic.id)
            return [(t.post_count, sum(p.approved for p in t.posts), t.views) for t in topics]

        def rival(session):
            session.connection().execute(update(Topic).values(views=Topic.views + 10))
    """,
    "peewee": """
        from peewee import BooleanField, ForeignKeyField, IntegerField, Model

        class Topic(Model):
            post_count = IntegerField(default=0)
            views = IntegerField(default=0)

        class Post(Model):
            topic = ForeignKeyField(Topic, backref="posts")
            approved = BooleanField(default=True)

            def save(self, *args, **kwargs):
                super().save(*args, **kwargs)
                self.recount()

            def delete_instance(self, *args, **kwargs):
                super().delete_instance(*args, **kwargs)
                self.recount()

            def recount(self):
                rows = Post.select().where(Post.topic == self.topic_id, Post.approved == True)
                Topic.update(post_count=rows.count()).where(Topic.id == self.topic_id).execute()

        def seed():
            for number in (3, 2, 0):
                topic = Topic.create()
                for index in range(number):
                    Post.create(topic=topic, approved=index > 0)

        def numbers():
            topics = Topic.select().order_by(Topic.id)
            return [(t.post_count, sum(p.approved for p in t.posts), t.views) for t in topics]

        def rival():
            Topic.update(views=Topic.views + 10).execute()
    """,
    "tortoise": """
        from tortoise import Model, fields
        from tortoise.expressions import F
        from tortoise.signals import post_delete, post_save

        class Topic(Model):
            post_count = fields.IntField(default=0)
            views = fields.IntField(default=0)

        class Post(Model):
            topic = fields.ForeignKeyField("models.Topic", related_name="posts")
            approved = fields.BooleanField(default=True)

        @post_save(Post)
        @post_delete(Post)
        async def changed(sender, post, *rest):
            number = await Post.filter(topic_id=post.topic_id, approved=True).count()
            await Topic.filter(pk=post.topic_id).update(post_count=number)

        async def seed():
            for number in (3, 2, 0):
                topic = await Topic.create()
                for index in range(number):
                    await Post.create(topic=topic, approved=index > 0)

        async def numbers():
            topics = await Topic.all().order_by("id").prefetch_related("posts")
            return [(t.post_count, sum(p.approved for p in t.posts), t.views) for t in topics]

        async def rival():
            await Topic.all().update(views=F("views") + 10)
    """,
}
SEED = "app.models.seed"
FETCH = {
    "django": "topic = Topic.objects.get(pk=1)",
    "sqlalchemy": "topic = session.get(Topic, 1)",
    "peewee": "topic = Topic.get_by_id(1)",
    "tortoise": "topic = await Topic.get(pk=1)",
}
SAVE = {"sqlalchemy": "session.commit()", "tortoise": "await topic.save()"}
RIVAL = {"sqlalchemy": "models.rival(session)", "tortoise": "await models.rival()"}


def project(orm, *lines, models=None):
    """A project whose `act` has `topic` and `topic_id` for the first topic, then runs the lines."""
    head = "async def" if "await " in "".join([*lines, FETCH[orm]]) else "def"
    body = indent("\n".join(["topic_id = 1", FETCH[orm], *lines]), "    ")
    if head == "async def" and orm != "tortoise":
        body = body.replace("Topic.objects.get", "await Topic.objects.aget")
        body = body.replace("session.get", "await session.get")
    imports = "from app import models\nfrom app.models import Post, Topic\n"
    if orm == "sqlalchemy":
        imports = "from sqlalchemy import delete, func, insert, select\n\n" + imports
    code = f"{imports}\n\n{head} act({'session' * (orm == 'sqlalchemy')}):\n{body}\n"
    return {"app/models.py": models or dedent(MODELS[orm]), "app/code.py": code}


def numbers_after(orm, files):
    with running(orm, files) as live:
        live.run(SEED)
        live.run("app.code.act")
        return live.run("app.models.numbers").result


def is_right(numbers):
    return all(stored == real for stored, real, _ in numbers)


@pytest.mark.parametrize(
    ("orm", "write"),
    [
        ("django", "Post.objects.bulk_create([Post(topic=topic) for _ in range(2)])"),
        ("django", "await Post.objects.abulk_create([Post(topic_id=topic_id, approved=True)])"),
        (
            "django",
            "new = [Post(topic_id=n) for n in (1, 3)]\nmade = Post.objects.bulk_create(new)",
        ),
        ("django", "new = []\nnew.append(Post(topic=topic))\nPost.objects.bulk_create(new)"),
        ("django", "topic.posts.update(approved=False)"),
        ("django", "Post.objects.filter(topic_id=topic_id).update(approved=True)"),
        ("sqlalchemy", "session.execute(insert(Post), [{'topic_id': topic.id}])"),
        ("sqlalchemy", "await session.execute(insert(Post), [{'topic_id': topic_id}])"),
        (
            "sqlalchemy",
            "new = [{'topic_id': n} for n in (1, 3)]\nsession.execute(insert(Post), new)",
        ),
        ("sqlalchemy", "session.bulk_save_objects([Post(topic_id=topic_id)])"),
        ("sqlalchemy", "session.execute(delete(Post).where(Post.topic_id == topic_id))"),
        ("sqlalchemy", "session.query(Post).filter_by(topic_id=topic.id).delete()"),
        ("peewee", "Post.bulk_create([Post(topic=topic)])"),
        ("peewee", "new = [Post(topic=n) for n in (1, 3)]\nPost.bulk_create(new)"),
        ("peewee", "Post.delete().where(Post.topic == topic).execute()"),
        ("tortoise", "await Post.bulk_create([Post(topic=topic)])"),
        ("tortoise", "new = [Post(topic_id=n) for n in (1, 3)]\nawait Post.bulk_create(new)"),
        ("tortoise", "await Post.filter(topic_id=topic_id).delete()"),
    ],
)
def test_a_recount_is_added_after_a_bulk_write(orm, write):
    files = project(orm, write)
    fixed = fix(files, "PGL301")
    assert [finding.fix.level for finding in fixed.findings] == ["unsafe"]
    assert not fixed.remaining
    before, after = numbers_after(orm, files), numbers_after(orm, fixed.files)
    assert not is_right(before)
    assert is_right(after)
    assert [real for _, real, _ in before] == [real for _, real, _ in after]


@pytest.mark.parametrize(
    ("orm", "write"),
    [
        ("django", "Post.objects.update(topic_id=3)"),
        ("django", "Post.objects.bulk_create(Post(topic_id=n) for n in (1, 3))"),
        ("django", "new = iter([Post(topic=topic)])\nPost.objects.bulk_create(new)"),
        ("django", "Post.objects.filter(topic=topic).update(topic_id=2, approved=True)"),
        ("sqlalchemy", "session.query(Post).delete()"),
        ("peewee", "Post.update(topic=3).execute()"),
        ("tortoise", "await Post.all().update(approved=False)"),
    ],
)
def test_a_recount_is_shown_where_the_parents_are_not_at_hand(orm, write):
    (finding,) = lint(project(orm, write), "PGL301")
    assert finding.fix.level == "shown"
    assert not is_right(numbers_after(orm, project(orm, write)))
    fixed = paste(project(orm, write), finding.fix.code)
    assert is_right(numbers_after(orm, fixed))
    assert not lint(fixed, "PGL301")


def test_the_recount_shown_for_raw_sql_runs():
    code = """
        def play(conn, game_id):
            conn.execute("INSERT INTO move (id, game_id, mark) VALUES (9, ?, 'it''s')", (game_id,))
            conn.execute(
                "UPDATE game SET moves = (SELECT COUNT(*) FROM move "
                "WHERE game_id = game.id AND mark = 'it''s') WHERE id = ?", (game_id,))

        def wipe(conn, game_ids):
            conn.execute("DELETE FROM move WHERE id > ?", (0,))
    """
    schema = (
        "CREATE TABLE game (id integer PRIMARY KEY, moves integer NOT NULL DEFAULT 0);"
        "CREATE TABLE move (id integer PRIMARY KEY, game_id integer REFERENCES game, mark text);"
    )
    files = {"app/code.py": f"SCHEMA = {schema!r}\n{dedent(code)}", "schema.sql": schema}
    (finding,) = lint({"app/code.py": files["app/code.py"]}, "PGL301")
    files = paste(files, finding.fix.code)
    with running("sql", files) as live:
        live.run(lambda conn: conn.execute("INSERT INTO game VALUES (1, 0)"))
        stored = []
        for function, argument in (("play", 1), ("wipe", [1])):
            live.run(f"app.code.{function}", argument)
            stored += live.run(
                lambda conn: conn.execute("SELECT moves FROM game").fetchone()
            ).result
    assert stored == [1, 0]


def racing(orm, bump):
    """Another writer adds 10 between the read and the save."""
    rival, save = RIVAL.get(orm, "models.rival()"), SAVE.get(orm, "topic.save()")
    return project(orm, rival, bump, save)


@pytest.mark.parametrize("orm", MODELS)
@pytest.mark.parametrize(
    ("bump", "step"),
    [
        ("topic.views += 1", 1),
        ("topic.views = topic.views - topic_id", -1),
        ("topic.views -= topic_id - 3", 2),
        ("if topic_id:\n    topic.views = 1 + topic.views", 1),
    ],
)
def test_the_database_does_the_sum(orm, bump, step):
    files = racing(orm, bump)
    proof = prove(orm, files, "app.code.act", select="PGL302", seed=SEED)
    assert not proof.remaining
    assert len(proof.after.sql) <= len(proof.before.sql)
    assert numbers_after(orm, files)[0][2] == step
    assert numbers_after(orm, proof.files)[0][2] == 10 + step


def test_a_sum_in_an_update_statement_moves_to_the_database():
    lines = "models.rival()", "Topic.objects.filter(pk=topic.pk).update(views=topic.views + 1)"
    files = project("django", *lines)
    assert numbers_after("django", files)[0][2] == 1
    assert numbers_after("django", fix(files, "PGL302").files)[0][2] == 11


@pytest.mark.parametrize(
    ("orm", "lines"),
    [
        ("django", ["topic.views += 1", "topic.save()", "return topic.views"]),
        ("django", ["topic.views += 1", "topic.save()", "return topic"]),
        ("django", ["topic.views += 1", "topic.save()", "topic.save()"]),
        ("django", ["topic.views += 1", "print(topic)", "topic.save()"]),
        ("django", ["if topic.views > 0:", "    topic.views -= 1", "    topic.save()"]),
        ("django", ["topic.views = max(0, topic.views - 1)", "topic.save()"]),
        ("django", ["for _ in range(2):", "    topic.views += 1", "    topic.save()"]),
        ("sqlalchemy", ["topic.views += 1", "topic.views += 1", "session.commit()"]),
        ("sqlalchemy", ["for _ in range(2):", "    topic.views += 1", "session.commit()"]),
        ("sqlalchemy", ["topic.views += 1", "print(topic)", "session.commit()"]),
        ("sqlalchemy", ["topic.views += 1", "await session.commit()", "return topic.views"]),
        ("peewee", ["topic.views += 1", "topic.save()", "return topic.views"]),
    ],
)
def test_the_sum_is_only_shown_where_code_could_meet_the_expression(orm, lines):
    findings = lint(project(orm, *lines), "PGL302")
    assert {finding.fix.level for finding in findings} == {"shown"}


@pytest.mark.parametrize(
    ("bump", "right"),
    [
        ("topic.views += 1", 11),
        ("topic.views = max(0, topic.views - 12)", 0),
        ("if topic_id:\n    topic.views += 2\nif topic_id:\n    topic.views -= 1", 11),
    ],
)
def test_djangos_shown_code_holds_a_lock_until_the_save(bump, right):
    lines = "models.rival()", bump, "topic.save()", "assert isinstance(topic.views, int)"
    files = pasted(project("django", *lines), "PGL302")
    assert "select_for_update" in files["app/code.py"]
    assert numbers_after("django", files)[0][2] == right


# So much code between a sum and its save that no lock is held over it.
FAR = "pass\n" * 30 + "pass"


@pytest.mark.parametrize("orm", MODELS)
def test_the_shown_sum_runs_and_leaves_a_number_on_the_row(orm):
    files = racing(orm, f"topic.views += 1\n{FAR}\n" + "print(topic)" * (orm == "sqlalchemy"))
    files["app/code.py"] += "    topic.views.bit_length()\n"
    files = pasted(files, "PGL302")
    assert numbers_after(orm, files)[0][2] == 11


@pytest.mark.parametrize("orm", ["django", "sqlalchemy", "peewee"])
@pytest.mark.parametrize(
    ("value", "right"), [("max(0, topic.views - 12)", 0), ("max([topic.views - 3, 2])", 7)]
)
def test_the_shown_sum_keeps_its_floor(orm, value, right):
    files = pasted(racing(orm, f"topic.views = {value}\n{FAR}"), "PGL302")
    assert numbers_after(orm, files)[0][2] == right


def test_a_floor_that_the_orm_cannot_say_gets_no_code():
    (finding,) = lint(racing("tortoise", "topic.views = max(0, topic.views - 1)"), "PGL302")
    assert finding.fix is None


@pytest.mark.parametrize(
    ("orm", "bump"),
    [
        ("django", "Topic.objects.filter(pk=topic.pk).update(views=models.F('views') + 1)"),
        ("peewee", "Topic.update(views=Topic.views + 1).where(Topic.id == topic.id).execute()"),
        ("tortoise", "await Topic.filter(pk=topic.pk).update(views=models.F('views') + 1)"),
    ],
)
def test_a_save_no_longer_erases_a_bump(orm, bump):
    save = SAVE.get(orm, "topic.save()")
    files = project(orm, bump, save)
    fixed = fix(files, "PGL302")
    assert not fixed.remaining
    assert [numbers_after(orm, one)[0][2] for one in (files, fixed.files)] == [0, 1]
    files = pasted(project(orm, bump, save, "return topic"), "PGL302")
    assert numbers_after(orm, files)[0][2] == 1


@pytest.mark.parametrize(
    ("orm", "count"),
    [
        ("django", "topic.posts.filter(approved=True).count()"),
        ("django", "await topic.posts.filter(approved=True).acount()"),
        ("django", "Post.objects.filter(approved=True, topic=topic).count()"),
        ("sqlalchemy", "topic.posts.filter_by(approved=True).count()"),
        (
            "sqlalchemy",
            "session.execute(select(func.count(Post.id))"
            ".where(Post.topic_id == topic.id, Post.approved.is_(True))).scalar_one()",
        ),
        ("peewee", "topic.posts.where(Post.approved == True).count()"),
        ("tortoise", "await topic.posts.filter(approved=True).count()"),
    ],
)
def test_the_stored_counter_is_read(orm, count):
    files = project(orm, f"return 1 + {count}")
    if orm == "sqlalchemy":  # outside a request, the session may have had the row for long
        assert lint(files, "PGL305")[0].fix.level == "shown"
        route = 'import fastapi\napi = fastapi.FastAPI()\n@api.get("/")\ndef act'
        files["app/code.py"] = files["app/code.py"].replace("def act", route)
    proof = prove(orm, files, "app.code.act", select="PGL305", seed=SEED)
    assert proof.after.result == proof.before.result == 3
    assert len(proof.after.sql) == len(proof.before.sql) - 1


@pytest.mark.parametrize("orm", MODELS)
def test_the_declaration_shown_starts_a_counter_at_zero(orm):
    nullable = {"sqlalchemy": "views: Mapped[int | None] = mapped_column()"}.get(orm)
    line = re.search(r"views[ :].*", MODELS[orm])[0]
    nullable = nullable or line.replace("default=0", "null=True")
    files = project(
        orm, RIVAL.get(orm, "models.rival()"), models=dedent(MODELS[orm]).replace(line, nullable)
    )
    assert numbers_after(orm, files)[0][2] is None
    (finding,) = lint(files, "PGL303")
    files = paste(files, finding.fix.code)
    assert numbers_after(orm, files)[0][2] == 10
    assert not lint(files, "PGL303")
    assert re.search(r"UPDATE \w*topic SET views = 0 WHERE views IS NULL$", finding.fix.code)


@pytest.mark.parametrize(
    ("orm", "migration"),
    [
        (
            "django",
            "from django.db import migrations, models\n"
            "operations = [migrations.AddField('topic', 'post_count', models.IntegerField())]",
        ),
        (
            "sqlalchemy",
            "import sqlalchemy as sa\nfrom alembic import op\n"
            "def upgrade():\n    op.add_column('topic', sa.Column('post_count', sa.Integer))",
        ),
    ],
)
def test_the_backfill_shown_fills_the_counter(orm, migration):
    (finding,) = lint(project(orm) | {"app/migrations/0002_count.py": migration}, "PGL306")
    if orm == "django":
        lines = [
            "from django.db import connection, migrations",
            "Topic.objects.update(post_count=0)",
            f"connection.cursor().execute({finding.fix.code.strip()}.sql)",
        ]
    else:
        lines = [
            "import types, sqlalchemy",
            "op = types.SimpleNamespace(execute=lambda sql: session.execute(sqlalchemy.text(sql)))",
            "session.query(Topic).update({'post_count': 0})",
            finding.fix.code,
        ]
    assert [stored for stored, _, _ in numbers_after(orm, project(orm, *lines))] == [2, 1, 0]


def test_the_update_shown_for_a_full_save_runs_no_hook():
    models = dedent(MODELS["django"]) + dedent("""
        SAVED = []

        @receiver(post_save, sender=Topic)
        def reindex(instance, **kwargs):
            SAVED.append(instance.pk)
    """)
    lines = "topic.views = models.F('views') + 2", "topic.post_count += 5", "topic.save()"
    lines = "models.SAVED.clear()", *lines, "assert not models.SAVED"
    files = pasted(project("django", *lines, models=models), "PGL307")
    assert numbers_after("django", files)[0] == (7, 2, 2)


def test_the_guard_shown_counts_a_row_once():
    bump = 'Topic.objects.filter(pk=instance.topic_id).update(post_count=F("post_count") + 1)'
    start = dedent(MODELS["django"]).partition("@receiver")[0]
    models = f"{start}@receiver(post_save, sender=Post)\ndef added(instance, created, **kwargs):\n"
    files = {"app/models.py": f"{models}    {bump}\n"}

    def count(app):
        post = app.Post.objects.create(topic=app.Topic.objects.create())
        post.save()
        return app.Topic.objects.get().post_count

    counts = []
    for version in (files, pasted(files, "PGL308")):
        with running("django", version) as live:
            counts.append(count(live.module("app.models")))
    assert counts == [2, 1]


def test_the_shown_sum_starts_a_null_at_zero():
    models = dedent(MODELS["django"]).replace(
        "views = models.IntegerField(default=0)", "views = models.IntegerField(null=True)"
    )
    lines = "topic.views = (topic.views or 0) + 1", "topic.save()"
    files = pasted(project("django", lines[0], FAR, lines[1], models=models), "PGL302")
    assert numbers_after("django", files)[0][2] == 1


def test_a_floor_in_an_update_statement_is_not_given_an_expression():
    update = "Topic.objects.filter(pk=topic.pk).update(views={})"
    (plain,) = lint(project("django", update.format("topic.views - 1")), "PGL302")
    (floored,) = lint(project("django", update.format("max(0, topic.views - 1)")), "PGL302")
    assert (plain.fix.level, floored.fix) == ("unsafe", None)


@pytest.mark.parametrize(
    ("orm", "member"),
    [
        ("django", "history = HistoricalRecords()"),
        ("django", "def save(self): self.full_clean(); super().save()"),
        ("django", "def __setattr__(self, name, value): super().__setattr__(name, value)"),
        ("sqlalchemy", "@validates('views')\n    def check(self, key, value): return abs(value)"),
    ],
)
def test_the_sum_is_only_applied_to_a_plain_model(orm, member):
    def level(models):
        files = project(orm, "topic.views += 1", SAVE.get(orm, "topic.save()"), models=models)
        found = lint(files, "PGL302")[0].fix
        return found and found.level

    plain = dedent(MODELS[orm])
    assert level(plain) == "unsafe"
    # A lock keeps what watches the attribute, and an UPDATE would go around it.
    watched = level(plain.replace("\nclass Post", f"\n    {member}\n\nclass Post"))
    assert watched == ("shown" if orm == "django" else None)


@pytest.mark.parametrize(("option", "level"), [("", "unsafe"), ("expire_on_commit=False", "shown")])
def test_a_row_that_may_outlive_its_session(option, level):
    files = project("sqlalchemy", "topic.views += 1", "session.commit()", "return topic.views")
    (finding,) = lint(files | {"app/db.py": f"Session = sessionmaker({option})"}, "PGL302")
    assert finding.fix.level == level


def test_a_write_to_another_database_gets_no_recount():
    write = "Post.objects{}.filter(topic_id=topic_id).update(approved=False)"
    found = [lint(project("django", write.format(s)), "PGL301") for s in ("", ".using('old')")]
    assert [finding.fix and finding.fix.level for (finding,) in found] == ["unsafe", None]


@pytest.mark.parametrize(("runs", "views"), [(True, 1), (False, 0)])
def test_the_update_shown_for_a_full_save_keeps_a_condition(runs, views):
    models = (
        dedent(MODELS["django"])
        + "post_save.connect(lambda **kwargs: log(), sender=Topic)\nlog = list\n"
    )
    lines = f"if topic.pk == {int(runs)}:", "    topic.views += 1"
    files = pasted(project("django", *lines, "topic.save()", models=models), "PGL307")
    assert numbers_after("django", files)[0][2] == views


def test_the_receiver_shown_follows_a_deletion():
    models = dedent(MODELS["django"]).replace("[post_save, post_delete]", "post_save")
    files = project("django", "Post.objects.get(pk=2).delete()", models=models)
    (finding,) = lint(files, "PGL304")
    assert not is_right(numbers_after("django", files))
    files = paste(files, finding.fix.code)
    assert is_right(numbers_after("django", files))
    assert not lint(files, "PGL304")


def test_the_recount_shown_in_place_of_a_bump():
    write = "Post.objects.bulk_create(rows, ignore_conflicts=True)"
    bump = "Topic.objects.filter(pk=topic.pk).update(post_count=models.F('post_count') + len(rows))"
    files = project("django", "rows = [Post(pk=2, topic=topic)]", write, bump)
    (finding,) = lint(files, "PGL308")
    assert not is_right(numbers_after("django", files))
    assert is_right(numbers_after("django", paste(files, finding.fix.code)))


def test_the_recount_for_a_bump_that_comes_first_follows_the_write():
    models = dedent(MODELS["django"]).replace("[post_save, post_delete]", "post_save")
    bump = "Topic.objects.filter(pk=topic.pk).update(post_count=models.F('post_count') - 1)"
    write = "Post.objects.filter(topic=topic, approved=True).delete()"
    files = project("django", bump, write, models=models)
    assert not is_right(numbers_after("django", files))
    assert is_right(numbers_after("django", pasted(files, "PGL308")))


def test_the_parents_own_method_is_shown_where_the_definition_is_not_certain():
    method = """
    def tidy(self):
        self.post_count = self.posts.filter(approved=wanted()).count()
        self.save()

def wanted():
    return bool(len(str(Topic)))

class Post"""
    models = dedent(MODELS["django"]).replace("\nclass Post", method)
    write = "Post.objects.update(approved=False)"
    (finding,) = lint(project("django", write, models=models), "PGL301")
    assert ".tidy()" in finding.fix.code
    files = paste(project("django", write, models=models), finding.fix.code)
    assert is_right(numbers_after("django", files))


@pytest.mark.parametrize(
    ("select", "code"),
    [
        ("PGL301", "Post.objects.filter(topic=topic).update(approved=False)"),
        ("PGL305", "return Post.objects.filter(topic=topic, approved=True).count()"),
    ],
)
def test_a_variable_that_may_hold_a_key_is_not_taken_for_the_row(select, code):
    def is_applied(*lines):
        found = lint(project("django", *lines, code), select)[0].fix
        return bool(found and found.edits)

    assert is_applied()
    assert not is_applied("topic = wanted()")


@pytest.mark.parametrize("orm", MODELS)
def test_every_sum_of_a_run_is_done_by_the_database(orm):
    files = racing(orm, "topic.views += 1\ntopic.post_count += 5")
    fixed = fix(files, "PGL302")
    assert (len(fixed.findings), fixed.remaining) == (1, [])
    assert numbers_after(orm, fixed.files)[0] == (7, 2, 11)


def test_no_update_is_shown_where_the_attribute_was_assigned_before():
    def code(*first):
        lines = *first, "topic.views -= 1", "topic.save()", "return topic"
        return lint(project("django", *lines), "PGL302")[-1].fix

    assert code() is not None
    assert code("if topic.title:", "    topic.views = min(9, topic.views + topic_id)") is None


def test_the_shown_lock_serves_a_model_that_reads_its_fields_when_made():
    made = """
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.first = self.title, self.post_count

class Post"""
    models = dedent(MODELS["django"]).replace("\nclass Post", made)
    lines = "models.rival()", "topic.views += 1", "topic.save()", "return topic"
    files = pasted(project("django", *lines, models=models), "PGL302")
    assert numbers_after("django", files)[0][2] == 11


def test_a_project_that_may_run_on_sqlalchemy_1_3_gets_a_query():
    models = """
from sqlalchemy import Column, Integer
from sqlalchemy.ext.declarative import declarative_base

Base = declarative_base()

class Topic(Base):
    __tablename__ = "topic"
    id = Column(Integer, primary_key=True)
    views = Column(Integer, nullable=False, default=0)

def act(session):
    session.add(Topic())
    return bump(session, session.query(Topic).one())

def bump(session, topic: Topic):
    session.query(Topic).update({"views": 10}, synchronize_session=False)
    topic.views += 1
    return topic.views, session.query(Topic.views).scalar()
"""
    start, _, rest = models.partition("def act")
    act, _, bump = rest.partition("def bump")
    code = pasted({"app/models.py": f"{start}def bump{bump}"}, "PGL302")["app/models.py"]
    assert "synchronize_session" in code
    code = f"{code}\ndef act{act}".replace(".ext.declarative", ".orm")
    with running("sqlalchemy", {"app/models.py": code}) as live:
        assert live.run("app.models.act").result == (1, 11)


CIRCLE = {
    "app/base.py": "from sqlalchemy.orm import declarative_base\nBase = declarative_base()",
    "app/posts.py": """
        from sqlalchemy import Column, ForeignKey, Integer
        from app.base import Base

        class Post(Base):
            __tablename__ = "post"
            id = Column(Integer, primary_key=True)
            topic_id = Column(ForeignKey("topic.id"))

        def purge(session):
            session.query(Post).delete()
    """,
    "app/topics.py": """
        from sqlalchemy import Column, Integer, event, func, select
        from app.base import Base
        from app.posts import Post

        class Topic(Base):
            __tablename__ = "topic"
            id = Column(Integer, primary_key=True)
            post_count = Column(Integer, nullable=False, default=0)

        def tidy(session, topic: Topic):
            topic.post_count = session.query(Post).filter(Post.topic_id == topic.id).count()

        def reply(session, topic: Topic):
            session.add(Post(topic_id=topic.id))
            tidy(session, topic)

        def bump(session, topic: Topic):
            LoginSession.touch()
            topic.post_count += 1
            show(topic)
            session.commit()
    """,
}


def test_a_shown_import_that_would_be_circular_stays_in_the_function():
    (finding,) = lint(CIRCLE, "PGL301")
    code = paste(CIRCLE, finding.fix.code)["app/posts.py"]
    assert "def purge(session):\n    from app.topics import Topic" in code


def test_a_session_is_known_by_what_is_asked_of_it():
    (finding,) = lint(CIRCLE, "PGL302")
    assert "LoginSession" not in finding.fix.code
