"""The one config: each part's settings, from defaults, then a YAML file, then `--set` options."""

import re
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any, Self

import yaml
from pydantic import Field, model_validator

from jostle.collector.settings import REAL_DEFAULTS, CollectorSettings
from jostle.core.errors import InputError
from jostle.core.files import read_text, validate
from jostle.core.settings import Settings
from jostle.finetune.settings import FinetuneSettings, PretrainSettings
from jostle.labeling.settings import LabelingSettings
from jostle.workflow.settings import RunSettings


class Config(Settings):
    run: RunSettings = RunSettings()
    collector: CollectorSettings = Field(default_factory=CollectorSettings)
    labeling: LabelingSettings = LabelingSettings()
    finetune: FinetuneSettings = FinetuneSettings()
    pretrain: PretrainSettings = PretrainSettings()

    @model_validator(mode="after")
    def _one_real_cell(self) -> Self:
        if self.collector.arm and self.run.cells > 1:
            raise ValueError("run.cells: a run drives one real cell")
        return self

    @property
    def may_restart_arm(self) -> bool:
        return self.collector.arm is None or self.run.restart_real_arm

    def as_yaml(self) -> str:
        tree = self.model_dump(mode="json", exclude={"run": {"webhook"}})
        return yaml.safe_dump(tree, sort_keys=False)


class _Loader(yaml.SafeLoader):
    """A loader that refuses a repeated key, which PyYAML lets replace the first one silently."""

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
    """Load the settings. Each of `overrides` is `dotted.key=value`, with the value in YAML."""
    known, changes = Config().model_dump(), {}
    if file is not None:
        changes = _merged({}, _parsed(read_text(file), str(file)), known, str(file))
    for override in overrides:
        if not (parts := re.fullmatch(r"\s*([\w.]+)\s*=(.*)", override)):
            key = re.split(r"[^\w.]", override.strip())[0]  # The rest may be a secret.
            raise InputError(f"--set {key}: write it as key=value")
        change = _parsed(parts[2], f"--set {parts[1]}")
        for key in reversed(parts[1].split(".")):
            change = {key: change}
        changes = _merged(changes, change, known, "--set")
    defaults = Config().model_dump()
    if any(changes.get("collector", {}).get(part) for part in ("arm", "camera")):
        for part in REAL_DEFAULTS:  # The simulator's must not stand in for what a lab has to give.
            del defaults["collector"][part]
    tree = _merged(defaults, changes, known, "settings")
    return validate(tree, Config, "settings" if overrides or file is None else str(file))


def _parsed(text: str, source: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise InputError(f"{source}: {line}{error.problem}") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{source}: not valid YAML, or nested too deeply") from error


def _merged(base: Any, change: Any, known: Any, source: str, path: str = "") -> Any:
    """Merge `change` into `base`. Keys where `known` has none, as a driver's, are checked later."""
    base = base if isinstance(base, dict) else {}
    if not isinstance(known, dict):
        return base | change if isinstance(change, dict) else change
    if change is None:
        return base
    if not isinstance(change, dict):
        raise InputError(f"{source}: {path or 'the file'} must hold keys: {', '.join(known)}")
    result = dict(base)
    for key, value in change.items():
        where = f"{path}.{key}" if path else str(key)
        if key not in known:
            raise InputError(
                f"{source}: unknown key {where}; the keys there are {', '.join(known)}"
            )
        result[key] = _merged(base.get(key), value, known[key], source, where)
    return result
