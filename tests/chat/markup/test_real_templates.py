"""Every chat template that llama.cpp ships is read or refused, as the manual's table says."""

from dataclasses import replace
from pathlib import Path

import pytest

from tests import tiny
from tests.chat.markup.engines import check_server, check_template, started
from tests.tiny.families import FAMILIES

pytestmark = pytest.mark.real

MANUAL = Path(__file__).parents[3] / "docs/reference/models.md"
TABLE = {
    name: cells
    for line in MANUAL.read_text().partition("| Template |")[2].splitlines()[2:]
    for name, *cells in [line.strip("| ").split(" | ")]
}
READ = ("engine", "whybench")


def test_the_table_has_every_template():
    assert set(TABLE) == {path.stem for path in tiny.templates_folder().glob("*.jinja")}


def test_the_main_families_are_read_on_both_engines():
    for family in FAMILIES[:11]:
        assert set(TABLE[family.template]) <= set(READ), family.name


@pytest.mark.parametrize("name", TABLE)
def test_llama_cpp_does_what_the_table_says(name):
    assert check_template("llama.cpp@9222", tiny.template(name)) == TABLE[name][:2]


@pytest.fixture(scope="module")
def mlx():
    with started("mlx@0.32.2", tiny.template(FAMILIES[0].template)) as server:
        yield server


@pytest.mark.parametrize("name", TABLE)
def test_mlx_reads_what_the_table_says(mlx, name):
    """One start serves all, so mlx-lm's parser stays Qwen's and whybench's must do the rest."""
    server = replace(mlx, template=tiny.template(name).read_text())
    given = {"chat_template": server.template}
    server.body = lambda prompt, settings: mlx.body(prompt, settings.but(template_args=given))

    def outcomes(cells):
        return ["read" if cell in READ else cell for cell in cells]

    assert outcomes(check_server(server)) == outcomes(TABLE[name][2:])
