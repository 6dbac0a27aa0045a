"""Changes that methods make to an example's prompt."""

from rewards.additions import with_paragraph
from rewards.types import Example, Message


def with_system(example: Example, text: str) -> Example:
    """It follows any system message that the prompt has, since chat templates take only one."""
    prompt = example.prompt
    if not text:
        return example
    if prompt and prompt[0].role == "system":
        first, prompt = prompt[0].model_copy(update={"content": f"{prompt[0].content}\n\n{text}"}), prompt[1:]
    else:
        first = Message(role="system", content=text)
    return example.model_copy(update={"prompt": (first, *prompt)})


def with_closing(example: Example, text: str) -> Example:
    return example.model_copy(update={"prompt": with_paragraph(example.prompt, text)})
