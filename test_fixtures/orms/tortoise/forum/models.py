from tortoise import Model, fields


class Forum(Model):
    name = fields.CharField(80, unique=True)


class Topic(Model):
    forum = fields.ForeignKeyField("models.Forum", related_name="topics", db_index=True)
    title = fields.CharField(200)
    slug = fields.CharField(200)
    state = fields.CharField(10, db_index=True)
    created = fields.DatetimeField()
    reply_count = fields.IntField(default=0)
    vote_count = fields.IntField(default=0)  # expect: PGL403
    view_count = fields.IntField(null=True)  # expect: PGL303
    edit_count = fields.IntField(default=0)

    class Meta:
        indexes = (("created", "id"), ("reply_count", "id"))

    async def save(self, *args, **kwargs):
        self.slug = self.title.lower()
        await super().save(*args, **kwargs)


class Reply(Model):
    topic = fields.ForeignKeyField("models.Topic", related_name="replies")
    text = fields.TextField()


class Vote(Model):
    topic = fields.ForeignKeyField("models.Topic", related_name="votes")


class Notice(Model):
    forum = fields.ForeignKeyField("models.Forum", related_name="notices")
