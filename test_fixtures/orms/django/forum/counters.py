from django.db.models import F
from django.db.models.signals import post_delete, post_save
from django.dispatch import receiver

from forum.models import Ranking, Reply, Topic, Vote


@receiver(post_save, sender=Reply)
def reply_saved(sender, instance, created, **kwargs):
    if created:
        Topic.objects.filter(id=instance.topic_id).update(reply_count=F("reply_count") + 1)


@receiver(post_delete, sender=Reply)
def reply_deleted(sender, instance, **kwargs):
    Topic.objects.filter(id=instance.topic_id).update(reply_count=F("reply_count") - 1)


@receiver(post_save, sender=Vote)
def vote_saved(sender, instance, **kwargs):
    topic = Topic.objects.filter(id=instance.topic_id)
    topic.update(vote_count=F("vote_count") + 1)  # expect: PGL304, PGL308


def retract(vote_id):
    Vote.objects.get(id=vote_id).delete()


def import_replies(topic, texts):
    Reply.objects.bulk_create([Reply(topic=topic, text=text) for text in texts])  # expect: PGL301


def import_replies_and_recount(topic, texts):
    Reply.objects.bulk_create([Reply(topic=topic, text=text) for text in texts])
    Topic.objects.filter(id=topic.id).update(reply_count=Reply.objects.filter(topic=topic).count())


def edited(topic_id):
    topic = Topic.objects.get(id=topic_id)
    topic.edit_count += 1  # expect: PGL302
    topic.save()  # expect: PGL307


def viewed(topic_id):
    Topic.objects.filter(id=topic_id).update(view_count=F("view_count") + 1)


def replies(topic_id):
    return Topic.objects.get(id=topic_id).replies.count()  # expect: PGL305


def replies_stored(topic_id):
    return Topic.objects.get(id=topic_id).reply_count


def cool_down():
    Ranking.objects.update(heat=F("heat") * 0.9)
