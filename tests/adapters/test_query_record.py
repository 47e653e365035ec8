"""What the adapters record of a query: its steps, orders, operands, keys and joins."""

import pytest
from sql_probe import PATH, actions, machine_for

from pagelint.flow.database import joins, keys
from pagelint.flow.events.reads import Aggregate, Count
from pagelint.flow.library import Library
from pagelint.flow.roots import analyse_file
from pagelint.flow.values.domain import Unknown, options
from pagelint.project.schema import NOT_NULL, Computed

DJANGO = """
import base64, uuid
from django.db import models
from django.db.models import *
from django.db.models.functions import Lower
from django.contrib.postgres.aggregates import ArrayAgg
from django.utils import timezone

class Live(models.Manager):
    def get_queryset(self):
        return super().get_queryset().exclude(title="")

class Tally(models.IntegerField):
    def __init__(self, *args, **kwargs):
        kwargs.setdefault("default", 0)
        super().__init__(*args, editable=False, **kwargs)

class Tag(models.Model):
    slug = models.SlugField(unique=True)
    colour = models.CharField(choices=[("r", "red")])
    class Meta:
        ordering = ["-colour"]

class Topic(models.Model):
    key = models.UUIDField(default=uuid.uuid4)
    title = models.CharField()
    made = models.DateTimeField(auto_now_add = True)
    seen = models.DateField(default=timezone.now)
    place = models.IntegerField(unique=True, null=True)
    hidden = models.BooleanField()
    views = Tally()
    tags = models.ManyToManyField(Tag)
    badge = models.ForeignKey(Tag, models.CASCADE, related_name="+")
    objects = models.Manager()
    live = Live()
    class Meta:
        constraints = [UniqueConstraint(fields=["title"], condition=Q(hidden=False), name="t")]

class Vote(models.Model):
    topic = models.ForeignKey(Topic, models.CASCADE, related_name="votes")
    voter = models.IntegerField()
    weight = models.IntegerField()
    class Meta:
        unique_together = [("topic", "voter")]
"""
SQLALCHEMY = """
import enum, functools, uuid
from datetime import datetime
from sqlalchemy import *
from sqlalchemy.orm import *

Base = declarative_base()
Required = functools.partial(Column, nullable=False)

class Mood(enum.Enum):
    GOOD = 1

def reference(table, **options):
    options.setdefault("nullable", False)
    return Column(ForeignKey(f"{table}.id"), **options)

class Topic(Base):
    __tablename__ = "topic"
    id = Column(Integer, primary_key=True)
    key = Column(String, default=lambda: str(uuid.uuid4()))
    views = Required(Integer, default=0)
    likes = Required(Integer, nullable=True)
    made = Column(DateTime, server_default=func.now())
    seen = Column(DateTime, default=datetime.utcnow, onupdate=datetime.utcnow)
    born = Column(DateTime, default=datetime.utcnow())
    mood: Mapped[Mood]
    votes = relationship("Vote")
    __table_args__ = (Index("i", "key", unique=True, postgresql_where=text("seen IS NOT NULL")),)

class Vote(Base):
    __tablename__ = "vote"
    id = Column(Integer, primary_key=True)
    topic_id = reference("topic")
    voter = Required(Integer)
    __table_args__ = (UniqueConstraint("topic_id", "voter"),)

class Post(Base):
    __tablename__ = "post"
    id = Column(Integer, primary_key=True)
    topic_id = reference("topic", nullable=True)
"""


def evaluated(models, code):
    """The schema, and the value of an expression in a view."""
    found, library = [], Library()
    library.function("*.probe")(lambda frame, call: found.append(call.args[0]))
    machine = machine_for(
        f"{models}\ndef view(request, x):\n    probe({code})\n", libraries=[library]
    )
    analyse_file(machine, PATH)
    return machine.schema, found[0]


def fields(models, name="Topic"):
    return evaluated(models, "0")[0].named(name).fields


