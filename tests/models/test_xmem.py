import json
import zlib

import numpy as np
import pytest
import torch

from jostle.core.errors import InputError
from jostle.models.inputs import imagenet_channels
from jostle.models.starters import starter_folder
from jostle.models.xmem.config import MemorySettings, XMemConfig
from jostle.models.xmem.memory import Memory, similarity
from jostle.models.xmem.network import XMem, aggregate
from jostle.models.xmem.propagator import XMemPropagator, load_xmem
from jostle.models.xmem.tracker import encode, track
from jostle.vision.points import crop_frame
from jostle.vision.table import find_table
from tests.helpers import render_boxes

REFERENCE_MEMORY = MemorySettings(
    every=2, least_frames=2, most_frames=4, prototypes=16, long_term=1000
)


def seeded_tensor(name, shape):
    if name.endswith("num_batches_tracked"):
        return torch.tensor(0)
    u = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(shape)
    if len(shape) >= 2:
        u = u * 0.9 / np.sqrt(np.prod(shape[1:]))
    elif name.endswith(("running_var", ".weight")):
        u = 1 + 0.1 * np.tanh(u)
    else:
        u = 0.05 * u
    return torch.from_numpy(u.astype(np.float32))


@pytest.fixture(scope="module")
def paper(shared, tmp_path_factory):
    """The paper's size, loaded from a file laid out like the authors' checkpoint."""
    shapes = json.loads((shared / "reference/xmem/tensors.json").read_text())
    path = tmp_path_factory.mktemp("xmem") / "XMem.pth"
    torch.save({name: seeded_tensor(name, shape) for name, shape in shapes.items()}, path)
    network = load_xmem(path).cpu()
    path.unlink()
    clip = np.load(shared / "reference/xmem/clip.npz")
    frames = [encode(network, torch.from_numpy(imagenet_channels(f))) for f in clip["frames"]]
    masks = torch.from_numpy(np.stack([clip["first_mask"] == 1, clip["first_mask"] == 2])).float()
    return network, clip, frames, masks


def test_encoders_match_the_authors(paper):
    network, clip, (first, *_), masks = paper
    with torch.inference_mode():
        joint = aggregate(masks[None]).softmax(dim=1)
        value, hidden = network.encode_value(first, joint[:, 1:], network.blank_state(first, 2))
    ours = {"key0": first.key, "shrinkage0": first.shrinkage, "selection0": first.selection}
    for name, tensor in (ours | {"value0": value, "hidden0": hidden}).items():
        np.testing.assert_allclose(tensor.squeeze(), clip[name].squeeze(), atol=1e-4, rtol=0)


@pytest.mark.parametrize(("prototypes", "matches"), [(16, True), (8, False)])
def test_probabilities_match_the_authors_only_with_their_settings(paper, prototypes, matches):
    network, clip, frames, masks = paper
    settings = REFERENCE_MEMORY.model_copy(update={"prototypes": prototypes})
    ours = torch.stack(list(track(network, frames, masks, settings)))[..., ::2, ::2]
    assert (np.abs(ours.numpy() - clip["probabilities"]).max() < 1e-4) == matches


def test_similarity_is_the_weighted_distance():
    torch.manual_seed(0)
    key, query, selection, shrinkage = map(torch.rand, [(5, 4), (3, 4), (3, 4), (5, 1)])
    distance = (selection[:, None] * (key - query[:, None]) ** 2).sum(dim=-1)
    expected = -shrinkage[:, 0] * distance / 2
    torch.testing.assert_close(similarity(key, shrinkage, query, selection), expected)


@torch.inference_mode()
def test_memory_stays_bounded():
    network = XMem(XMemConfig()).eval()
    frame, value = encode(network, torch.randn(11, 32, 32)), torch.randn(2, 32, 4, 4)
    settings = MemorySettings(least_frames=2, most_frames=4, prototypes=8, long_term=20)
    memory = Memory(settings, frame, value)
    for _ in range(30):
        assert memory.read(frame).shape == value.shape
        memory.add(frame, value)
        assert memory.working_frames < 4
    assert memory.long_term_size == 20


def test_a_checkpoint_that_holds_code_is_refused_unrun(tmp_path):
    class Payload:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    torch.save({"weight": Payload()}, tmp_path / "bad.pth")
    with pytest.raises(InputError, match="holds only tensors"):
        load_xmem(tmp_path / "bad.pth")
    assert not (tmp_path / "ran").exists()


def test_another_networks_checkpoint_is_refused(tmp_path):
    torch.save({"weight": torch.zeros(3)}, tmp_path / "other.pth")
    with pytest.raises(InputError, match="another network"):
        load_xmem(tmp_path / "other.pth")


@pytest.mark.parametrize("window", [np.s_[0:480, 0:640], np.s_[150:311, 180:457]])
def test_the_starter_follows_a_pushed_box_at_the_size_given(window):
    views = [
        render_boxes([((0.06,) * 3, 0.5, y, 0), ((0.05,) * 3, 0.5, -0.08, 0)]) for y in (0.02, 0.05)
    ]
    frames = [crop_frame(frame, window) for frame, _ in views]
    truth = np.stack([[ids[window] == 1, ids[window] == 2] for _, ids in views])
    propagator = XMemPropagator(load_xmem(starter_folder("xmem")), MemorySettings())
    pose = find_table(views[0][0]).T_table_camera
    found = np.stack(list(propagator.propagate(iter(frames), truth[0], pose))) > 0.5
    assert ((found & truth).sum(axis=(2, 3)) / (found | truth).sum(axis=(2, 3))).min() > 0.85
    assert [len(each) for each in propagator.propagate(frames, truth[0, :0], pose)] == [0, 0]
