from flask import Blueprint, g, request
from sqlalchemy import and_, or_, tuple_

from forum.models import Topic

app = Blueprint("topics", __name__)


def titles(topics):
    return [topic.title for topic in topics]


@app.get("/by-page")
def by_page():
    start = int(request.args["start"])
    page = g.session.query(Topic).order_by(Topic.id).offset(start).limit(20)  # expect: PGL201
    return {"total": page.count(), "titles": titles(page)}  # expect: PGL103, PGL102


@app.get("/")
def front_page():
    return {"total": g.session.query(Topic).count()}  # expect: PGL104


@app.get("/capped")
def front_page_capped():
    return {"total": g.session.query(Topic).limit(10001).count()}


def export(session, total):
    for start in range(0, total, 500):
        yield titles(session.query(Topic).order_by(Topic.id).offset(start).limit(500))  # expect: PGL202


def export_by_key(session):
    last = 0
    while batch := session.query(Topic).filter(Topic.id > last).order_by(Topic.id).limit(500).all():
        yield titles(batch)
        last = batch[-1].id


@app.get("/by-age")
def by_age():
    start = int(request.args["start"])
    return titles(g.session.query(Topic).order_by(Topic.created)[start : start + 20])  # expect: PGL201, PGL203


@app.get("/in-memory")
def in_memory():
    start = int(request.args["start"])
    return titles(g.session.query(Topic).order_by(Topic.id).all()[start : start + 20])  # expect: PGL204


@app.get("/latest")
def latest():
    size = int(request.args["size"])  # expect: PGL205
    return titles(g.session.query(Topic).order_by(Topic.id.desc()).limit(size))


@app.get("/latest-capped")
def latest_capped():
    size = min(int(request.args["size"]), 100)
    return titles(g.session.query(Topic).order_by(Topic.id.desc()).limit(size))


def after(session, created, last):
    later = or_(Topic.created > created, and_(Topic.created == created, Topic.id > last))  # expect: PGL206
    return titles(session.query(Topic).filter(later).order_by(Topic.created, Topic.id).limit(20))


def after_by_index(session, created, last):
    later = tuple_(Topic.created, Topic.id) > (created, last)
    return titles(session.query(Topic).filter(later).order_by(Topic.created, Topic.id).limit(20))


@app.get("/alphabetical")
def alphabetical():
    start = int(request.args["start"])
    return titles(g.session.query(Topic).order_by(Topic.title, Topic.id).offset(start).limit(20))  # expect: PGL201, PGL401


def by_slug(session, slug):
    return titles(session.query(Topic).filter_by(slug=slug))  # expect: PGL402


def by_slug_in_state(session, state, slug):
    return titles(session.query(Topic).filter_by(state=state, slug=slug))


def most_voted(session):
    return titles(session.query(Topic).order_by(Topic.vote_count.desc()).limit(10))


def most_discussed(session):
    return titles(session.query(Topic).order_by(Topic.reply_count.desc()).limit(10))
