import hashlib
import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import polars as pl
import pooch
import pytest

import thyrokit
from thyrokit import InputError
from thyrokit.datasets import download
from thyrokit.datasets.public import ann_as_published, load

# Made-up rows in the layout of each file.
ANN = (
    "0.41 1 1 0 0 0 0 0 0 0 0 0 0 0 0 1 0.0123 0.0175 0.088 0.097 0.091 2  \n"
    "0.07 0 0 0 0 1 0 0 0 0 0 0 0 0 0 0 0.00007 0.0206 0.11118 0.099 0.11207 3  \n"
)
GARVAN = (
    "41,M,t,f,f,f,f,f,f,f,f,f,f,f,f,t,t,12.3,t,1.75,t,88,t,0.97,t,91,f,?,other,MK[830102001]\n"
    "999,?,f,f,f,t,f,f,f,f,f,f,f,f,f,f,f,?,f,?,f,?,f,?,f,?,t,44.5,WEST,S[830102002]\n"
    "30,F,f,f,f,f,f,f,f,f,f,f,f,f,f,f,t,0.07,f,?,t,41,f,?,f,?,f,?,SVI,H|K[830103001]\n"
)
FILES = {"ann-train.data": ANN, "thyroid0387.data": GARVAN, "new-thyroid.data": "3,120,2.2,0.45,33.3,-0.1\n"}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "uci").mkdir()
    for name, text in FILES.items():
        (tmp_path / "uci" / name).write_text(text)
    monkeypatch.setenv("THYROKIT_DATA", str(tmp_path))
    return tmp_path


@pytest.fixture
def host(tmp_path, monkeypatch):
    """A server on this machine in the place of the repository, and an empty cache."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in FILES.items():
            archive.writestr(f"some/folder/{name}", text)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests += 1
            self.send_response(server.status)
            self.send_header("Content-Length", str(len(server.body)))
            self.end_headers()
            self.wfile.write(server.body)

        def log_message(self, *_):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.requests, server.status, server.body, server.cache = 0, 200, packed.getvalue(), tmp_path / "cache"
    server.stop = lambda: (server.shutdown(), server.server_close())
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.delenv("THYROKIT_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "URL", f"http://127.0.0.1:{server.server_port}/thyroid.zip")
    monkeypatch.setattr(download, "SHA256", hashlib.sha256(server.body).hexdigest())
    monkeypatch.setattr(pooch, "os_cache", lambda _: server.cache)
    yield server
    server.stop()


def test_ann_is_in_ordinary_units_and_converts_back_exactly(folder):
    table = load("ann-train")
    assert table.row(0)[:4] == (41, "M", True, False)
    assert table.row(0)[-7:] == (True, 12.3, 1.75, 88, 0.97, 91, "subclinical_hypothyroid")
    assert table["class"][1] == "not_hypothyroid"
    assert (ann_as_published(table) == np.loadtxt(io.StringIO(ANN))[:, :-1]).all()


def test_garvan_takes_the_likelier_diagnosis_and_drops_impossible_ages(folder):
    assert load("garvan").select("id", "age", "sex", "acutely_ill", "tbg (mg/L)", "class").rows() == [
        (830102001, 41, "M", False, None, "replacement_under"),
        (830102002, None, None, True, 44.5, "binding_protein"),
        (830103001, 30, "F", False, None, "non_thyroidal_illness"),
    ]


def test_new_thyroid_has_its_class_last(folder):
    assert load("new-thyroid").rows() == [(120, 2.2, 0.45, 33.3, -0.1, "hypothyroid")]


@pytest.mark.parametrize("name", ["ann-train", "garvan", "new-thyroid"])
def test_windows_line_ends_and_blank_last_lines_change_nothing(folder, name):
    clean = load(name)
    for file, text in FILES.items():
        (folder / "uci" / file).write_bytes((text + "\n\n").replace("\n", "\r\n").encode())
    assert load(name).equals(clean)


@pytest.mark.parametrize("name", ["ann-train", "garvan", "new-thyroid"])
@pytest.mark.parametrize(
    "spoil", [lambda text: "<html>Not found</html>", lambda text: text[:-9], lambda _: ""]
)
def test_a_foreign_or_cut_file_is_refused(folder, name, spoil):
    for file, text in FILES.items():
        (folder / "uci" / file).write_text(spoil(text))
    with pytest.raises(InputError, match="is not laid out like"):
        load(name)


def test_a_missing_file_and_an_unknown_name_say_what_to_do(folder):
    with pytest.raises(InputError, match=r"ann-test\.data cannot be read.*unset THYROKIT_DATA"):
        load("ann-test")
    with pytest.raises(InputError, match="Choose from ann-train, ann-test, garvan, new-thyroid"):
        load("iris")


def test_an_exported_table_is_interpreted_without_naming_its_units(folder, cli):
    assert cli("data", "garvan", "-o", folder / "garvan.csv").exit_code == 0
    first = thyrokit.interpret(folder / "garvan.csv").to_dicts()[0]
    assert (first["status"], first["results"]["tt4"]["value"], first["treatment"]) == (
        "ok",
        88,
        "under_treated",
    )
    assert pl.read_csv(cli("data", "ann-train").stdout.encode()).equals(load("ann-train"))


def test_one_download_serves_every_table_and_then_works_offline(host):
    assert load("garvan").height == 3
    host.stop()
    assert load("ann-train").height == 2
    assert host.requests == 1


def test_the_download_shows_progress_on_a_terminal(host, capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    load("garvan")
    assert "100%" in capsys.readouterr().err


def test_a_damaged_cache_is_fetched_again(host):
    load("garvan")
    next(host.cache.iterdir()).write_bytes(b"cut short")
    assert (load("garvan").height, host.requests) == (3, 2)


def test_a_download_with_another_checksum_is_not_kept(host):
    host.body += b"!"
    with pytest.raises(InputError, match="expected checksum"):
        load("garvan")
    assert not list(host.cache.iterdir())


def test_a_failed_download_names_the_way_to_work_offline(host, cli):
    host.status = 404
    assert "(status 404)" in cli("data", "garvan").stderr
    host.stop()
    done = cli("data", "garvan", "-o", host.cache / "garvan.csv")
    assert done.exit_code == 2
    assert "(no connection)" in done.stderr
    assert "THYROKIT_DATA" in done.stderr
    assert not list(host.cache.iterdir())


def test_the_real_tables_have_their_published_sizes(reference_data):
    ann = pl.concat([load("ann-train"), load("ann-test")])
    assert sorted(ann["class"].value_counts()["count"]) == [166, 368, 6666]
    files = [np.loadtxt(reference_data / "uci" / f"ann-{part}.data") for part in ("train", "test")]
    assert (ann_as_published(ann) == np.vstack(files)[:, :-1]).all()
    assert sorted(load("new-thyroid")["class"].value_counts()["count"]) == [30, 35, 150]
    archive = load("garvan")
    assert (archive.height, archive["class"].n_unique(), archive["age"].null_count()) == (9172, 11, 4)
