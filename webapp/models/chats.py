from webapp.models.versions import Authored


class Chat(Authored):
    def __str__(self) -> str:
        return f"Chat {self.pk}"
