import re
from pathlib import Path


def manuals_environment():
    page = Path(__file__).parents[2] / "docs" / "environments.md"
    return re.search(r"(?s)```python\n(.*?)```", page.read_text())[1]
