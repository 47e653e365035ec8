"""For the fix oracle: one pottery in each ORM, and the parts from which its queries are composed.

Some pots have no kiln, some kilns no pot, and marks repeat a pot in any join.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Vocabulary:
    models: str
    seed: str
    imports: str
    # Expressions for a query of pots, and what may be appended to one.
    sources: tuple
    steps: tuple
    # Expressions that use the query `{q}`.
    uses: tuple
    # Expressions that use the relation of each `k` of `kilns`.
    kilns: tuple
    per_row: tuple
    head: str = "def {name}(flag):"


# It has a count and a length, but nothing else of a query.
HITS = """

class Hits:
    def count(self):
        return 2

    def __len__(self):
        return 3

    def all(self):
        return [1]
"""
COUNT_TESTS = (
    "{c} > 0", "{c} == 0", "not {c}", "bool({c})", "0 < {c}", "{c} >= 1", "{c} < 1", "{c} != 0",
    "'y' if {c} else 'n'", "{c} > 1", "{c} == 2", "{c}", "{c} and 7", "({c} > 0) + 1",
)  # fmt: skip
LENGTHS = (
    "len({q})",
    "len({q})",
    "len(list({q}))",
    "len({q}) > 0",
    "len({q}) == 0",
    "len({q}) + 1",
)


def tests_of(*counts):
    return tuple(test.replace("{c}", count) for test in COUNT_TESTS for count in counts)


DJANGO = Vocabulary(
    models="""\
from django.db import models


class PotQuerySet(models.QuerySet):
    def large(self):
        return self.filter(size__gt=1)

    def kinds(self):
        return self.values("kind").order_by("size").distinct()

    def listed(self):
        return list(self)

    def marked(self):
        return self.order_by("marks__day")


class Unbroken(models.Manager):
    def get_queryset(self):
        return super().get_queryset().filter(size__gt=0)


class ByMark(models.Manager):
    def get_queryset(self):
        return super().get_queryset().order_by("marks__day")


class Headline(models.Manager):
    def count(self):
        return 99


class NeverEmpty(models.QuerySet):
    def exists(self):
        return True


class Site(models.Model):
    class Meta:
        ordering = ["kilns__name"]


class Kiln(models.Model):
    name = models.CharField(max_length=9)
    kinds = models.JSONField(default=list)
    least = models.IntegerField(null=True)
    site = models.ForeignKey(Site, models.CASCADE, null=True, related_name="kilns")

    @property
    def ash_pots(self):
        return self.pots.filter(kind="ash")

    @property
    def ash_count(self):
        return self.ash_pots.count()


class Pot(models.Model):
    kiln = models.ForeignKey(Kiln, models.CASCADE, null=True, related_name="pots")
    site = models.ForeignKey(Site, models.CASCADE, null=True, related_name="all_pots")
    kind = models.CharField(max_length=9)
    size = models.IntegerField()

    objects = PotQuerySet.as_manager()
    unbroken = Unbroken()
    by_mark = ByMark()


class Mark(models.Model):
    pot = models.ForeignKey(Pot, models.CASCADE, related_name="marks")
    day = models.IntegerField()


class SortedPot(Pot):
    class Meta:
        proxy = True
        ordering = ["marks__day"]


class HeadlinePot(Pot):
    objects = Headline()

    class Meta:
        proxy = True


class SurePot(Pot):
    objects = NeverEmpty.as_manager()

    class Meta:
        proxy = True
""",
    seed="""\
from app.models import Kiln, Pot, Site


def seed():
    site = Site.objects.create()
    kilns = [
        Kiln.objects.create(name=name, kinds=["ash"], least=least, site=site if least else None)
        for name, least in (("a", 1), ("b", None), ("c", 2))
    ]
    for n in range(7):
        kiln = (kilns[0], kilns[0], kilns[2], None)[n % 4]
        pot = Pot.objects.create(kiln=kiln, site=site, kind=("ash", "tin")[n % 2], size=n % 3)
        for day in range(n % 4):
            pot.marks.create(day=day % 2)
""",
    imports="""\
from django.db.models import Count, F, Max, Prefetch, Q, Value
from django.template.loader import render_to_string

