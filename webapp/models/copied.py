"""Columns that repeat a value of the row's group, because an index cannot reach across two tables.

Each is named after the group's own, which never changes, and fills itself in, even under `bulk_create`.
"""

from typing import Any

from django.db import models


class _Copied:
    attname: str

    def pre_save(self, model_instance: Any, add: bool) -> Any:
        if add:
            setattr(model_instance, self.attname, getattr(model_instance.group, self.attname.removeprefix("group_")))
        return getattr(model_instance, self.attname)


class CopiedInteger(_Copied, models.BigIntegerField):
    pass


class CopiedText(_Copied, models.TextField):
    pass


class CopiedBoolean(_Copied, models.BooleanField):
    pass
