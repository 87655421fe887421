"""The one config: each part's settings, from defaults, then a YAML file, then `--set` options."""

import re
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

import yaml

from jostle.collector.settings import CollectorSettings
from jostle.core.errors import InputError
from jostle.core.files import read_text, validate
from jostle.core.settings import Settings
from jostle.finetune.settings import FinetuneSettings, PretrainSettings
from jostle.labeling.settings import LabelingSettings
from jostle.workflow.settings import RunSettings


class Config(Settings):
    run: RunSettings = RunSettings()
    collector: CollectorSettings = CollectorSettings()
    labeling: LabelingSettings = LabelingSettings()
    finetune: FinetuneSettings = FinetuneSettings()
    pretrain: PretrainSettings = PretrainSettings()

    def as_yaml(self) -> str:
        tree = self.model_dump(mode="json", exclude={"run": {"webhook"}})
        return yaml.safe_dump(tree, sort_keys=False)


class _Loader(yaml.SafeLoader):
    """PyYAML lets a repeated key replace the first one silently."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"the key {key.value!r} is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


# These reach pydantic as text, so 010 is ten, and `yes` is not the number 1.
for _tag in ("int", "bool"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


def load_config(file: Path | None = None, overrides: Sequence[str] = ()) -> Config:
    """`overrides` are `dotted.key=value`, with the value in YAML."""
    tree = Config().model_dump()
    if file is not None:
        tree = _merged(tree, _parsed(read_text(file), str(file)), str(file))
    for override in overrides:
        if not (parts := re.fullmatch(r"\s*([\w.]+)\s*=(.*)", override)):
            key = re.split(r"[^\w.]", override.strip())[0]  # The rest may be a secret.
            raise InputError(f"--set {key}: write it as key=value")
        change = _parsed(parts[2], f"--set {parts[1]}")
        for key in reversed(parts[1].split(".")):
            change = {key: change}
        tree = _merged(tree, change, "--set")
    return validate(tree, Config, "settings" if overrides or file is None else str(file))


def _parsed(text: str, source: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise InputError(f"{source}: {line}{error.problem}") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{source}: not valid YAML, or nested too deeply") from error


def _merged(base: Any, change: Any, source: str, path: str = "") -> Any:
    if not isinstance(base, dict):
        return change
    if change is None:
        return base
    if not isinstance(change, dict):
        raise InputError(f"{source}: {path or 'the file'} must hold keys: {', '.join(base)}")
    result = dict(base)
    for key, value in change.items():
        where = f"{path}.{key}" if path else str(key)
        if key not in base:
            raise InputError(f"{source}: unknown key {where}; the keys there are {', '.join(base)}")
        result[key] = _merged(base[key], value, source, where)
    return result
