from sqlalchemy import event, insert, update

from forum.models import Ranking, Reply, Topic, Vote


@event.listens_for(Reply, "after_insert")
def reply_added(mapper, connection, reply):
    topic = update(Topic).where(Topic.id == reply.topic_id)
    connection.execute(topic.values(reply_count=Topic.reply_count + 1))


@event.listens_for(Reply, "after_delete")
def reply_deleted(mapper, connection, reply):
    topic = update(Topic).where(Topic.id == reply.topic_id)
    connection.execute(topic.values(reply_count=Topic.reply_count - 1))


@event.listens_for(Vote, "after_insert")
@event.listens_for(Vote, "after_update")
def vote_saved(mapper, connection, vote):
    topic = update(Topic).where(Topic.id == vote.topic_id)
    connection.execute(topic.values(vote_count=Topic.vote_count + 1))  # expect: PGL304, PGL308


def retract(session, vote_id):
    session.delete(session.get(Vote, vote_id))


def import_replies(session, rows):
    session.execute(insert(Reply), rows)  # expect: PGL301


def import_replies_as_objects(session, rows):
    session.add_all([Reply(**row) for row in rows])


def edited(session, topic_id):
    topic = session.get(Topic, topic_id)
    topic.edit_count += 1  # expect: PGL302
    session.commit()


def viewed(session, topic_id):
    session.query(Topic).filter_by(id=topic_id).update({Topic.view_count: Topic.view_count + 1})


def replies(session, topic_id):
    topic = session.get(Topic, topic_id)
    return session.query(Reply).filter_by(topic_id=topic.id).count()  # expect: PGL305


def replies_stored(session, topic_id):
    return session.get(Topic, topic_id).reply_count


def cool_down(session):
    session.execute(update(Ranking).values(heat=Ranking.heat * 0.9))