@pytest.mark.parametrize(
    ("models", "code", "steps"),
    [
        (DJANGO, "Topic.objects.filter(title=x).only('id')[:3]", "[:] filter only"),
        (DJANGO, "Topic.live.all()", "all exclude own:get_queryset"),
        (DJANGO, "Topic.objects.extra(x)", "? extra"),
        (
            SQLALCHEMY,
            "select(Topic).options(joinedload(Topic.votes))",
            "options options(joinedload)",
        ),
        (SQLALCHEMY, "select(Topic).options(x)", "options options(?)"),
        (SQLALCHEMY, "select(Topic).join(Vote, isouter=True)", "join join(isouter)"),
        (SQLALCHEMY, "select(Topic).where(Vote.topic_id == Topic.id)", "implicit-join where"),
    ],
)
def test_steps(models, code, steps):
    assert evaluated(models, code)[1].steps == tuple(steps.split())


def test_django_field_options():
    topic = fields(DJANGO)
    assert (topic["made"].filled_by, topic["made"].has_time_of_day) == ("clock", True)
    assert (topic["seen"].filled_by, topic["seen"].has_time_of_day) == ("clock", False)
    assert topic["seen"].options == {"default": Computed("now")}
    assert topic["views"].options == {"default": 0, "editable": False}
    assert (topic["views"].default, topic["views"].has_default) == (0, True)
    assert [name for name, field in topic.items() if field.is_random] == ["key"]
    assert [name for name, field in fields(DJANGO, "Tag").items() if field.enumerated] == ["colour"]


def test_sqlalchemy_field_options():
    topic = fields(SQLALCHEMY)
    filled = {name: field.filled_by for name, field in topic.items() if field.filled_by}
    assert filled == {"key": "random", "made": "database clock", "seen": "clock", "born": "other"}
    assert [name for name, field in topic.items() if field.refreshed] == ["seen"]
    assert [name for name, field in topic.items() if field.enumerated] == ["mood"]
    assert (topic["views"].null, topic["likes"].null) == (False, True)
    vote, post = (fields(SQLALCHEMY, name)["topic_id"] for name in ("Vote", "Post"))
    assert (vote.target, vote.null, post.null) == (f"{PATH}::Topic", False, True)
    assert evaluated(SQLALCHEMY, "0")[0].named("Topic").indexes[0].where == (("seen", NOT_NULL),)


@pytest.mark.parametrize(
    ("code", "strict"),
    [
        ("all()", "id"),
        ("filter(hidden=False)", "id title"),
        ("exclude(hidden=True)", "id title"),
        ("filter(hidden=True)", "id"),
        ("filter(place__isnull=False)", "id place"),
        ("exclude(place=None)", "id place"),
        ("filter(place=None)", "id"),
    ],
)
def test_keys_that_cannot_tie(code, strict):
    found = keys.unique_keys(*evaluated(DJANGO, f"Topic.objects.{code}"))
    assert sorted(name for key in found if key.strict for name in key.fields) == strict.split()


@pytest.mark.parametrize(
    ("key", "order"),
    [
        ("'badge'", ("badge.colour", True, "")),
        ("'badge_id'", ("badge", False, "")),
        ("'?'", ("", False, "random")),
        ("Lower('title').desc()", ("", True, "lower")),
    ],
)
def test_orders(key, order):
    (found,) = evaluated(DJANGO, f"Topic.objects.order_by({key})")[1].order
    assert (found.column, found.descending, found.function) == order


@pytest.mark.parametrize(
    ("value", "source"),
    [
        ("3", "constant"),
        ("F('place')", "column"),
        ("Vote.objects.values('topic')", "subquery"),
        ("Vote.objects.last().weight", "row"),
        ("request.user", "user"),
        ("Vote.objects.get(voter=request.user).weight", "row"),
        ("base64.b64decode(x).split()[0]", "decoded"),
        ("x", "parameter"),
    ],
)
def test_operand_sources(value, source):
    (condition,) = evaluated(DJANGO, f"Topic.objects.filter(views={value})")[1].filters
    assert condition.operand.source == source


