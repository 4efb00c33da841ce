import pytest
from support.charts import ChartPage


@pytest.fixture
def charts(page):
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    yield ChartPage(page)
    assert errors == []
