from flask import Blueprint, g, request
from sqlalchemy import func

from forum.models import Reply, Topic, Vote

app = Blueprint("lists", __name__)


@app.get("/grouped")
def grouped():
    start = int(request.args["start"])
    topics = g.session.query(Topic, func.count(Vote.id)).outerjoin(Vote)  # expect: PGL112
    return topics.group_by(Topic.id).order_by(Topic.id).offset(start).limit(20).all()  # expect: PGL201


@app.get("/miscounted")
def miscounted():
    start = int(request.args["start"])
    rows = g.session.query(Topic).filter_by(state="open").order_by(Topic.id)
    rows = rows.offset(start).limit(20).all()  # expect: PGL201
    return {"rows": rows, "total": g.session.query(Topic).count()}  # expect: PGL113, PGL104


@app.get("/joined")
def joined():
    start = int(request.args["start"])
    topics = g.session.query(Topic).join(Reply).filter(Reply.text.contains("?"))
    return topics.order_by(Topic.id).offset(start).limit(20).all()  # expect: PGL201, PGL207


@app.get("/everything")
def everything():
    return {"rows": g.session.query(Topic).all()}  # expect: PGL208
