"""Programs that an unsafe fix could break, each with a twin that the fix must still serve.

They are in the text file beside this one, each under `## ORM RULE name`. `«a¦b»` reads `a` in the
program and `b` in its twin. A call in `eval` stands for a caller that pagelint can't see.
What follows a line `-- models` is added to the models.
"""

import re
from pathlib import Path

import adapter_projects
from count_projects import DJANGO_MODELS, SQLALCHEMY_MODELS, project

DJANGO_COUNTER = """

class Post(models.Model):
    topic = models.ForeignKey(Topic, models.CASCADE, related_name="posts")


from django.db.models.signals import post_delete, post_save
from django.dispatch import receiver


@receiver(post_save, sender=Post)
def added(instance, created, **kwargs):
    if created:
        Topic.objects.filter(pk=instance.topic_id).update(post_count=models.F("post_count") + 1)


@receiver(post_delete, sender=Post)
def removed(instance, **kwargs):
    Topic.objects.filter(pk=instance.topic_id).update(post_count=models.F("post_count") - 1)
"""
_MODELS = {
    "django": DJANGO_MODELS.replace(
        "    closed =", "    post_count = models.IntegerField(default=0)\n    closed ="
    )
    + DJANGO_COUNTER,
    "sqlalchemy": SQLALCHEMY_MODELS.replace(
        'lazy="dynamic",', 'lazy="dynamic", order_by="Topic.views",'
    )
    .replace("    @property\n    def size(self):\n        return self.topics.count()\n", "")
    .replace(
        'back_populates="topics")\n',
        'back_populates="topics")\n\n    @property\n    def label(self):\n'
        '        return f"{self.views} views"\n',
    ),
}
_IMPORTS = {
    "django": "from django.core.paginator import Paginator\n"
    "from django.db.models import Count, F, Q, Sum\n\nfrom app.models import Post\n",
    "sqlalchemy": "from sqlalchemy import and_, inspect, or_\n",
}
_CHOICE = re.compile(r"«(.*?)¦(.*?)»", re.DOTALL)


def files_of(orm, code, is_twin=False):
    code, _, models = _CHOICE.sub(r"\2" if is_twin else r"\1", code).partition("-- models\n")
    if orm in _MODELS:
        files = project(orm, code) | {"app/models.py": _MODELS[orm]}
        files["app/code.py"] = _IMPORTS[orm] + files["app/code.py"]
    else:
        files = adapter_projects.project(orm, code)
    if "@api." in code:
        files["app/code.py"] = f"import fastapi\napi = fastapi.FastAPI()\n{files['app/code.py']}"
    if models:
        files["app/models.py"] += f"\n\n{models}"
        names = ", ".join(re.findall(r"(?m)^class (\w+)", models))
        files["app/code.py"] = f"from app.models import {names}\n{files['app/code.py']}"
    return files | {"pyproject.toml": '[tool.pagelint]\nlevel = "advice"\n'}


def programs():
    text = Path(__file__).with_suffix(".txt").read_text(encoding="utf-8")
    for block in text.split("## ")[1:]:
        title, _, code = block.partition("\n")
        yield title, code
