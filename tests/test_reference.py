"""What the library says of itself."""

import inspect
from importlib.metadata import version

import polycv
from tests import reference_page


def test_the_reference_is_complete():
    written = reference_page.PAGE.read_text(encoding="utf-8")
    assert written == reference_page.page(), "run python -m tests.reference_page"


def test_help_shows_a_short_signature():
    assert len(str(inspect.signature(polycv.select_degree))) < 600


def test_the_version_is_the_installed_one():
    assert polycv.__version__ == version("polycv")
