import re

import pytest
from hypothesis import HealthCheck, settings

from feedwright.system.cache import job_dir
from feedwright.system.files import remove

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=50, suppress_health_check=list(HealthCheck)
)
# For a search by hand: pytest --hypothesis-profile long tests/input
settings.register_profile("long", settings.get_profile("seeded"), derandomize=False, max_examples=2000)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def plain_terminal():
    """Output is compared as plain text, also when the tests themselves run in CI."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("CI", "GITHUB_ACTIONS", "TF_BUILD", "CONFIG", "FORCE_COLOR"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(autouse=True, scope="module")
def tidy_cache(tmp_path_factory):
    """Each test project is built once, so its jobs' folders would only fill the cache, by gigabytes a run."""
    yield
    for report in tmp_path_factory.getbasetemp().glob("**/output/report.json"):
        for job in re.findall(r'"id": ?"([^"]+)"', report.read_text(errors="replace")):
            remove(job_dir(f"{report.parent.parent} {job}"))
