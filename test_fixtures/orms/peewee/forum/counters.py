from playhouse.signals import post_delete, post_save

from forum.models import Reply, Topic, Vote


@post_save(sender=Reply)
def reply_saved(sender, reply, created):
    if created:
        Topic.update(reply_count=Topic.reply_count + 1).where(Topic.id == reply.topic_id).execute()


@post_delete(sender=Reply)
def reply_deleted(sender, reply):
    Topic.update(reply_count=Topic.reply_count - 1).where(Topic.id == reply.topic_id).execute()


@post_save(sender=Vote)
def vote_saved(sender, vote, created):
    bump = Topic.update(vote_count=Topic.vote_count + 1)
    bump.where(Topic.id == vote.topic_id).execute()  # expect: PGL304, PGL308


def retract(vote_id):
    Vote.get_by_id(vote_id).delete_instance()


def remove_reply(reply_id):
    Reply.delete_by_id(reply_id)  # expect: PGL301


def remove_reply_as_object(reply_id):
    Reply.get_by_id(reply_id).delete_instance()


def edited(topic_id):
    topic = Topic.get_by_id(topic_id)
    topic.edit_count += 1  # expect: PGL302
    topic.save()  # expect: PGL307


def viewed(topic_id):
    Topic.update(view_count=Topic.view_count + 1).where(Topic.id == topic_id).execute()


def replies(topic_id):
    return Topic.get_by_id(topic_id).replies.count()  # expect: PGL305


def replies_stored(topic_id):
    return Topic.get_by_id(topic_id).reply_count
