"""The parts from which the oracle composes SQLAlchemy programs."""

from oracle_driver import Context, Use

ORM = "sqlalchemy"
MODELS = """
    from sqlalchemy import ForeignKey, func, select
    from sqlalchemy.orm import DeclarativeBase, Mapped, WriteOnlyMapped, mapped_column
    from sqlalchemy.orm import object_session, relationship


    class Base(DeclarativeBase):
        id: Mapped[int] = mapped_column(primary_key=True)


    class Owner(Base):
        __tablename__ = "owner"
        name: Mapped[str]


    class Shop(Base):
        __tablename__ = "shop"
        name: Mapped[str]
        owner_id = mapped_column(ForeignKey("owner.id"))
        owner: Mapped[Owner] = relationship()
        items: Mapped[list["Item"]] = relationship()
        notes = relationship("Note", lazy="selectin")
        reviews = relationship("Review", lazy="dynamic")
        ranked = relationship("Review", lazy="dynamic", order_by="Review.stars", viewonly=True)
        ledger: WriteOnlyMapped["Item"] = relationship(order_by="Item.price", viewonly=True)

        @property
        def db(self):
            return object_session(self)

        PROPERTIES

    class Item(Base):
        __tablename__ = "item"
        shop_id = mapped_column(ForeignKey("shop.id"))
        price: Mapped[int]


    class Note(Base):
        __tablename__ = "note"
        shop_id = mapped_column(ForeignKey("shop.id"))


    class Review(Base):
        __tablename__ = "review"
        shop_id = mapped_column(ForeignKey("shop.id"))
        stars: Mapped[int]
"""
SEED = """
    from app.models import Item, Note, Owner, Review, Shop

    def add(session, number):
        for _ in range(number):
            shop = Shop(name="a", owner=Owner(name="b"), items=[Item(price=1)], notes=[Note()])
            shop.reviews.append(Review(stars=3))
            session.add(shop)

    def lazy_loads(session):
        shop = session.query(Shop).first()
        shop.items, shop.owner
"""
IMPORTS = """
    import jinja2
    from pathlib import Path
    from pydantic import BaseModel, ConfigDict
    from sqlalchemy import func, select
    from sqlalchemy.orm import joinedload, selectinload, subqueryload
    from app.models import Item, Review, Shop
    loader = jinja2.FileSystemLoader(Path(__file__).parent / "templates")
    templates = jinja2.Environment(loader=loader)
"""
CHAINS = [
    "session.query(Shop)LOAD",
    "session.query(Shop).filter_by(name='a')LOAD.order_by(Shop.id).all()",
    "session.scalars(select(Shop)LOAD).unique().all()",
    "session.execute(select(Shop).where(Shop.id > 0)LOAD).unique().scalars()",
    "[shop for shop, in session.execute(select(Shop)LOAD).unique()]",
    "list(session.query(Shop)LOAD.order_by(Shop.id).limit(50))",
]
LOADS = [
    "",
    ".options(selectinload(Shop.items))",
    ".options(joinedload(Shop.items))",
    ".options(subqueryload(Shop.items), joinedload(Shop.owner))",
    ".options(selectinload(Shop.owner))",
]
_ITEMS = "select(Item).where(Item.shop_id == row.id)"
USES = [
    Use("row.reviews.count()", "{{ row.reviews.count() }}"),
    Use("row.ranked.count()", "{{ row.ranked.count() }}"),
    Use("row.ranked.order_by(None).count()", "{{ row.ranked.order_by(None).count() }}"),
    Use("row.reviews.filter_by(stars=3).count()", "{{ row.reviews.filter_by(stars=3).count() }}"),
    Use("row.reviews.order_by(Review.stars).count()"),
    Use("row.db.query(Item).filter(Item.shop_id == row.id).count()"),
    Use("row.db.query(func.count(Item.id)).filter(Item.shop_id == row.id).scalar()"),
    Use("row.db.scalar(select(func.count()).where(Item.shop_id == row.id))"),
    Use(f"row.db.scalar(select(func.count()).select_from({_ITEMS}.subquery()))"),
    Use(f"row.db.scalar(select(func.count()).select_from({_ITEMS}.order_by(Item.id).subquery()))"),
    Use(f"row.db.execute({_ITEMS}.with_only_columns(func.count(Item.id))).scalar_one()"),
    Use("row.db.scalar(select(func.count()).select_from(row.ledger.select().subquery()))"),
    Use("row.db.scalar(select(func.sum(Item.price)).where(Item.shop_id == row.id))"),
    Use("row.reviews.first().stars", "{{ row.reviews.first().stars }}"),
    Use("len(row.reviews.filter_by(stars=3).all())"),
    Use("len(row.items)", "{{ row.items|length }}"),
    Use("sum(item.price for item in row.items)", "{% for i in row.items %}{{ i.id }}{% endfor %}"),
    Use("len(row.notes)", "{{ row.notes|count }}"),
    Use("len(row.owner.name)", "{{ row.owner.name }}"),
    Use("row.owner_id", "{{ row.owner_id }}"),
    Use("row.name.count('a')", "{{ row.name.count('a') }}"),
]
_RENDER = 'def run(session):\n    templates.get_template("NAME.html").render(shops=ROWS)'
CONTEXTS = [
    Context("def run(session):\n    for row in ROWS:\n        USE"),
    Context("def run(session):\n    rows = ROWS\n    return {row.id: USE for row in rows}"),
    Context("def run(session):\n    max(ROWS, key=lambda row: USE)"),
    Context("def one(row):\n    return USE\ndef run(session):\n    list(map(one, ROWS))"),
    Context("def run(session):\n    [row.PROPERTY for row in ROWS]"),
    Context("def show(rows):\n    return [USE for row in rows]\ndef run(session):\n    show(ROWS)"),
    Context(
        "def rows(session):\n    yield from ROWS\n"
        "def run(session):\n    [USE for row in rows(session)]"
    ),
    Context("def run(session):\n    for row in ROWS:\n        USE\n        break"),
    Context(
        """
    class Shown(BaseModel):
        model_config = ConfigDict(from_attributes=True)
        PROPERTY: int

    def run(session):
        [Shown.model_validate(row) for row in ROWS]
"""
    ),
    Context(_RENDER, "{% for row in shops %}SHOW{% endfor %}"),
    Context(
        _RENDER,
        '{% from "NAME_part.html" import cell %}{% for s in shops %}{{ cell(s) }}{% endfor %}',
        "{% macro cell(row) %}SHOW{% endmacro %}",
    ),
]