from app.models import HeadlinePot, Kiln, Mark, Pot, SortedPot, SurePot
""",
    sources=(
        *("Pot.objects.all()", "Pot.objects") * 3,
        *("Pot.objects.large()", "Pot.objects.kinds()", "Pot.objects.marked()"),
        *("Pot.objects.all().listed()", "Pot.unbroken", "Pot.by_mark", "SortedPot.objects"),
        *("HeadlinePot.objects", "SurePot.objects", "Pot.objects.none()"),
        *("Kiln.objects.get(name='a').pots", "Kiln.objects.get(name='b').pots.all()"),
        "Kiln.objects.prefetch_related(Prefetch('pots', Pot.objects.large())).get(name='a').pots",
        "(Pot.objects.large() | Pot.objects.filter(marks__day=0))",
    ),
    steps=(
        *(".all()", ".filter(kind='ash')", ".filter(size=9)", ".exclude(size=0)") * 2,
        *(".filter(marks__day=0)", ".filter(kiln__name='a')", ".filter(Q(size=1) | Q(kiln=None))"),
        *(".order_by('size')", ".order_by('-id')", ".order_by('kiln')", ".order_by('site')"),
        *(".order_by('marks__day')", ".order_by('?')", ".order_by(F('marks__day').desc())"),
        *(".order_by()", ".reverse()", ".distinct()", ".select_related('kiln')", ".only('kind')"),
        *(".prefetch_related('marks')", ".values('kind')", ".values('marks__day')"),
        *(".values_list('size', flat=True)", ".values(n=Count('marks'))", ".values(d=F('marks'))"),
        *(".annotate(n=Count('marks'))", ".annotate(d=F('marks__day'))", ".annotate(one=Value(1))"),
        *(".alias(top=Max('marks__day'))", ".extra(tables=['app_mark'])", ".using('default')"),
        *(".all()[:4]", ".all()[5:]", ".all()[: 2 if flag else None]", ".union(Pot.objects.all())"),
    ),
    uses=(
        *LENGTHS * 2,
        *tests_of("{q}.count()"),
        *("{q}.order_by('size').count()", "{q}.all()[:5].count()", "1 if {q} else 0") * 2,
        *("not {q}", "bool({q})"),
    ),
    kilns=("Kiln.objects.order_by('id')", "Kiln.objects.filter(pots__size=0).order_by('id')"),
    per_row=(
        *("k.pots.count()", "k.ash_count", "k.ash_pots.count()", "k.pots.large().count()"),
        *("k.pots.filter(kind__in=k.kinds).count()", "k.pots.filter(size=k.least).count()"),
        *("k.pots.filter(marks__day=0).count()", "k.pots.filter(marks__day=0).distinct().count()"),
        *("Pot.unbroken.filter(kiln=k).count()", "Mark.objects.filter(pot__kiln=k).count()"),
        *("k.pots.values('kind').distinct().count()", "k.pots.exclude(kind=k.name).count()"),
        *("k.site and k.site.all_pots.count()", "k.pots.count() == 0", "len(k.pots.all())"),
        *("HeadlinePot.objects.filter(kiln=k).count()", "k.pots.all()[:1].count()"),
    ),
)
# Each is rendered for a pot with a kiln, a pot with none, and no pot.
TEMPLATES = (
    *(f"{{% if {{r}}.count {test} %}}y{{% else %}}n{{% endif %}}" for test in ("", "> 0", "== 0")),
    *(f"{{% if {{r}}.count {test} %}}y{{% else %}}n{{% endif %}}" for test in ("!= 0", "< 1")),
    *(f"{{% if {{r}}.all|length {test} %}}y{{% endif %}}" for test in ("", "== 0", "!= 0")),
    *("{{ {r}.all|length }}", "{{ {r}.all|length|add:1 }}", "{% if not {r}.count %}y{% endif %}"),
    *("{% if {r}.all %}y{% endif %}", "{% if not {r}.count == 0 or pot.size %}y{% endif %}"),
)
TEMPLATE_RELATIONS = ("pot.marks", "pot.kiln.pots", "pot.kiln.site.kilns")

_SQLALCHEMY_STEPS = (
    *(".filter(Pot.size > 0)", ".filter_by(kind='ash')", ".where(Pot.size == 9)") * 2,
    *(".order_by(Pot.size)", ".order_by(Pot.id.desc())") * 3,
    *(".filter(Pot.marks)", ".filter(Mark.pot_id == Pot.id)", ".filter(Pot.marks.any())"),
    *(".filter(Pot.id == func.abs(Mark.pot_id))", ".filter(text('size > 0'))", ".filter(JOINED)"),
    *(".join(Mark)", ".join(Pot.kiln)", ".outerjoin(Mark)", ".distinct()", ".group_by(Pot.kind)"),
    *(".order_by(Mark.day)", ".order_by(None)", ".options(selectinload(Pot.marks))"),
    *(".options(joinedload(Pot.kiln, innerjoin=True))", ".options(joinedload(Pot.kiln))"),
    *(".options(with_loader_criteria(Pot, Pot.size > 1))", ".execution_options(yield_per=2)"),
    *(".limit(4)", ".offset(5)", ".limit(2 if flag else None)", ".add_columns(Mark.day)"),
)
_COUNTED = "session.scalar(select(func.count()).select_from({q}.subquery()))"
SQLALCHEMY = Vocabulary(
    models="""\
