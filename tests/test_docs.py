"""The docs name only what exists, and the settings reference is current."""

import re
import tomllib
from pathlib import Path

import pytest

from jostle.core.settings import Settings
from scripts import settings_reference

ROOT = Path(__file__).parents[1]
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", [*MANUAL, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            slugs = {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}
            assert anchor in slugs, f"{file}#{anchor}"


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_source_paths_exist(page):
    """A path counts from the repository, from the package, or from the benchmarks on their page."""
    folders = "jostle|tests|scripts|configs|examples|benchmarks"
    paths = re.findall(rf"`([\w/.-]+\.py|(?:{folders})/[a-z_/.-]*)`", page.read_text())
    bases = [ROOT, ROOT / "jostle", ROOT / page.stem]
    missing = {path for path in paths if not any((base / path).exists() for base in bases)}
    assert not missing


def test_the_tour_has_the_layers_of_the_import_contract():
    tools = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]
    (layers,) = [each["layers"] for each in tools["importlinter"]["contracts"] if "layers" in each]
    layout = (ROOT / "docs/tour.md").read_text().partition("## Layout")[2]
    rows = re.findall(r"^\| (\d+) \| `(\w+)` \|", layout, re.M)
    expected = [(str(n), name) for n, each in enumerate(layers, 1) for name in each.split(" | ")]
    assert rows == expected


def test_the_settings_reference_is_current():
    written = settings_reference.PAGE.read_text()
    assert written == settings_reference.page(), "run: python scripts/settings_reference.py"


class Undescribed(Settings):
    speed: float = 1.0


def test_a_setting_needs_a_description():
    with pytest.raises(ValueError, match=r"belt\.speed has no description"):
        list(settings_reference.sections(Undescribed, "belt"))
