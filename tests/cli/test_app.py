import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from jostle.cli.app import app


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["status", "nowhere"], "no store here"),
        (["label", "nowhere"], "no store here"),
        (["finetune", "STORE"], "collect or import 2 more"),
        (["finetune", "STORE", "--minutes", "0"], "finetune.minutes"),
        (["run", "STORE", "--set", "collector.shoves=3"], "unknown key collector.shoves"),
        (["run", "STORE", "--episodes", "many"], "--episodes"),
        (["collect", "STORE", "--config", "absent.yaml"], "absent.yaml"),
        (["export", "STORE", "out", "--format", "tiff"], "frames"),
        (["pretrain", "resnet", "out"], "ucn, shapes, xmem or labeler"),
        (["pretrain", "ucn", "out", "--set", "pretrain.start=coco"], "only for maskrcnn"),
        (["pretrain", "ucn", "out", "--set", "pretrain.start=imagenet"], "has no ImageNet trunk"),
        (["use", "STORE", "model-0009"], "give starter, msmformer, maskrcnn"),
        (["use", "STORE", "ucn"], "jostle pretrain ucn"),
        (["rollback", "STORE"], "nothing to roll back"),
        (["dance"], "dance"),
    ],
)
def test_a_mistake_ends_with_one_line(jostle, store, monkeypatch, tmp_path, arguments, cause):
    monkeypatch.chdir(tmp_path)
    code, _, error = jostle(*(store.path if word == "STORE" else word for word in arguments))
    assert code != 0
    assert error.count("\n") == 1 and cause in error


def test_the_version_is_the_projects(jostle):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert jostle("--version") == (0, f"jostle {project['version']}\n", "")


def test_every_command_takes_h(jostle):
    commands = [(), ("cluster",), ("cluster", "start"), ("cluster", "stop")]
    for words in (*commands, *((each.name,) for each in app.registered_commands)):
        code, output, _ = jostle(*words, "-h")
        assert code == 0 and output.startswith(" ".join(["Usage: jostle", *words]))


@pytest.mark.parametrize("arguments", ["--help", "--version", "run -h"])
def test_help_and_the_version_import_nothing_heavy(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "jostle", *arguments.split()]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "ray", "pybullet", "numpy", "zarr"}
