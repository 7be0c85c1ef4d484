"""Docstrings that list every parameter, though each parameter's text is written only once."""

import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar

Documented = TypeVar("Documented")

_HEADING = "Parameters\n----------\n"
_SECTION = re.compile(r"^(?=\w[\w ]*\n-{3,}$)", re.MULTILINE)
_ENTRY = re.compile(r"^(\S[^:\n]*?)(?: : (.*))?\n((?:(?: .*)?\n)*)", re.MULTILINE)
_DEFAULT = re.compile(r",\s*(default=.*|optional)$")


def _sections(documented: Any) -> list[str]:
    return _SECTION.split((inspect.getdoc(documented) or "") + "\n\n")


def parameter_entries(documented: Any, section: str = "Parameters") -> dict[str, tuple[str, str]]:
    """Read the type and the meaning of each parameter from a numpydoc docstring."""
    heading = f"{section}\n{'-' * len(section)}\n"
    listed = "".join(
        s.removeprefix(heading) for s in _sections(documented) if s.startswith(heading)
    )
    return {
        name.strip(): (_DEFAULT.sub("", kind), meaning.rstrip())
        for names, kind, meaning in _ENTRY.findall(listed)
        for name in names.split(",")
    }


def complete_docstring(documented: Any, *sources: Any) -> None:
    """List each parameter with its real default, and with a text of its own or from `sources`."""
    entries: dict[str, tuple[str, str]] = {}
    for source in (*reversed(sources), documented):
        entries |= parameter_entries(source)
    listed: dict[str, Any] = {}
    for name, parameter in inspect.signature(documented).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD and f"**{name}" not in entries and sources:
            passed_on = inspect.signature(sources[0]).parameters
            listed |= {key: each.default for key, each in passed_on.items() if key not in listed}
        else:
            stars = "**" if parameter.kind is parameter.VAR_KEYWORD else ""
            listed["*" + name if parameter.kind is parameter.VAR_POSITIONAL else stars + name] = (
                parameter.default
            )
    lines = [_entry(name, *entries[name], listed[name]) for name in listed if name in entries]
    if lines and documented.__doc__:
        summary, *rest = (s for s in _sections(documented) if not s.startswith(_HEADING))
        parameters = _HEADING + "\n".join(lines) + "\n\n"
        documented.__doc__ = "".join([summary, parameters, *rest]).rstrip() + "\n"


def _entry(name: str, kind: str, meaning: str, default: Any) -> str:
    if default is not inspect.Parameter.empty:
        kind += f", default={default!r}".replace("'", '"')
    return f"{name} : {kind}".rstrip(" :") + f"\n{meaning}".rstrip()


def borrows(*sources: Any) -> Callable[[Documented], Documented]:
    """Describe the parameters that a class or function leaves out as `sources` describe them.

    A function's ``**parameters``, unless it describes them, stand for those of the first source.
    """

    def complete(documented: Documented) -> Documented:
        complete_docstring(documented, *sources)
        return documented

    return complete