def names(schema, found):
    return " ".join(schema[f.join.model].name + "!" * f.pinned for f in found)


@pytest.mark.parametrize(
    ("models", "code", "expected"),
    [
        (DJANGO, "Topic.objects.filter(votes__weight=1)", "Vote"),
        (DJANGO, "Topic.objects.filter(votes__voter=x)", "Vote!"),
        (DJANGO, "Topic.objects.filter(Q(votes__voter=x) | Q(hidden=False))", "Vote"),
        (DJANGO, "Topic.objects.filter(votes__voter=x).filter(votes__weight=1)", "Vote! Vote"),
        (DJANGO, "Topic.objects.filter(votes__isnull=True)", "Vote!"),
        (DJANGO, "Topic.objects.exclude(votes__weight=1)", ""),
        (DJANGO, "Topic.objects.filter(tags=x, badge__colour='r')", "Tag!"),
        (DJANGO, "Topic.objects.filter(tags__slug__in=x)", "Tag"),
        (DJANGO, "Topic.objects.order_by('votes__weight')", "Vote"),
        (DJANGO, "Topic.objects.order_by('votes__weight').order_by('id')", ""),
        (DJANGO, "Vote.objects.filter(topic__tags__colour='r')", "Tag"),
        (SQLALCHEMY, "select(Topic).join(Vote)", "Vote"),
        (SQLALCHEMY, "select(Vote).join(Topic)", ""),
        (SQLALCHEMY, "select(Vote).select_from(Topic).join(Vote)", ""),
        (SQLALCHEMY, "select(Topic).select_from(Vote).join(Topic)", "Vote"),
        (SQLALCHEMY, "select(Topic).join(aliased(Topic), Topic.views == Topic.id)", ""),
        (SQLALCHEMY, "select(Vote).join(Topic).join(aliased(Topic), Vote.voter == Topic.id)", ""),
        (SQLALCHEMY, "select(Topic).join(select(Vote).group_by(Vote.topic_id).subquery(), x)", "!"),
        (SQLALCHEMY, "select(Post).where(Topic.votes.any(Vote.voter == x))", ""),
        (SQLALCHEMY, "select(Topic).join(Topic.votes).where(Vote.voter == x)", "Vote!"),
        (SQLALCHEMY, "select(Topic).join(Topic.votes.and_(Vote.voter == x))", "Vote!"),
        (SQLALCHEMY, "select(Topic).outerjoin(Post).where(Post.id == None)", "Post!"),
        (SQLALCHEMY, "select(Topic).where(Post.topic_id == Topic.id)", "Post"),
        (SQLALCHEMY, "select(Topic).where(Topic.votes.any(Vote.voter > 1))", ""),
    ],
)
def test_joins_to_many(models, code, expected):
    schema, query = evaluated(models, code)
    assert names(schema, joins.to_many(schema, query)) == expected


@pytest.mark.parametrize(
    ("models", "code", "expected"),
    [
        (DJANGO, "Topic.objects.annotate(n=Count('votes'))", ""),
        (DJANGO, "Topic.objects.annotate(n=Count('tags'))", ""),
        (DJANGO, "Topic.objects.annotate(Count('votes')).filter(votes__count__gt=1)", ""),
        (DJANGO, "Topic.objects.annotate(n=Sum('votes__weight') + Count('tags'))", "Tag"),
        (DJANGO, "Topic.objects.annotate(n=Count('votes'), t=ArrayAgg('tags__slug'))", "Tag"),
        (DJANGO, "Topic.objects.filter(votes__weight=1).annotate(n=Count('votes'))", ""),
        (DJANGO, "Topic.objects.annotate(n=Count('votes')).filter(votes__weight=1)", "Vote"),
        (DJANGO, "Topic.objects.values('tags__slug').annotate(n=Count('id'))", ""),
        (DJANGO, "Topic.objects.values('tags').annotate(n=Count('id'))", ""),
        (DJANGO, "Vote.objects.values('voter').annotate(n=Count('topic'))", ""),
        (SQLALCHEMY, "select(func.count(Topic.id)).join(Vote)", "Vote"),
        (SQLALCHEMY, "select(Topic).join(Vote).join(Post).having(func.count(Vote.id) > 1)", "Post"),
        (SQLALCHEMY, "select(Topic, func.count(Vote.id)).join(Vote).group_by(Topic)", ""),
        (SQLALCHEMY, "select(Topic, func.sum(Vote.id) * 2).join(Vote).join(Post)", "Post"),
    ],
)
def test_what_multiplies_the_first_aggregate(models, code, expected):
    schema, query = evaluated(models, code)
    assert names(schema, joins.multipliers(schema, query, query.annotations[0])) == expected


