from flask import Blueprint, request
from peewee import fn

from forum.models import Reply, Topic, Vote

app = Blueprint("lists", __name__)


@app.get("/grouped")
def grouped():
    start = int(request.args["start"])
    topics = Topic.select(Topic, fn.COUNT(Vote.id).alias("voted")).join(Vote)  # expect: PGL112
    return list(topics.group_by(Topic).order_by(Topic.id).offset(start).limit(20))  # expect: PGL201


@app.get("/miscounted")
def miscounted():
    start = int(request.args["start"])
    rows = Topic.select().where(Topic.state == "open").order_by(Topic.id)
    rows = list(rows.offset(start).limit(20))  # expect: PGL201
    return {"rows": rows, "total": Topic.select().count()}  # expect: PGL113, PGL104


@app.get("/joined")
def joined():
    start = int(request.args["start"])
    topics = Topic.select().join(Reply).where(Reply.text.contains("?"))
    return list(topics.order_by(Topic.id).offset(start).limit(20))  # expect: PGL201, PGL207


@app.get("/everything")
def everything():
    return {"rows": list(Topic.select())}  # expect: PGL208
