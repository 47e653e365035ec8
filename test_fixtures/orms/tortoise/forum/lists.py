from fastapi import APIRouter
from tortoise.functions import Count

from forum.models import Topic

app = APIRouter()


@app.get("/grouped")
async def grouped(start: int):
    topics = Topic.annotate(voted=Count("votes")).order_by("id")  # expect: PGL112
    return await topics.offset(start).limit(20)  # expect: PGL201


@app.get("/miscounted")
async def miscounted(start: int):
    rows = await Topic.filter(state="open").order_by("id").offset(start).limit(20)  # expect: PGL201
    return {"rows": rows, "total": await Topic.all().count()}  # expect: PGL113, PGL104


@app.get("/joined")
async def joined(start: int):
    topics = Topic.filter(replies__text__contains="?").order_by("id")
    return await topics.offset(start).limit(20)  # expect: PGL201, PGL207


@app.get("/everything")
async def everything():
    return {"rows": await Topic.all()}  # expect: PGL208
