from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("forum", "0001_initial")]
    operations = [
        migrations.AddField("topic", "reply_count", models.IntegerField(default=0)),  # expect: PGL306
    ]
