"""The models that come with Django, as far as a project's queries and sorts depend on them."""

from __future__ import annotations

from pagelint.project.index import Index
from pagelint.project.schema import FOREIGN, Field, Model, Relation, Schema

USER = f"{FOREIGN}User"
USER_BASES = frozenset(("django.AbstractUser", "django.AbstractBaseUser"))


def _time(name: str) -> Field:
    return Field(name, name, "time", type_name="datetimefield")


def inherit(model: Model, bases: tuple[str, ...]) -> None:
    """Give a user model the fields of the classes of `django.contrib.auth` that it extends."""
    whole = "django.AbstractUser" in bases
    added = []
    if not USER_BASES.isdisjoint(bases):
        added += [Field("password", "password", "text"), _time("last_login")]
        added[-1].null = True
    if whole:
        added += [Field(name, name, "text") for name in ("first_name", "last_name", "email")]
        added += [Field(name, name, "boolean") for name in ("is_staff", "is_active")]
        added += [Field("username", "username", "text", unique=True, indexed=True)]
        added += [_time("date_joined")]
        added[-1].filled_by = "clock"
    if whole or "django.PermissionsMixin" in bases:
        added += [Field("is_superuser", "is_superuser", "boolean")]
        for name, target in (("groups", "Group"), ("user_permissions", "Permission")):
            model.relations.setdefault(name, Relation(name, FOREIGN + target, True, through=""))
    model.fields |= {field.name: field for field in added if field.name not in model.fields}


def declare_user(index: Index, schema: Schema) -> None:
    """Describe Django's own `User`, where the project's relations and imports lead to that one."""
    if USER not in schema.models or index.setting("AUTH_USER_MODEL") is not None:
        return
    imports = [node for module in index.modules() for node in module.imports]
    origins = {node.module for node in imports if node.member == "User"}
    if origins == {"django.contrib.auth.models"}:
        user = schema[USER]
        user.complete, user.table, user.app = True, "auth_user", "auth"
        user.fields["id"] = Field("id", "id", "integer", primary=True, unique=True, indexed=True)
        inherit(user, ("django.AbstractUser",))
