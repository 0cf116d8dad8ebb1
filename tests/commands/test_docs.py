"""The docs' own commands and code, run as a reader would."""

import re
import shutil
import subprocess
import sys

import pytest

from codebook_core.trajectory import FIELDS
from tests.helpers import ROOT, shell

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "sh")], ids=lambda page: page.name
)
def test_the_commands_run_and_write_what_they_name(codebook, tmp_path, page):
    done = shell(blocks(page, "sh"), cwd=tmp_path)
    assert done.returncode == 0 and b"warning" not in done.stderr, done.stderr.decode()
    outputs = re.findall(r"-o (\S+)", blocks(page, "sh"))
    assert len(outputs) > 3 and all((tmp_path / name).stat().st_size for name in outputs)
    if blocks(page, "r"):
        if not shutil.which("Rscript"):
            pytest.skip("the commands ran, but R is not installed")
        script = "options(warn = 2)\n" + blocks(page, "r")
        done = subprocess.run(
            ["Rscript", "-"], input=script.encode(), cwd=tmp_path, capture_output=True
        )
        assert done.returncode == 0 and b"Fixed effects" in done.stdout, done.stderr.decode()
        pictures = re.findall(r'ggsave\("(.*?)"', script)
        assert pictures and all((tmp_path / name).stat().st_size for name in pictures)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_the_python_examples_run(codebook, tmp_path, page):
    command = [sys.executable, "-c", blocks(page, "python")]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout and "Warning" not in done.stderr, done.stderr


def anchors(page):
    """As GitHub makes them of the headings."""
    headings = re.findall(r"(?m)^#+ (.*)$", page.read_text().lower())
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []


def test_every_dataset_is_documented():
    page = (ROOT / "docs" / "files.md").read_text()
    assert [name for name in FIELDS if f"`{name}`" not in page] == []