from sqlalchemy import ForeignKey
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship


class Base(DeclarativeBase):
    pass


class Kiln(Base):
    __tablename__ = "kiln"
    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    least: Mapped[int | None]
    pots = relationship("Pot", lazy="dynamic", order_by="Pot.size", back_populates="kiln")


class Pot(Base):
    __tablename__ = "pot"
    id: Mapped[int] = mapped_column(primary_key=True)
    kiln_id: Mapped[int | None] = mapped_column(ForeignKey("kiln.id"), index=True)
    kind: Mapped[str]
    size: Mapped[int]
    kiln = relationship(Kiln, back_populates="pots")
    marks = relationship("Mark")


class Mark(Base):
    __tablename__ = "mark"
    id: Mapped[int] = mapped_column(primary_key=True)
    pot_id: Mapped[int] = mapped_column(ForeignKey("pot.id"), index=True)
    day: Mapped[int]


JOINED = Mark.pot_id == Pot.id
""",
    seed="""\
from app.models import Kiln, Mark, Pot


def seed(session):
    kilns = [Kiln(name=name, least=least) for name, least in (("a", 1), ("b", None), ("c", 2))]
    session.add_all(kilns)
    for n in range(7):
        marks = [Mark(day=day % 2) for day in range(n % 4)]
        kiln = (kilns[0], kilns[0], kilns[2], None)[n % 4]
        session.add(Pot(kiln=kiln, kind=("ash", "tin")[n % 2], size=n % 3, marks=marks))
""",
    imports="""\
from sqlalchemy import func, select, text
from sqlalchemy.orm import joinedload, selectinload, with_loader_criteria

from app.models import JOINED, Kiln, Mark, Pot
""",
    sources=(
        *("session.query(Pot)",) * 5,
        *("session.query(Pot.kind)", "session.query(Pot.kind.distinct())"),
        *("session.query(func.max(Pot.size))", "session.get(Kiln, 1).pots", "Kiln().pots"),
    ),
    steps=(*_SQLALCHEMY_STEPS, ".with_entities(Pot.kind)", ".union_all(session.query(Pot))"),
    uses=(
        *(length.replace("{q}", "{q}.all()") for length in LENGTHS * 2),
        *tests_of("{q}.count()"),
        *("{q}.count()", "{q}.limit(5).count()", _COUNTED) * 3,
    ),
    kilns=("session.query(Kiln).order_by(Kiln.id)", "session.query(Kiln).join(Pot).all()"),
    per_row=(
        *("k.pots.count()", "k.pots.filter_by(kind='ash').count()", "k.pots.count() > 0"),
        *("k.pots.filter(Pot.size == k.least).count()", "k.pots.join(Mark).count()"),
        *("k.pots.filter(JOINED).count()", "k.pots.filter(Mark.pot_id == Pot.id).count()"),
        "session.query(Pot).filter(Pot.kiln_id == k.id).count()",
        "session.query(Pot.kind).filter_by(kiln_id=k.id).distinct().count()",
        "session.query(func.count(Pot.id)).filter(Pot.kiln_id == k.id).scalar()",
    ),
    head="def {name}(session, flag):",
)
SELECT = Vocabulary(
    **{
        **vars(SQLALCHEMY),
        "sources": (
            *("select(Pot)",) * 4,
            *("select(Pot.kind)", "select(Pot.kind.distinct())", "select(Pot, Mark)"),
        ),
        "steps": _SQLALCHEMY_STEPS,
        "uses": (
            *(length.replace("{q}", "session.scalars({q}).all()") for length in LENGTHS),
            *(length.replace("{q}", "session.execute({q}).unique().all()") for length in LENGTHS),
            *tests_of(_COUNTED),
            *(_COUNTED,) * 6,
        ),
    }
)

PEEWEE = Vocabulary(
    models="""\
from peewee import CharField, ForeignKeyField, IntegerField, Model


class Kiln(Model):
    name = CharField()
    least = IntegerField(null=True)


class Pot(Model):
    kiln = ForeignKeyField(Kiln, null=True, backref="pots")
    kind = CharField()
    size = IntegerField()


class Mark(Model):
    pot = ForeignKeyField(Pot, backref="marks")
    day = IntegerField()
""",
    seed="""\
from app.models import Kiln, Mark, Pot


def seed():
    kilns = [Kiln.create(name=name, least=least) for name, least in zip("abc", (1, None, 2))]
    for n in range(7):
        kiln = (kilns[0], kilns[0], kilns[2], None)[n % 4]
        pot = Pot.create(kiln=kiln, kind=("ash", "tin")[n % 2], size=n % 3)
        for day in range(n % 4):
            Mark.create(pot=pot, day=day % 2)
