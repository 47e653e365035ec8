from sqlalchemy import func, select
from sqlalchemy.orm import joinedload

from forum.models import Forum, Notice, Topic


def overview(session):
    for forum in session.query(Forum):
        yield forum.name, session.query(Topic).filter_by(forum_id=forum.id).count()  # expect: PGL101


def overview_in_one_query(session):
    topics = select(func.count(Topic.id)).where(Topic.forum_id == Forum.id).scalar_subquery()
    return session.execute(select(Forum.name, topics)).all()


def total(session):
    return session.query(Topic).order_by(Topic.created).count()  # expect: PGL102


def total_unordered(session):
    return session.query(Topic).order_by(Topic.created).order_by(None).count()


def open_total(session):
    return len(session.query(Topic).filter_by(state="open").all())  # expect: PGL105


def open_total_counted(session):
    return session.query(Topic).filter_by(state="open").count()


def has_spam(session):
    return session.query(Topic).filter_by(state="spam").count() > 0  # expect: PGL106


def has_spam_asked(session):
    return session.query(session.query(Topic).filter_by(state="spam").exists()).scalar()


def total_label(session):
    total = session.query(Topic).limit(1000).count()  # expect: PGL107
    return "1000+" if total > 1000 else str(total)


def total_label_with_sentinel(session):
    total = session.query(Topic).limit(1001).count()
    return "1000+" if total > 1000 else str(total)


def activity():
    topics, notices = func.count(Topic.id.distinct()), func.count(Notice.id)
    return select(Forum, topics, notices).join(Topic).join(Notice).group_by(Forum.id)  # expect: PGL108


def activity_distinct():
    topics, notices = func.count(Topic.id.distinct()), func.count(Notice.id.distinct())
    return select(Forum, topics, notices).join(Topic).join(Notice).group_by(Forum.id)


def announcements(session):
    for forum in session.query(Forum):
        yield session.query(Notice).filter_by(forum_id=forum.id).first()  # expect: PGL109


def announcements_at_once(session):
    return {notice.forum_id: notice for notice in session.query(Notice)}


def breadcrumbs(session):
    return [(t.forum.name, t.title) for t in session.scalars(select(Topic))]  # expect: PGL110


def breadcrumbs_joined(session):
    topics = select(Topic).options(joinedload(Topic.forum))
    return [(t.forum.name, t.title) for t in session.scalars(topics)]
