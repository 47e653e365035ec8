from marks import assert_marks


def test_a_test_may_read_a_property_that_writes():
    assert_marks(
        """
        from django.db import models

        class Site(models.Model):
            hits = models.IntegerField(default=0)

            @property
            def draft(self):
                return Page.objects.create(site=self)

        class Page(models.Model):
            site = models.ForeignKey(Site, models.CASCADE)
            shown = models.BooleanField()

        SITE = Site.objects.get()

        def publish():
            if SITE.draft.shown:
                Page.objects.create(site=SITE)
            return Page.objects.order_by("shown").count()  # expect: PGL111
        """,
        "PGL111",
    )