""",
    imports="from peewee import JOIN, SQL, fn\n\nfrom app.models import Kiln, Mark, Pot\n",
    sources=(
        *("Pot.select()",) * 5,
        *("Pot.select(Pot.kind)", "Pot.select(Pot.kind.distinct())", "Kiln.get_by_id(1).pots"),
        *("Pot.select(fn.DISTINCT(Pot.kind))", "Pot.select(fn.MAX(Pot.size))"),
        *("Pot.select(SQL('DISTINCT kind'))", "Pot.filter(kind='ash')"),
    ),
    steps=(
        *(".where(Pot.size > 0)", ".where(Pot.size == 9)", ".filter(kind='tin')") * 2,
        *(".order_by(Pot.size)", ".order_by(Pot.id.desc())", ".order_by(fn.MAX(Pot.size))"),
        *(".join(Mark)", ".join(Mark, JOIN.LEFT_OUTER)", ".filter(kiln__name='a')", ".distinct()"),
        *(".group_by(Pot.kind)", ".dicts()", ".tuples()", ".orwhere(Pot.size == 0)"),
        *(".limit(4)", ".offset(5)", ".limit(2 if flag else None)", ".paginate(2, 5)"),
        *(".select_extend(fn.COUNT(Pot.id))", ".union_all(Pot.select())"),
    ),
    uses=(
        *LENGTHS * 2,
        *tests_of("{q}.count()"),
        *("{q}.order_by(Pot.size).count()", "1 if {q} else 0", "len({q}.execute())") * 2,
    ),
    kilns=("Kiln.select().order_by(Kiln.id)", "Kiln.select().where(Kiln.least > 0)"),
    per_row=(
        *("k.pots.count()", "k.pots.where(Pot.kind == 'ash').count()", "len(k.pots)"),
        *("k.pots.where(Pot.size == k.least).count()", "k.pots.join(Mark).count()"),
        "Pot.select().where(Pot.kiln == k).count()",
        "Pot.select(Pot.kind).where(Pot.kiln == k).distinct().count()",
    ),
)

TORTOISE = Vocabulary(
    models="""\
from tortoise import fields
from tortoise.models import Model


class Kiln(Model):
    name = fields.CharField(max_length=9)


class Pot(Model):
    kiln = fields.ForeignKeyField("models.Kiln", null=True, related_name="pots", db_index=True)
    kind = fields.CharField(max_length=9)
    size = fields.IntegerField()


class Mark(Model):
    pot = fields.ForeignKeyField("models.Pot", related_name="marks", db_index=True)
    day = fields.IntegerField()
""",
    seed="""\
from app.models import Kiln, Mark, Pot


async def seed():
    kilns = [await Kiln.create(name=name) for name in "abc"]
    for n in range(7):
        kiln = (kilns[0], kilns[0], kilns[2], None)[n % 4]
        pot = await Pot.create(kiln=kiln, kind=("ash", "tin")[n % 2], size=n % 3)
        for day in range(n % 4):
            await Mark.create(pot=pot, day=day % 2)
""",
    imports="""\
from tortoise.expressions import Q
from tortoise.functions import Count

from app.models import Kiln, Mark, Pot
""",
    sources=(*("Pot.all()", "Pot.filter(size__gt=0)") * 2, "(await Kiln.get(name='a')).pots"),
    steps=(
        *(".all()", ".filter(kind='ash')", ".filter(size=9)", ".exclude(size=0)") * 2,
        *(
            ".filter(marks__day=0)",
            ".filter(Q(size=1) | Q(marks__day=1))",
            ".filter(kiln__name='a')",
        ),
        *(".order_by('size')", ".order_by('-id')", ".order_by('marks__day')", ".distinct()"),
        *(".select_related('kiln')", ".prefetch_related('marks')", ".only('id', 'kind')"),
        *(".annotate(n=Count('marks'))", ".group_by('kind')", ".limit(4)", ".offset(5)"),
        ".limit(2 if flag else 9)",
    ),
    uses=(
        *(length.replace("{q}", "await {q}") for length in LENGTHS * 2),
        *("len(await {q}.values('kind'))", "len(await {q}.values_list('marks__day'))"),
        *tests_of("(await {q}.count())"),
        *("await {q}.order_by('size').count()",) * 3,
    ),
    kilns=("await Kiln.all().order_by('id')",),
    per_row=("await k.pots.all().count()", "len(await k.pots.all())"),
    head="async def {name}(flag):",
)

VOCABULARIES = {
    "django": [DJANGO],
    "sqlalchemy": [SQLALCHEMY, SELECT],
    "peewee": [PEEWEE],
    "tortoise": [TORTOISE],
}
