import http.client
import io
import json
from types import SimpleNamespace
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image

from fewfit.labelling.serving import listen

JSON = {"Content-Type": "application/json"}


def call(url, path, body=None, headers=JSON):
    """The path is sent as it is written."""
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    text = json.dumps({"tab": "t", "hand": []} | body) if isinstance(body, dict) else body
    connection.request("GET" if body is None else "POST", path, text, headers)
    response = connection.getresponse()
    reply = SimpleNamespace(status=response.status, headers=response.headers, body=response.read())
    connection.close()
    return reply


def labelled(url):
    return json.loads(call(url, "/api/sync", {}).body)["state"]["labelled"]


def test_it_listens_on_loopback_and_says_when_a_port_is_taken():
    with listen(0) as listener:
        host, port = listener.getsockname()
        assert host == "127.0.0.1"
        with pytest.raises(ValueError, match=f"Port {port} is in use"):
            listen(port)


def test_other_origins_and_host_names_are_refused(pets, serve):
    url = serve(pets.path)
    answer = {"row": 0, "label": "cat"}
    for headers in [
        {"Host": "elsewhere.test"},
        {"Host": "localhost.elsewhere.test", "Origin": "http://localhost.elsewhere.test"},
        {"Origin": "http://elsewhere.test"},
        {"Origin": "http://127.0.0.1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ]:
        assert call(url, "/api/answer", answer, JSON | headers).status == 403
        assert call(url, "/download/labels", headers=headers).status == 403
    assert call(url, "/api/answer", answer, {"Content-Type": "text/plain"}).status == 415
    assert labelled(url) == 0
    assert call(url, "/api/answer", answer, JSON | {"Origin": url.rstrip("/")}).status == 200

    page = call(url, "/", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"})
    assert page.status == 200
    assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]


def test_a_bad_request_is_explained_and_stores_nothing(pets, serve):
    url = serve(pets.path)
    for body, status in [
        ("{", 400),
        ("[]", 400),
        ({"hand": [[0]]}, 400),
        ({"row": 300, "label": "cat"}, 404),
        ({"row": -1, "label": "cat"}, 404),
        ({"row": True, "label": "cat"}, 404),
        ({"row": 0, "label": 3}, 400),
        ({"row": 0, "label": "  "}, 400),
        ({"row": 0, "label": "x" * 201}, 400),
        ({"row": 0, "label": "\ud800"}, 400),
        ({"row": 0, "label": "cat", "data": "from another data set"}, 410),
    ]:
        reply = call(url, "/api/answer", body)
        assert (reply.status, bool(json.loads(reply.body)["message"])) == (status, True), body
    assert labelled(url) == 0
    assert b"two classes" in call(url, "/download/model").body


def test_an_amount_must_be_a_number(pets, serve):
    url = serve(pets.path, task="regression")
    for label in "cat", "nan", "1e999", "1_0", "":
        assert call(url, "/api/answer", {"row": 0, "label": label}).status == 400
    assert labelled(url) == 0
    assert b"different amounts" in call(url, "/download/model").body


def test_only_the_data_sets_images_are_served(tmp_path, serve):
    folder = tmp_path / "photos"
    folder.mkdir()
    for name, colour in {
        "photos/a.png": "red",
        "photos/b.png": "blue",
        "private.png": "lime",
    }.items():
        Image.new("RGB", (8, 8), colour).save(tmp_path / name)
    (folder / "link.png").symlink_to(tmp_path / "private.png")
    np.save(tmp_path / "vectors.npy", np.eye(2))
    with pytest.warns(UserWarning, match="link.png: it links to a place outside"):
        url = serve(folder, vectors=tmp_path / "vectors.npy")
    assert Image.open(io.BytesIO(call(url, "/images/1").body)).getpixel((0, 0))[2] > 250

    (folder / "b.png").unlink()
    (folder / "b.png").symlink_to(tmp_path / "private.png")
    for path in [
        "/images/1",
        "/images/2",
        "/images/../private.png",
        "/images/..%2Fprivate.png",
        "/static/../store.py",
        "/static/..%2Fstore.py",
        "/download/..%2Fprivate.png",
    ]:
        assert call(url, path).status == 404, path


def test_an_undo_from_another_store_is_refused(pets, serve):
    (other := pets.path.with_name("other.csv")).write_bytes(pets.path.read_bytes())
    urls, undos = [serve(pets.path), serve(other)], []
    for url in urls:
        for action, body in (
            ("answer", {"row": 0, "label": "a"}),
            ("rename-class", {"name": "a", "to": "b"}),
        ):
            undos.append(json.loads(call(url, f"/api/{action}", body).body)["undo"])
    for undo in undos[2:]:
        assert b"another label store" in call(urls[0], f"/api/{undo['action']}", undo).body
    assert b"is back" in call(urls[0], "/api/undo-rename", undos[1]).body
    assert labelled(urls[0]) == 1
