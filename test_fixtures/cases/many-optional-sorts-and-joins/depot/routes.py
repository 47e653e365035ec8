from fastapi import APIRouter, Depends
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from .models import Courier, Parcel

router = APIRouter()


def open_session():
    with Session() as session:
        yield session


@router.post("/parcels")
def book(courier_id: int, session=Depends(open_session)):
    session.add(Parcel(courier_id=courier_id))


class Shelf:
    def listing(self, session, wishes, skip=0, size=40):
        rows = select(Parcel, Courier).join(Courier, Parcel.courier_id == Courier.id)
        counted = select(func.count(Parcel.id))
        if wishes:
            if zone := wishes.get("zone"):
                rows = rows.where(Parcel.zone == zone)
                counted = counted.where(Parcel.zone == zone)
            by, rising = wishes.get("by"), wishes.get("rising")
            if by == "courier":
                if rising:
                    rows = rows.order_by(Courier.name.asc())
                else:
                    rows = rows.order_by(Courier.name.desc())
            elif by == "grams":
                if rising:
                    rows = rows.order_by(Parcel.grams.asc())  # may: PGL401
                else:
                    rows = rows.order_by(Parcel.grams.desc())  # may: PGL401
            elif by == "zone":
                if rising:
                    rows = rows.order_by(Parcel.zone.asc())  # may: PGL401
                else:
                    rows = rows.order_by(Parcel.zone.desc())  # may: PGL401
            elif by == "colour":
                if rising:
                    rows = rows.order_by(Parcel.extras["colour"].as_string().asc())
                else:
                    rows = rows.order_by(Parcel.extras["colour"].as_string().desc())
        else:
            rows = rows.order_by(Parcel.id.desc())
        total = session.execute(counted).scalar()  # expect: PGL104
        if skip:
            rows = rows.offset(skip)  # expect: PGL201, PGL203 may: PGL401
        if size:
            rows = rows.limit(size)
        return total, session.execute(rows).all()


shelf = Shelf()


@router.get("/parcels")
def parcels(page: int = 1, by: str = "", rising: bool = False, zone: str = "", session=Depends(open_session)):
    wishes = {}
    if by:
        wishes["by"] = by
    if rising:
        wishes["rising"] = rising
    if zone:
        wishes["zone"] = zone
    return shelf.listing(session, wishes, skip=(page - 1) * 40)
