from django.db import models
from django.db.models import F
from django.db.models.signals import post_delete, post_save
from django.dispatch import receiver


class Category(models.Model):
    name = models.CharField(max_length=80, unique=True)


class Product(models.Model):
    category = models.ForeignKey(Category, models.PROTECT, related_name="products")
    name = models.CharField(max_length=200)
    review_count = models.PositiveIntegerField(default=0)

    @property
    def times_ordered(self):
        return self.order_lines.count()


class Review(models.Model):
    product = models.ForeignKey(Product, models.CASCADE, related_name="reviews")
    text = models.TextField()


class Order(models.Model):
    placed_at = models.DateTimeField(db_index=True)
    shipped = models.BooleanField(default=False)


class OrderLine(models.Model):
    order = models.ForeignKey(Order, models.CASCADE, related_name="lines")
    product = models.ForeignKey(Product, models.PROTECT, related_name="order_lines")


@receiver(post_save, sender=Review)
def count_review(sender, instance, created, **kwargs):
    if created:
        Product.objects.filter(pk=instance.product_id).update(review_count=F("review_count") + 1)


@receiver(post_delete, sender=Review)
def uncount_review(sender, instance, **kwargs):
    Product.objects.filter(pk=instance.product_id).update(review_count=F("review_count") - 1)
