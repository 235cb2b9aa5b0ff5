"""The docs' commands run, their links lead somewhere, and the reference is whole."""

import re
import shlex
from operator import eq
from pathlib import Path

import pytest

from tests.interface import COMMANDS
from whybench.plan.options import OPTION_KEYS
from whybench.records.settings import Protocol, Settings

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def commands_in(page):
    """Each with the exit code that its comment gives. Output, in a text block, is no command."""
    text = page.read_text().replace("\\\n", " ")
    blocks = "".join(re.findall(r"^```(?:sh|console)\n(.*?)^```", text, re.DOTALL | re.MULTILINE))
    for line in re.findall(r"^(?:\$ )?whybench (.*)", blocks, re.MULTILINE):
        code = re.search(r"# exit code (\d)", line)
        yield shlex.split(line, comments=True), int(code[1]) if code else 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_and_flag_exists(page):
    inline = re.findall(r"`whybench ([a-z][^`]*)`", page.read_text())
    for words in [*(words for words, _ in commands_in(page)), *map(str.split, inline)]:
        matching = [c for name, c in COMMANDS.items() if all(map(eq, name.split(), words))]
        assert matching, words
        known = {"--help", *(flag for c in matching for each in c.params for flag in each.opts)}
        assert {word.partition("=")[0] for word in words if re.match(r"--\w", word)} <= known, words


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (file or page.name)
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    pages = [str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md")]
    assert [page for page in pages if page not in readme] == []


def test_troubleshooting_quotes_the_programs_own_messages():
    page = (ROOT / "docs/guides/troubleshooting.md").read_text()
    blocks = re.findall(r"^```text\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    quotes = [*"".join(blocks).splitlines(), *re.findall(r"^\| `(.*?)` \|", page, re.MULTILINE)]
    source = "".join(path.read_text() for path in ROOT.glob("runner/**/*.py"))
    texts = re.sub(r'"\n *f?"', "", source)  # joins the strings that are split over lines
    assert quotes
    assert [q for q in quotes if not all(part.strip() in texts for part in q.split("…"))] == []


def test_the_reference_has_every_key_and_preset():
    reference = (ROOT / "docs/reference/configuration.md").read_text()
    presets = [path.stem for path in ROOT.glob("configs/*.yaml")]
    names = [*OPTION_KEYS, *Settings.model_fields, *Protocol.model_fields, *presets]
    assert [name for name in names if f"`{name}`" not in reference] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_an_example_and_the_common_flags(name):
    assert f"whybench {name}" in COMMANDS[name].help.partition("Example")[2]
    assert {"--json", "--results"} <= {flag for p in COMMANDS[name].params for flag in p.opts}


@pytest.mark.real
@pytest.mark.slow
def test_a_labs_week(lab):
    page = ROOT / "docs/guides/getting-started.md"
    lab.write("ops.yaml", re.search(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL)[1])
    printed = []
    for words, code in commands_in(page):
        words = ["40s" if word == "07:00" else word for word in words]
        printed.append(lab.run(*words, expect=code).stdout)
        print("$ whybench", *words, f"\n{printed[-1]}")

    assert any("The round is stopped" in text for text in printed)
    assert "for a newer architecture" in (lab.folder / "whybench.upgrades.txt").read_text()
    assert lab.json("explain", "tuesday", "friday")["changed"] == ["engine", "quant"]
    for name in ("change.html", "post.md", "site/index.html", "friday.csv"):
        assert (lab.folder / name).stat().st_size > 500
