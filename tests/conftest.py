import shutil
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import obligor
from benchmarks import real_data
from obligor.cli.app import main

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def loans():
    """Simulated loans with honest predictors only."""
    honest = ["amount", "term", "income", "bureau_score", "utilisation", "inquiries"]
    honest += ["months_employed", "home", "purpose", "region"]
    return obligor.simulate.loans(6000, seed=1).select("loan_id", "funded_on", *honest, "bad")


@pytest.fixture(scope="session")
def card(loans):
    return obligor.fit(
        loans,
        "bad",
        derived={"loan_to_income": "amount / income"},
        bins={"bureau_score": {"special": [-999]}},
        selection={"keep": ["home", "income", "loan_to_income", "months_employed", "purpose"]},
    )


@pytest.fixture(scope="session")
def books():
    """The real loan files."""
    if real_data.FOLDER is None:
        pytest.skip("OBLIGOR_DATA does not name the folder of real loan files")
    return real_data.BOOKS


@dataclass
class Finished:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run the command line in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([str(each) for each in arguments])
        return Finished(stopped.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("Chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def open_page(browser):
    """Open a file in the browser. A console error or a network request fails the test."""
    faults, contexts = [], []

    def opened(path, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or faults.append(r.url))
        page.goto(path.as_uri())
        return page

    yield opened
    for context in contexts:
        context.close()
    assert faults == []
