from flask import Blueprint, request
from peewee import Tuple

from forum.models import Topic

app = Blueprint("topics", __name__)


def titles(topics):
    return [topic.title for topic in topics]


@app.get("/by-page")
def by_page():
    page = Topic.select().order_by(Topic.id).paginate(int(request.args["page"]))  # expect: PGL201
    return {"total": page.count(), "titles": titles(page)}  # expect: PGL103


@app.get("/")
def front_page():
    return {"total": Topic.select().count()}  # expect: PGL104


@app.get("/capped")
def front_page_capped():
    return {"total": Topic.select().limit(10001).count()}


def export(total):
    for start in range(0, total, 500):
        yield titles(Topic.select().order_by(Topic.id).offset(start).limit(500))  # expect: PGL202


def export_by_key():
    last = 0
    while batch := list(Topic.select().where(Topic.id > last).order_by(Topic.id).limit(500)):
        yield titles(batch)
        last = batch[-1].id


@app.get("/by-age")
def by_age():
    start = int(request.args["start"])
    return titles(Topic.select().order_by(Topic.created).offset(start).limit(20))  # expect: PGL201, PGL203


@app.get("/sliced")
def sliced():
    start = int(request.args["start"])
    return titles(Topic.select().order_by(Topic.id)[start : start + 20])  # expect: PGL204


@app.get("/latest")
def latest():
    size = int(request.args["size"])  # expect: PGL205
    return titles(Topic.select().order_by(Topic.id.desc()).limit(size))


@app.get("/latest-capped")
def latest_capped():
    size = min(int(request.args["size"]), 100)
    return titles(Topic.select().order_by(Topic.id.desc()).limit(size))


def after(created, last):
    later = (Topic.created, Topic.id) > (created, last)  # expect: PGL206
    return titles(Topic.select().where(later).order_by(Topic.created, Topic.id).limit(20))


def after_by_index(created, last):
    later = Tuple(Topic.created, Topic.id) > Tuple(created, last)
    return titles(Topic.select().where(later).order_by(Topic.created, Topic.id).limit(20))


@app.get("/alphabetical")
def alphabetical():
    start = int(request.args["start"])
    return titles(Topic.select().order_by(Topic.title, Topic.id).offset(start).limit(20))  # expect: PGL201, PGL401


def most_voted():
    return titles(Topic.select().order_by(Topic.vote_count.desc()).limit(10))


def most_discussed():
    return titles(Topic.select().order_by(Topic.reply_count.desc()).limit(10))