def test_the_name_of_a_ranges_operand():
    code = "Topic.objects.filter(Q(views__gt=int(x['after'])) | Q(id__lt=x.mark), title=x)"
    either, equal = evaluated(DJANGO, code)[1].filters
    assert [part.operand.name for part in (*either.parts, equal)] == ["after", "mark", ""]


def test_a_window_groups_nothing():
    for models, code in (
        (DJANGO, "Topic.objects.annotate(n=Window(Count('id')))"),
        (SQLALCHEMY, "select(Topic, func.count().over().label('n'))"),
    ):
        assert [(a.function, a.window) for a in evaluated(models, code)[1].annotations] == [
            ("", "count")
        ]
    ranked = evaluated(SQLALCHEMY, "select(Topic, func.count().over(partition_by=Topic.key))")
    assert ranked[1].annotations == ()


def test_table_names():
    schema = machine_for(
        {
            "shop/apps.py": "class Config(AppConfig):\n    name = 'shop'\n    label = 'store'",
            "shop/models/orders.py": """
                from django.db import models
                class Order(models.Model): ...
                class Item(models.Model):
                    class Meta:
                        db_table = "items"
                class Gift(Item): ...
                class Cheap(Item):
                    class Meta:
                        proxy = True
            """,
            "logs.py": """
                from sqlalchemy.orm import DeclarativeBase, Mapped
                class Line(DeclarativeBase):
                    __tablename__ = "line"
                    __table_args__ = {"schema": "audit"}
                    id: Mapped[int]
            """,
        }
    ).schema
    tables = [schema.named(name).table for name in ("store.Order", "Gift", "Cheap", "Line")]
    assert tables == ["store_order", "store_gift", "items", "audit.line"]
    assert schema.by_table("line") is schema.named("Line")


def test_djangos_own_user_is_known_only_where_it_is_the_one_imported():
    code = "from {} import User\nfrom django.db import models\n"
    code += "class Badge(models.Model):\n    holder = models.ForeignKey(User, models.CASCADE)"
    own, other = (machine_for(code.format(m)).schema for m in ("django.contrib.auth.models", "x"))
    assert own.named("User").complete and own.named("User").fields["username"].unique
    assert not other.named("User").complete


def test_keys_that_django_makes_itself():
    models = f"""{DJANGO}
class Reading(models.Model):
    pk = models.CompositePrimaryKey("topic_id", "taken")
    taken = models.IntegerField()
    topic = models.ForeignKey(Topic, models.CASCADE)
class Step(models.Model):
    topic = models.ForeignKey(Topic, models.CASCADE)
    class Meta:
        order_with_respect_to = "topic"
"""
    schema, query = evaluated(models, "Reading.objects.order_by('-pk')")
    assert [key.column for key in query.order] == ["topic", "taken"]
    assert "id" not in schema[query.model].fields
    schema, query = evaluated(models, "Step.objects.all()")
    assert [key.column for key in keys.order_in_force(schema, query)] == ["_order"]
    assert keys.Key(frozenset(("topic", "_order"))) in keys.unique_keys(schema, query)


