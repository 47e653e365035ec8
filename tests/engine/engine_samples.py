"""Models that the engine's tests share."""

DJANGO = """
    from django.db import models


    class Author(models.Model):
        name = models.CharField(max_length=40)

        @property
        def book_total(self):
            return self.books.count()

        def ready_total(self):
            if hasattr(self, "n_books"):
                return self.n_books
            return self.books.count()

        def safe_total(self):
            try:
                return self.n_books
            except AttributeError:
                return self.books.count()


    class Book(models.Model):
        author = models.ForeignKey(Author, models.CASCADE, related_name="books")
        title = models.CharField(max_length=40)
        status = models.CharField(max_length=10)


    class Review(models.Model):
        book = models.ForeignKey(Book, models.CASCADE, related_name="reviews")
"""
SQLALCHEMY = """
    from sqlalchemy import ForeignKey
    from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship


    class Base(DeclarativeBase):
        pass


    class Author(Base):
        __tablename__ = "author"
        id: Mapped[int] = mapped_column(primary_key=True)
        name: Mapped[str]
        books: Mapped[list["Book"]] = relationship(back_populates="author")
        prizes = relationship("Prize", lazy="dynamic")

        @property
        def prize_total(self):
            return self.prizes.count()


    class Book(Base):
        __tablename__ = "book"
        id: Mapped[int] = mapped_column(primary_key=True)
        author_id: Mapped[int] = mapped_column(ForeignKey("author.id"))
        author: Mapped[Author] = relationship(back_populates="books")


    class Prize(Base):
        __tablename__ = "prize"
        id: Mapped[int] = mapped_column(primary_key=True)
        author_id: Mapped[int] = mapped_column(ForeignKey("author.id"))
"""
COUNTS = "PGL101,PGL102,PGL105,PGL106,PGL108"


def django(code, **others):
    head = "\n    from app.models import Author, Book, Review"
    files = {"app/__init__.py": "", "app/models.py": DJANGO, "app/code.py": head + code}
    return files | {f"app/templates/{name}.html": text for name, text in others.items()}


def sqlalchemy(code):
    head = (
        "\n    from sqlalchemy import func, select\n    from app.models import Author, Book, Prize"
    )
    return {"app/__init__.py": "", "app/models.py": SQLALCHEMY, "app/code.py": head + code}
