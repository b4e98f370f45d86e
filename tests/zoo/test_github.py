"""`pull`, against a server on this machine and a catalogue of made-up models."""

import hashlib
import http.server
import json
import re
import socket
import threading
import urllib.parse
from pathlib import Path

import platformdirs
import pytest
import tomli_w
from click.testing import CliRunner

import ncnnpy
from ncnnpy import catalog
from ncnnpy.cli import main
from ncnnpy.zoo import github
from ncnnpy.zoo.entries import entry

ROOT = Path(__file__).parents[2]
COMMIT = "c" * 40
PHOTO = str(ROOT / "models/shapes/input.png")
FILES = {
    f"nets/{name} 1.{suffix}": (ROOT / f"models/{name}/{name}.{suffix}").read_bytes()
    for name in ("shapes", "digits")
    for suffix in ("param", "bin")
} | {"names.txt": "".join(f"digit {n}\n" for n in range(10)).encode()}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        path = urllib.parse.unquote(self.path).removeprefix(f"/makers/models/{COMMIT}/")
        self.server.asked.append(path)
        if (content := self.server.files.get(path)) is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(FILES[path])))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


def write_card(folder, name, licence, then=None, **paths):
    model = ncnnpy.Predictor(ROOT / "models" / name, device="cpu")
    model.save_card(card := folder / f"{name}.toml")
    paths |= {suffix: f"nets/{name} 1.{suffix}" for suffix in ("param", "bin")}
    table = {
        role: {"path": path, "size": len(FILES[path]), "sha256": hashlib.sha256(FILES[path]).hexdigest()}
        for role, path in paths.items()
    }
    found = CliRunner().invoke(main, ["identify", str(ROOT / "models" / name), "--json", "--device", "cpu"]).stdout
    credit = {
        "description": f"finds {name}",
        "source": "here",
        "license": licence,
        "fingerprints": [json.loads(found)["evidence"]["fingerprint"]],
        "pull": {"repository": "makers/models", "commit": COMMIT, **table},
    }
    card.write_text(card.read_text() + tomli_w.dumps({**({"then": then} if then else {}), "about": credit}))


@pytest.fixture(scope="module")
def cards(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cards")
    write_card(folder, "shapes", "MIT", then="digits")
    write_card(folder, "digits", "Non-commercial research only", labels="names.txt")
    (folder / "unlisted.toml").write_text("version = 1\n")
    return folder


@pytest.fixture
def server(cards, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(catalog, "CARDS", cards)
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda *names, **options: tmp_path / "cache")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked = dict(FILES), []
        monkeypatch.setattr(github, "HOST", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def command(*arguments, status=0):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_pulling_a_chain_pulls_both_models_and_they_run_by_name(server):
    pulled = command("pull", "Shapes")
    assert Path(pulled.stdout.strip()).read_bytes() == FILES["nets/shapes 1.param"]
    assert "digits: not for commercial use" in pulled.stderr

    answer = json.loads(command("run", "shapes", PHOTO, "--device", "cpu", "--json").stdout)
    assert answer["doubts"] == []
    assert {box["then"]["classes"][0]["label"][:5] for box in answer["boxes"]} == {"digit"}
    assert ncnnpy.load("digits", device="cpu").outputs == ncnnpy.Predictor("digits", device="cpu").net.outputs


def test_a_second_pull_fetches_only_what_is_damaged_and_keeps_the_card(server):
    param = Path(command("pull", "digits").stdout.strip())
    assert len({file.stat().st_mode for file in param.parent.iterdir()}) == 1
    param.with_suffix(".bin").write_bytes(b"damaged")
    (card := param.with_suffix(".card.toml")).write_text("version = 1\nconf = 0.7\n")
    server.asked.clear()
    command("pull", "digits")
    assert server.asked == ["nets/digits 1.bin"]
    assert param.with_suffix(".bin").read_bytes() == FILES["nets/digits 1.bin"]
    assert "0.7" in card.read_text()


@pytest.mark.parametrize("path", ["nets/digits 1.bin", "nets/shapes 1.param"])
@pytest.mark.parametrize(
    ("change", "words"),
    [(lambda x: x[::-1], "SHA-256"), (lambda x: x[:100], "cannot download|cut short"), (lambda _: None, "404")],
    ids=["changed", "cut", "missing"],
)
def test_a_bad_download_is_not_kept_and_can_be_made_good(server, path, change, words):
    server.files[path] = change(FILES[path])
    assert re.search(words, command("pull", "shapes", status=1).stderr)
    kept = [file for file in Path("cache").rglob("*") if file.is_file() and file.suffix != ".toml"]
    assert all(file.read_bytes() in FILES.values() for file in kept)
    assert "ncnnpy pull shapes" in command("run", "shapes", PHOTO, status=1).stderr
    server.files[path] = FILES[path]
    command("pull", "shapes")


def test_without_a_server_the_address_is_named(server, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setattr(github, "HOST", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        assert f"cannot download {github.HOST}/makers/models/" in command("pull", "digits", status=1).stderr


def test_the_list_has_sizes_and_marks_what_is_not_for_commercial_use(server):
    command("pull", "digits")
    _, digits, shapes, footnote = command("pull").stdout.splitlines()
    assert re.fullmatch(r"digits +\d\.\d MB +yes +Non-commercial research only \* +finds digits", digits)
    assert re.fullmatch(rf"shapes +{sum(map(len, FILES.values())) / 1e6:.1f} MB +MIT +finds shapes", shapes)
    assert footnote == "* not for commercial use"


@pytest.mark.parametrize("name", ["digitz", "unlisted", "../cards/digits"])
def test_an_unknown_name_is_refused_with_the_nearest(server, name):
    assert "'digits'" in command("pull", name, status=2).stderr


@pytest.mark.parametrize("name", catalog.pullable_names())
def test_each_real_entry_is_pinned_and_documented(name):
    source = entry(name)
    if not source.converter:
        assert re.fullmatch("[0-9a-f]{40}", source.commit)
        assert source.files.keys() >= {"param", "bin"}
        assert all(re.fullmatch("[0-9a-f]{64}", file.sha256) for file in source.files.values())
    size = sum(part.size for part in source.with_chain()) / 1e6
    row = f"`{name}` | {size:.1f} | {source.license} | {source.repository}"
    assert row.lower() in (ROOT / "docs/models.md").read_text().replace("*", "").lower()
