"""Published weights, with random stand-ins on a loopback server."""

import hashlib
import io
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch
from torchvision.models import detection
from torchvision.models.optical_flow import Raft_Large_Weights, raft_large

from jostle.core.errors import InputError
from jostle.finetune.engine.initial_weights import start_from
from jostle.labeling.loading import load_flow, load_propagator
from jostle.labeling.settings import LabelingSettings
from jostle.models import download
from jostle.models.configs import new_config
from jostle.models.networks import build_network
from jostle.models.xmem import propagator
from jostle.models.xmem.config import XMemConfig
from jostle.models.xmem.network import XMem

SETTINGS = LabelingSettings(xmem="published", flow="raft")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        if self.server.body == "silence":
            self.rfile.read()
        elif self.server.body is None:
            self.send_error(404)
        else:
            self.send_response(200)
            self.end_headers()
            self.wfile.write(self.server.body)

    def log_message(self, *_):
        pass


@pytest.fixture
def publish(monkeypatch, tmp_path):
    """Points the downloads at a server that sends `body` in place of the file `meant`."""
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

        def serve(body, meant=b""):
            server.body, server.requests = body, 0
            digest = hashlib.sha256(meant).hexdigest()[:8]
            url = f"http://127.0.0.1:{server.server_port}/weights-{digest}.pth"
            monkeypatch.setattr(propagator, "PUBLISHED_URL", url)
            monkeypatch.setattr(Raft_Large_Weights.DEFAULT.value, "url", url)
            monkeypatch.setattr(detection.MaskRCNN_ResNet50_FPN_Weights.COCO_V1.value, "url", url)
            return server

        yield serve
        server.shutdown()


def saved(weights, **options):
    file = io.BytesIO()
    torch.save(weights, file, **options)
    return file.getvalue()


def cached(folder):
    return list((folder / "hub/checkpoints").iterdir())


@pytest.mark.parametrize(
    ("build", "load"), [(raft_large, load_flow), (lambda: XMem(XMemConfig()), load_propagator)]
)
def test_weights_are_fetched_once(publish, tmp_path, capsys, monkeypatch, build, load):
    # The paper's size is 250 MB, and test_xmem.py loads it.
    monkeypatch.setattr(propagator, "PAPER", XMemConfig())
    weights = build().state_dict()
    body = saved(weights)
    server = publish(body, meant=body)
    for _ in range(2):
        network = load(SETTINGS).network
        assert all(value.cpu().equal(weights[key]) for key, value in network.state_dict().items())
        assert not network.training
    assert (server.requests, len(cached(tmp_path)), capsys.readouterr().out) == (1, 1, "")


ZIPPED = saved({"weight": torch.zeros(100)})
LEGACY = saved({"weight": torch.zeros(100)}, _use_new_zipfile_serialization=False)
FAILURES = {
    "not found": None,
    "silence": "silence",
    "empty": b"",
    "a web page": b"<html>Sign in to use this network</html>",
    "cut short": ZIPPED[:-100],
    "cut short, in the old format": LEGACY[:-100],
}


@pytest.mark.parametrize("load", [load_flow, load_propagator])
@pytest.mark.parametrize("failure", FAILURES)
def test_a_failed_download_is_one_line_and_leaves_nothing(
    publish, tmp_path, monkeypatch, load, failure
):
    monkeypatch.setattr(download, "PATIENCE_S", 0.2)
    publish(FAILURES[failure], meant=ZIPPED)
    with pytest.raises(InputError, match=r"\Acannot download .* put the file at .*\.pth\Z"):
        load(SETTINGS)
    assert cached(tmp_path) == []


@pytest.mark.parametrize("load", [load_flow, load_propagator])
def test_a_file_damaged_in_the_cache_is_named(publish, load):
    publish(None)
    path = download.cached_path(propagator.PUBLISHED_URL)
    path.parent.mkdir(parents=True)
    for body in (ZIPPED[:-100], *(LEGACY[:length] for length in range(0, 300, 6))):
        path.write_bytes(body)
        with pytest.raises(InputError, match=rf"\A{path}: .*\Z"):
            load(SETTINGS)


def test_mask_rcnn_starts_from_cocos_weights_but_for_its_classes(publish):
    coco = detection.maskrcnn_resnet50_fpn(weights=None, weights_backbone=None).state_dict()
    # The published file has frozen batch norm, and the names of an older torchvision.
    old = {
        name.replace("head.conv.0.0.", "head.conv."): value
        for name, value in coco.items()
        if "num_batches" not in name
    }
    publish(file := saved(old), file)
    start_from(network := build_network(new_config("maskrcnn", "paper")), "coco")
    for name in ("backbone.body.conv1", "rpn.head.conv.0.0", "roi_heads.mask_predictor.conv5_mask"):
        assert network.get_submodule(name).weight.equal(coco[f"{name}.weight"])
