from shop.models import Order, Review


def import_reviews(product, texts):
    Review.objects.bulk_create(Review(product=product, text=t) for t in texts)  # expect: PGL301


def backlog():
    return Order.objects.filter(shipped=False).order_by("placed_at").count()  # expect: PGL111
