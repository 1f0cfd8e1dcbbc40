import pytest

from drawn import Recording
from support import tally


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    from pages import start_chromium  # it needs selenium, without which the tests are skipped
    with start_chromium(tmp_path_factory.mktemp("chromium")) as started:
        yield started


@pytest.fixture
def show(driver, scratch):
    """Opens a recording's page. Afterwards, the browser must have had nothing to complain of."""
    from pages import Page

    def open_page(recording, *flags, **options):
        data = recording.save(scratch / "a.data") if isinstance(recording, Recording) else recording
        result = tally("report", "-i", data, "--format", "html", "-o", scratch / "report.html",
                       *flags)
        assert result.status == 0, result.err
        return Page(driver, scratch / "report.html", **options)

    yield open_page
    assert driver.get_log("browser") == []
