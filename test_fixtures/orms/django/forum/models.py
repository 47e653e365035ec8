from django.db import models


class Forum(models.Model):
    name = models.CharField(max_length=80, unique=True)


class Topic(models.Model):
    forum = models.ForeignKey(Forum, models.CASCADE, related_name="topics")
    title = models.CharField(max_length=200)
    slug = models.CharField(max_length=200)
    state = models.CharField(max_length=10)
    created = models.DateTimeField()
    reply_count = models.IntegerField(default=0)
    vote_count = models.IntegerField(default=0)  # expect: PGL403
    view_count = models.IntegerField(null=True)  # expect: PGL303
    edit_count = models.IntegerField(default=0)

    class Meta:
        indexes = [
            models.Index(fields=["created", "id"], name="by_age"),
            models.Index(fields=["state"], include=["slug"], name="by_state"),
            models.Index(fields=["reply_count", "id"], name="by_replies"),
        ]

    def save(self, *args, **kwargs):
        self.slug = self.title.lower()
        super().save(*args, **kwargs)


class Reply(models.Model):
    topic = models.ForeignKey(Topic, models.CASCADE, related_name="replies")
    text = models.TextField()


class Vote(models.Model):
    topic = models.ForeignKey(Topic, models.CASCADE, related_name="votes")


class Notice(models.Model):
    forum = models.ForeignKey(Forum, models.CASCADE, related_name="notices")


class Ranking(models.Model):
    board = models.CharField(max_length=20)
    heat = models.FloatField()

    class Meta:
        indexes = [
            models.Index(fields=["board"], include=["heat"], name="by_board"),  # expect: PGL404
        ]
