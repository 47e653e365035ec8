from tortoise.expressions import F
from tortoise.signals import post_delete, post_save

from forum.models import Reply, Topic, Vote


@post_save(Reply)
async def reply_saved(sender, reply, created, using_db, update_fields):
    if created:
        await Topic.filter(id=reply.topic_id).update(reply_count=F("reply_count") + 1)


@post_delete(Reply)
async def reply_deleted(sender, reply, using_db):
    await Topic.filter(id=reply.topic_id).update(reply_count=F("reply_count") - 1)


@post_save(Vote)
async def vote_saved(sender, vote, created, using_db, update_fields):
    topic = Topic.filter(id=vote.topic_id)
    await topic.update(vote_count=F("vote_count") + 1)  # expect: PGL304, PGL308


async def retract(vote_id):
    vote = await Vote.get(id=vote_id)
    await vote.delete()


async def remove_reply(reply_id):
    await Reply.filter(id=reply_id).delete()  # expect: PGL301


async def remove_reply_as_object(reply_id):
    reply = await Reply.get(id=reply_id)
    await reply.delete()


async def edited(topic_id):
    topic = await Topic.get(id=topic_id)
    topic.edit_count += 1  # expect: PGL302
    await topic.save()  # expect: PGL307


async def viewed(topic_id):
    await Topic.filter(id=topic_id).update(view_count=F("view_count") + 1)


async def replies(topic_id):
    topic = await Topic.get(id=topic_id)
    return await topic.replies.all().count()  # expect: PGL305


async def replies_stored(topic_id):
    topic = await Topic.get(id=topic_id)
    return topic.reply_count
