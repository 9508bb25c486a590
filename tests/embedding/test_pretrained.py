"""Models are found, pinned and used as their cards ask."""

import hashlib
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from fewfit import embed
from fewfit.embedding import Pretrained, embed_texts, find_again, find_model

pytestmark = pytest.mark.usefixtures("embed_extra")
COMMIT = "c" * 40


@pytest.fixture
def hub(monkeypatch):
    """Stands in for the Hub: each file's name gives the error that its download raises."""
    failures = {}

    def download(_name, file):
        if file in failures:
            raise failures[file]
        return f"snapshots/{COMMIT}/{file}"

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    return failures


def http_error(kind, status):
    from huggingface_hub import errors

    response = SimpleNamespace(status_code=status, headers={}, request=None)
    return getattr(errors, kind)("refused", response=response)


@pytest.mark.parametrize(
    ("name", "prefix"),
    [
        ("intfloat/e5-small-v2", "query: "),
        ("intfloat/multilingual-e5-large", "query: "),
        ("intfloat/multilingual-e5-large-instruct", ""),
        ("BAAI/bge-small-en", ""),
    ],
)
def test_a_family_gets_its_prefix(hub, name, prefix):
    assert find_model("text", name).prefix == prefix


def test_the_prefix_goes_before_each_text():
    model = find_model("text")
    prefixed = embed_texts(["a cat"], replace(model, prefix="query: "))
    np.testing.assert_array_equal(prefixed, embed_texts(["query: a cat"], model))


def test_a_model_needs_no_config_at_its_root(hub):
    hub["config.json"] = http_error("RemoteEntryNotFoundError", 404)
    assert find_model("text", "some/model").revision == COMMIT
    hub["modules.json"] = hub["config.json"]
    with pytest.raises(ValueError, match=r"has no config\.json or modules\.json"):
        find_model("text", "some/model")


@pytest.mark.parametrize(
    ("kind", "status", "message"),
    [
        ("GatedRepoError", 403, "ask for access"),
        ("RepositoryNotFoundError", 401, "no public model"),
        ("HfHubHTTPError", 403, r"refused \(HTTP 403\)"),
        (None, None, "check your connection"),
    ],
)
def test_a_failed_download_gets_its_true_cause(hub, kind, status, message):
    from huggingface_hub.errors import LocalEntryNotFoundError

    error = http_error(kind, status) if kind else TimeoutError()
    if kind in ("HfHubHTTPError", None):  # the library wraps these
        cause, error = error, LocalEntryNotFoundError("not in the cache")
        error.__cause__ = cause
    hub["config.json"] = error
    with pytest.raises(ValueError, match=message):
        find_model("text", "some/model")


def test_a_folder_has_one_digest_everywhere_and_old_ones_stay_valid(tmp_path):
    def digest(*texts):
        parts = (hashlib.sha256(text.encode()).digest() for text in texts)
        return hashlib.sha256(b"".join(parts)).hexdigest()[:40]

    (folder := tmp_path / "model").mkdir()
    (folder / "README.md").write_text(card := 'Each input text should start with "query: "')
    (folder / "config.json").write_text("{}")
    found = find_model("text", folder)
    assert (found.revision, found.prefix) == (digest(card, "{}"), "query: ")
    from_windows = Pretrained("text", r"C:\models\e5", digest("{}", card))
    assert find_again(from_windows, str(folder)) == replace(from_windows, name=found.name)
    with pytest.raises(ValueError, match="which is not there"):
        find_again(from_windows)


def test_an_image_model_gives_no_random_vectors(tmp_path):
    import transformers

    from fewfit.embedding.encoders import load_encoder

    sizes = {"hidden_size": 8, "num_attention_heads": 1, "intermediate_size": 8}
    config = transformers.ViTMAEConfig(num_hidden_layers=1, image_size=32, patch_size=4, **sizes)
    transformers.ViTMAEModel(config).save_pretrained(folder := tmp_path / "model")
    transformers.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(folder)
    image = Image.fromarray(np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype="u1"))
    first, second = load_encoder(find_model("image", folder))([image, image])
    np.testing.assert_allclose(first, second, atol=1e-5)

    config.num_hidden_layers = 2
    config.save_pretrained(folder)
    image.save(tmp_path / "a.png")
    with pytest.raises(ValueError, match="lack weights"):
        embed(tmp_path, model=folder)
