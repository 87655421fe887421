"""Rewrite the tables of docs/settings.md from the typed settings and their docstrings."""

import ast
import inspect
import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic_core import to_jsonable_python

from jostle.collector.settings import REAL_DEFAULTS, REAL_REQUIRED
from jostle.core.box import Box
from jostle.core.settings import Settings
from jostle.drivers.franka import Franka
from jostle.drivers.realsense import RealSense
from jostle.workflow.config import Config

PAGE = Path(__file__).parents[1] / "docs/settings.md"
MARKER = "<!-- scripts/settings_reference.py writes all that follows. -->\n"
DRIVERS = {"collector.arm": Franka, "collector.camera": RealSense}

_TYPES = {"string": "text", "boolean": "true or false", "password": "text"}
_LIMITS = {
    "minimum": "≥ {}",
    "exclusiveMinimum": "> {}",
    "maximum": "≤ {}",
    "exclusiveMaximum": "< {}",
    "maxItems": "up to {} items",
    "minLength": "not empty",
    "pattern": "`{}`",
}


def page() -> str:
    """Return the page's own introduction, followed by the tables as they should be."""
    introduction, _ = PAGE.read_text().split(MARKER)
    return introduction + MARKER + "\n".join(sections(Config, "")) + "\n"


def sections(model: type[Settings], path: str, default: object = None) -> Iterator[str]:
    """Yield the lines of a class's table, and then those of each group of settings in it.

    `default` is the instance that the enclosing class gives, whose values replace the fields' own.
    """
    schema, described = model.model_json_schema(), docstrings(model)
    rows, groups = [], []
    for name, field in model.model_fields.items():
        key = f"{path}.{name}".lstrip(".")
        value = getattr(default, name, field.default)
        if group := DRIVERS.get(key) or _group(field.annotation):
            groups.append((group, key, value, described.get(name)))
        elif path in DRIVERS and name == "type":
            continue  # The line over a driver's table gives it.
        elif name not in described:
            raise ValueError(f"{key} has no description: give {model.__name__}.{name} a docstring")
        else:
            kind, limits = _type_and_limits(schema["properties"][name], schema.get("$defs", {}))
            shown = "required" if field.is_required() else _yaml(value)
            rows.append((f"`{key}`", kind, shown + _real_default(key), limits, described[name]))
    if rows:
        yield "\n| key | type | default | limits | meaning |\n|---|---|---|---|---|"
        yield from (f"| {' | '.join(row)} |" for row in rows)
    for group, key, value, description in groups:
        yield f"\n{'###' if path else '##'} `{key}`"
        if description:
            yield f"\n{description}"
        if key in DRIVERS:
            yield f"\nThese are the keys of `type: {group.__name__.lower()}`."
        yield from sections(group, key, value)


def docstrings(model: type[Settings]) -> dict[str, str]:
    """Return the docstring under each field of a class, inherited fields included."""
    found = {}
    for base in reversed(model.__mro__):
        if issubclass(base, Settings):
            module = ast.parse(inspect.getsource(sys.modules[base.__module__]))
            body = next(n.body for n in module.body if getattr(n, "name", "") == base.__name__)
            for pair in pairwise(body):
                match pair:
                    case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        found[name] = " ".join(text.split())
    return found


def _group(annotation: Any) -> type[Settings] | None:
    """Return the class of a field that holds further settings. A box counts as one value."""
    for each in (annotation, *get_args(annotation)):
        if isinstance(each, type) and issubclass(each, Settings) and each is not Box:
            return each
    return None


def _type_and_limits(schema: dict[str, Any], definitions: dict[str, Any]) -> tuple[str, str]:
    """Put a field's JSON schema into words."""
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return ("box", "") if name == "Box" else _type_and_limits(definitions[name], definitions)
    if "anyOf" in schema:
        options = [each for each in schema["anyOf"] if each.get("type") != "null"]
        kinds, limits = zip(*(_type_and_limits(each, definitions) for each in options), strict=True)
        return " or ".join(kinds), "".join(limits)
    if "prefixItems" in schema:
        return f"[{', '.join('xyz'[: len(schema['prefixItems'])])}]", ""
    if choices := schema.get("enum") or ("const" in schema and [schema["const"]]):
        return ", ".join(f"`{choice}`" for choice in choices), ""
    kind = schema.get("format", schema["type"])
    if kind == "array":
        kind = f"list of {_type_and_limits(schema['items'], definitions)[0]}"
    limits = (text.format(schema[name]) for name, text in _LIMITS.items() if name in schema)
    return _TYPES.get(kind, kind), ", ".join(limits)


def _real_default(key: str) -> str:
    group, _, name = key.removeprefix("collector.").rpartition(".")
    if group == "robot" and name in REAL_REQUIRED:
        return "; real cell: required"
    if name in REAL_DEFAULTS.get(group, {}):
        return f"; real cell: {_yaml(REAL_DEFAULTS[group][name])}"
    return ""


def _yaml(value: object) -> str:
    if value is None:
        return "none"
    text = yaml.safe_dump(to_jsonable_python(value), default_flow_style=True, sort_keys=False)
    return f"`{text.removesuffix('...\n').strip()}`"


if __name__ == "__main__":
    PAGE.write_text(page())
