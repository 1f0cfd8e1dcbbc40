import pytest


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    from pages import start_chromium  # it needs selenium, without which the tests are skipped
    with start_chromium(tmp_path_factory.mktemp("chromium")) as started:
        yield started
