"""Which language a text is in. The same text always gets the same answer."""

from functools import cache
from pathlib import Path
from typing import Any

import regex


@cache
def _detectors() -> Any:
    from langdetect.detector_factory import PROFILES_DIRECTORY, DetectorFactory

    factory = DetectorFactory()
    # The library loads them in the file system's order, and samples at random.
    factory.load_json_profile([path.read_text("utf-8") for path in sorted(Path(PROFILES_DIRECTORY).iterdir())])
    factory.set_seed(0)
    return factory


def is_in(text: str, language: str) -> bool:
    """Text with no letters is in no language. IFEval passes it, which a policy would learn to exploit."""
    known, wanted = _detectors().get_lang_list(), language.strip().lower().replace("_", "-")
    if not (accepted := [code for code in known if code == wanted] or _of_family(known, wanted)):
        raise ValueError(f"the language “{language}” cannot be detected. Use one of {', '.join(known)}")
    return _detected(text) in accepted


def language_of(text: str) -> str | None:
    """Its code, without any variant."""
    code = _detected(text)
    return code and code.partition("-")[0]


def _detected(text: str) -> str | None:
    from langdetect import LangDetectException

    detector = _detectors().create()
    detector.append(text)
    try:
        code: str = detector.detect() if regex.search(r"\p{L}", text) else "unknown"
    except LangDetectException:
        return None
    return None if code == "unknown" else code


def _of_family(known: list[str], wanted: str) -> list[str]:
    """Chinese is known as zh-cn and zh-tw, and Brazilian Portuguese as pt."""
    return [code for code in known if code.partition("-")[0] == wanted.partition("-")[0]]
