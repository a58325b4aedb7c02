import json
import signal
import socket
import subprocess
import sys

import httpx
import polars as pl
import pytest

import obligor
from obligor import ObligorError


class Client:
    """Speaks to a running workbench as its page does."""

    def __init__(self, running):
        self.running = running
        self.http = httpx.Client(base_url=running.url, trust_env=False)

    def post(self, path, column="income", **body):
        return self.http.post(path, json={"column": column, **body}).json()

    def edit(self, action, column="income", **body):
        revision = self.running.session.revision
        return self.post("edit", column, revision=revision, action=action, **body)

    def everything(self):
        names = self.running.editor.columns()["column"]
        answers = [self.post("refit"), *(self.post("column", name) for name in names)]
        return json.dumps([*answers, self.http.get("").text, self.http.get("points").text])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()
        self.running.stop()


def served(editor):
    return Client(obligor.workbench.start(editor))


@pytest.fixture
def client(editor):
    with served(editor) as own:
        yield own


def test_only_the_launched_page_is_answered(client):
    url = httpx.URL(client.running.url)
    assert url.host == "127.0.0.1"
    assert len(url.path.strip("/")) >= 32
    edit = {"column": "income", "revision": 0, "action": "lock"}
    for path in ("/", "/edit", "/static/main.js", f"{url.path[:-2]}/edit", "/é/edit"):
        assert client.http.post(url.copy_with(path=path), json=edit).status_code == 403
    for headers in (
        {"Host": "localhost"},
        {"Host": f"other.invalid:{url.port}"},
        {"Origin": "http://other.invalid"},
        {"Origin": "http://127.0.0.1"},
        {"Origin": "null"},
    ):
        assert client.http.post("edit", json=edit, headers=headers).status_code == 403
        assert client.http.get("", headers=headers).status_code == 403
    assert client.running.editor.changes == ()
    own = client.http.post("edit", json=edit, headers={"Origin": f"http://127.0.0.1:{url.port}"})
    assert own.json()["state"]["unsaved"] == 1
    assert "script-src 'self'" in own.headers["Content-Security-Policy"]


def test_each_launch_has_its_own_token(client, editor):
    with served(editor) as other:
        assert other.http.base_url.path != client.http.base_url.path


def test_a_refused_edit_changes_nothing(client):
    before = client.running.editor
    assert "'abc' is not a number" in client.edit("add_cut", to="abc")["refusal"]
    assert "whole number" in client.edit("max_bins", to="2.5")["refusal"]
    assert "max_bins" in client.edit("max_bins", to="1")["refusal"]
    assert "shape" in client.edit("shape", to="round")["refusal"]
    assert "Bad request: action" in client.edit("save")["refusal"]
    assert "changed after" in client.post("edit", revision=9, action="lock")["refusal"]
    assert "nothing to undo" in client.post("undo")["refusal"]
    assert client.running.editor is before


def test_an_edit_that_leaves_no_card_is_taken_back(book):
    with served(obligor.edit(book, target="bad", features=["income"])) as client:
        client.edit("take_out")
        answer = client.post("refit")
        assert "The edit of 'income' was taken back. No column is left" in answer["refusal"]
        assert (answer["state"]["unsaved"], answer["state"]["fitted"]) == (0, True)


def test_undo_and_redo_reach_across_a_save(client, study, editor, assert_builds):
    client.edit("merge")
    client.edit("take_out", "home")
    edited = client.running.editor.card
    assert client.post("save")["state"]["unsaved"] == 0
    assert [client.post("undo")["name"] for _ in range(2)] == ["home", "income"]
    client.post("save")
    assert_builds(study, editor.card)
    assert [client.post("redo")["name"] for _ in range(2)] == ["income", "home"]
    assert client.running.editor.card == edited


def test_nothing_served_depends_on_the_test_stage_or_names_one_loan(book):
    late = pl.col("funded_on") >= pl.date(2021, 4, 1)
    other = book.with_columns(
        bad=pl.when(late).then(pl.col("amount") > 15_000).otherwise("bad").cast(book["bad"].dtype),
        income=pl.when(late).then(1).otherwise("income"),
        home=pl.when(late).then(pl.lit("Boat")).otherwise("home"),
    )
    answers = []
    for loans in (book, other):
        stages = {"test_from": "2021-04-01"}
        with served(obligor.edit(loans, target="bad", date="funded_on", stages=stages)) as client:
            client.edit("split")
            answers.append(client.everything())
    assert answers[0] == answers[1]
    assert "Debt consolidation" in answers[0]
    assert "yacht" not in answers[0]
    assert not any(loan in answers[0] for loan in book["loan_id"][100:400])


def test_a_port_in_use_is_refused(editor):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(ObligorError, match=f"Cannot listen on port {port}"):
            obligor.workbench.start(editor, port)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGINT to send")
def test_one_interruption_does_not_drop_unsaved_edits(study):
    # A process that was started in the background would ignore the signal.
    script = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
    script += "from obligor.cli.app import main; main()"
    command = [sys.executable, "-uc", script, "edit", study, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = next(line for line in process.stdout if "http" in line).split()[-1]
            edit = {"column": "income", "revision": 0, "action": "lock"}
            httpx.post(url + "edit", json=edit, trust_env=False, timeout=60)
            process.send_signal(signal.SIGINT)
            assert "press Ctrl+C again" in process.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(1)
            state = httpx.get(url + "state", trust_env=False, timeout=60).json()["state"]
            assert state["unsaved"] == 1
            process.send_signal(signal.SIGINT)
            assert "1 change not saved" in process.stdout.read()
            assert process.wait() == 0
        finally:
            process.kill()


def test_the_command_says_what_it_lacks(cli, study, book_file, monkeypatch):
    assert "loans.parquet is not a study file" in cli("edit", book_file).err
    monkeypatch.setitem(sys.modules, "fastapi", None)
    done = cli("edit", study)
    assert done.code == 2
    assert 'pip install "obligor[workbench]"' in done.err
