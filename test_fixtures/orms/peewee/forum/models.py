from peewee import CharField, DatabaseProxy, DateTimeField, ForeignKeyField, IntegerField, TextField
from playhouse.signals import Model

db = DatabaseProxy()


class BaseModel(Model):
    class Meta:
        database = db


class Forum(BaseModel):
    name = CharField(unique=True)


class Topic(BaseModel):
    forum = ForeignKeyField(Forum, backref="topics")
    title = CharField()
    slug = CharField()
    state = CharField(index=True)
    created = DateTimeField()
    reply_count = IntegerField(default=0)
    vote_count = IntegerField(default=0)  # expect: PGL403
    view_count = IntegerField(null=True)  # expect: PGL303
    edit_count = IntegerField(default=0)

    class Meta:
        indexes = ((("created", "id"), False), (("reply_count", "id"), False))

    def save(self, *args, **kwargs):
        self.slug = self.title.lower()
        return super().save(*args, **kwargs)


class Reply(BaseModel):
    topic = ForeignKeyField(Topic, backref="replies")
    text = TextField()


class Vote(BaseModel):
    topic = ForeignKeyField(Topic, backref="votes")


class Notice(BaseModel):
    forum = ForeignKeyField(Forum, backref="notices")
