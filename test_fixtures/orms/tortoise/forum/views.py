from datetime import datetime

from fastapi import APIRouter, Query
from tortoise.expressions import Q

from forum.models import Topic

app = APIRouter()


def titles(topics):
    return [topic.title for topic in topics]


@app.get("/by-page")
async def by_page(start: int):
    page = Topic.all().order_by("id").offset(start).limit(20)  # expect: PGL201
    return {"total": await page.count(), "titles": titles(await page)}  # expect: PGL103


@app.get("/")
async def front_page():
    return {"total": await Topic.all().count()}  # expect: PGL104


@app.get("/clamped")
async def front_page_clamped():
    # Tortoise counts every row, and applies the limit to the number afterwards.
    return {"total": await Topic.all().limit(10001).count()}  # expect: PGL104


@app.get("/capped")
async def front_page_capped():
    return {"total": len(await Topic.all().limit(10001).values_list("id"))}


async def export(total):
    for start in range(0, total, 500):
        yield titles(await Topic.all().order_by("id").offset(start).limit(500))  # expect: PGL202


async def export_by_key():
    last = 0
    while batch := await Topic.filter(id__gt=last).order_by("id").limit(500):
        yield titles(batch)
        last = batch[-1].id


@app.get("/by-age")
async def by_age(start: int):
    return titles(await Topic.all().order_by("created")[start : start + 20])  # expect: PGL201, PGL203


@app.get("/in-memory")
async def in_memory(start: int):
    return titles((await Topic.all().order_by("id"))[start : start + 20])  # expect: PGL204


@app.get("/latest")
async def latest(size: int = 20):  # expect: PGL205
    return titles(await Topic.all().order_by("-id").limit(size))


@app.get("/latest-capped")
async def latest_capped(size: int = Query(20, le=100)):
    return titles(await Topic.all().order_by("-id").limit(size))


async def after(created: datetime, last: int):
    later = Q(created__gt=created) | Q(created=created, id__gt=last)  # expect: PGL206
    return titles(await Topic.filter(later).order_by("created", "id").limit(20))


async def after_by_index(created: datetime, last: int):
    later = Topic.filter(Q(created__gt=created) | Q(id__gt=last), created__gte=created)
    return titles(await later.order_by("created", "id").limit(20))


@app.get("/alphabetical")
async def alphabetical(start: int):
    return titles(await Topic.all().order_by("title", "id").offset(start).limit(20))  # expect: PGL201, PGL401


async def most_voted():
    return titles(await Topic.all().order_by("-vote_count").limit(10))


async def most_discussed():
    return titles(await Topic.all().order_by("-reply_count").limit(10))