@pytest.mark.parametrize("spread", ["*tests", "and_(*tests)"])
def test_conditions_that_branches_append_are_optional(spread):
    models = f"""{SQLALCHEMY}
def build(x):
    tests = [Vote.voter == x.voter]
    if x.low:
        tests.append(Vote.id > x.low)
    elif x.high:
        tests.append(Vote.id < x.high)
    if x.topic:
        tests += [Vote.topic_id.in_(x.topic)]
    return select(Vote).where({spread})
"""
    query = evaluated(models, "build(x)")[1]
    assert [(c.column, c.op) for c in query.filters] == [("voter", "=")]
    assert sorted(c.op for c in query.optional) == ["<", ">", "in"]


@pytest.mark.parametrize(
    ("models", "query", "other"),
    [
        (DJANGO, "x.draft_set.all()", "x.drafts.all()"),
        (SQLALCHEMY, "x.filter(Vote.voter == 1)", "x.filter(x.voter == 1)"),
        ("import peewee", "x.select().where(x.a)", "x.select().pop()"),
        (SQLALCHEMY, "x.offset(20)", "x.offset(20, 30)"),
    ],
)
def test_a_call_can_show_an_unknown_value_to_be_a_query(models, query, other):
    assert evaluated(models, query)[1].guessed
    assert type(evaluated(models, other)[1]) is Unknown


def test_unpacked_arguments():
    code = "Topic.objects.order_by(*(('title', 'id') if x else ('-made',)))"
    orders = [query.order for query in options(evaluated(DJANGO, code)[1])]
    assert [[key.column for key in order] for order in orders] == [["title", "id"], ["made"]]
    code = "Topic.objects.annotate(**{f'{x}{n}': Count(n) for n in ('votes', 'tags')})"
    assert [one.path for one in evaluated(DJANGO, code)[1].annotations] == ["votes", "tags"]


@pytest.mark.parametrize(
    ("end", "expected"), [("scalar_subquery()", ""), ("scalar()", "Topic Post")]
)
def test_a_subquerys_filter_names_the_outer_row(end, expected):
    code = f"""{SQLALCHEMY}
def total(session):
    return session.query(func.count(Vote.id)).filter(Topic.id > Vote.id, Post.id > 1).{end}
"""
    machine = machine_for(code)
    events = (event for trace in analyse_file(machine, PATH).traces for event in trace.events)
    query = next(event.action.query for event in events if type(event.action) is Aggregate)
    found = joins.multipliers(machine.schema, query, query.annotations[0])
    assert names(machine.schema, found) == expected


@pytest.mark.parametrize("rest", ["'app.view_vote'", "'view', Vote", "x, klass=Vote.objects.all()"])
def test_rows_that_guardian_permits(rest):
    models = f"from guardian.shortcuts import get_objects_for_user\n{DJANGO}"
    schema, query = evaluated(models, f"get_objects_for_user(request.user, {rest})")
    assert (schema[query.model].name, keys.held(query.filters, ("in",))) == ("Vote", [])


def test_default_related_name_and_a_proxy_of_djangos_own_model():
    models = f"""from django.contrib.auth import models as auth{DJANGO}
class Team(auth.Group): ...
class Draft(models.Model):
    topic = models.ForeignKey(Topic, models.CASCADE)
    class Meta:
        default_related_name = "%(model_name)ss"
"""
    for code, name in (("Topic.objects.first().drafts.all()", "Draft"), ("Team.objects", "Team")):
        schema, query = evaluated(models, code)
        assert schema[query.model].name == name


def test_a_model_chosen_at_run_time_is_no_mere_assumption():
    for code, assumed in (("x.objects.all()", False), ("x.draft_set.all()", True)):
        assert Count(evaluated(DJANGO, code)[1]).is_assumed() == assumed


@pytest.mark.parametrize("method", ["get_records", "get_first"])
def test_airflows_hooks_send_sql(method):
    assert actions(f"def f(hook):\n    hook.{method}(sql='SELECT count(*) FROM t')", Count)
