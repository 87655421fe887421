"""The report, the exports and the Dataset, on copies of a store's episodes."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from pycocotools import mask as rle

from benchmarks.common import one_thread
from benchmarks.scale import seconds
from jostle import Dataset
from jostle.datasets.export.job import FORMATS, export
from jostle.storage.store import Store, split_of
from jostle.storage.zarr import groups


def copies(source: Store, folder: Path, enough) -> Store:
    """Its episodes again and again, until `enough(episodes, frames)`. They share their arrays."""
    store, frames = Store.create(folder), 0
    for number, name in enumerate(cycle(source.labeled())):
        if enough(number, frames):
            break
        copy, record = store.episode_folder(f"episode-{number:06d}"), source.record(name)
        update = {"number": number, "split": split_of(number)}
        groups.write_record(copy, record.model_copy(update=update))
        for array in ("color", "depth"):
            (copy / array).symlink_to(source.episode_folder(name) / array)
        (folder / "labels" / copy.name).symlink_to(source.path / "labels" / name)
        frames += len(record.frame_names)
    return store


def command(*words: object) -> tuple[float, float]:
    """Its seconds, and its peak resident megabytes."""
    # A child's own ru_maxrss starts at its parent's, so it reports its high-water mark itself.
    script = (
        "import atexit, sys; from jostle.cli.app import main;"
        "atexit.register(lambda: print(open('/proc/self/status').read())); main()"
    )
    began = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", script, *map(str, words)], check=True, capture_output=True, text=True
    )
    return time.perf_counter() - began, int(done.stdout.split("VmHWM:")[1].split()[0]) / 1000


def scale(source: Store, folder: Path, formats: list[str]) -> None:
    sizes = 1000, 10_000
    stores = [copies(source, folder / str(n), lambda _, frames, n=n: frames >= n) for n in sizes]
    counts = [sum(each.frames for each in store.summaries().values()) for store in stores]
    for format in formats:
        results = []
        for store in stores:
            results.append(command("export", store.path, folder / "out", "--format", format))
            shutil.rmtree(folder / "out")
            os.sync()
        (few, little), (many, much) = results
        print(
            f"{format}: {counts[0]} frames in {few:.1f} s and {little:.0f} MB; {counts[1]} in "
            f"{many:.1f} s and {much:.0f} MB; ratio {many / few:.1f}",
            flush=True,
        )


def fidelity(source: Store, folder: Path, _: list[str]) -> None:
    for format in FORMATS:
        card = export(source, folder / format, format)
        kept, lost = card.total("frames"), card.total("frames_left_out")
        print(f"{format}: {kept} of {kept + lost} frames survive, {card.total('objects')} masks")
    ious = {"Pillow": [], "pycocotools": []}
    for file in folder.glob("coco/annotations/*.json"):
        coco, masks = json.loads(file.read_text()), {}
        for each in coco["annotations"]:
            masks.setdefault(each["image_id"], []).append(each["segmentation"])
        for image in coco["images"]:
            (text,) = folder.glob(f"yolo/labels/*/{Path(image['file_name']).stem}.txt")
            lines, size = text.read_text().splitlines(), (image["width"], image["height"])
            for line, runs in zip(lines, masks.get(image["id"], []), strict=True):
                corners = (np.array(line.split()[1:], float).reshape(-1, 2) * size).ravel().tolist()
                ImageDraw.Draw(drawn := Image.new("1", size)).polygon(corners, 1, 1)
                by_area = rle.decode(rle.frPyObjects([corners], *size[::-1]))[..., 0]
                true = rle.decode(runs) > 0
                for reader, mask in zip(ious, (np.array(drawn), by_area > 0), strict=True):
                    ious[reader].append((mask & true).sum() / (mask | true).sum())
    for reader, values in ious.items():
        print(
            f"YOLO's IoU, filled by {reader}: mean {np.mean(values):.4f}, least {min(values):.3f}"
        )


def dataset(source: Store, folder: Path, _: list[str]) -> None:
    """The PNG side only decodes its four files. The Dataset also blanks, and makes its tensors."""
    one_thread()
    export(source, folder / "png", "frames")
    data, files = Dataset(source.path), []
    for name, index in map(data.source, range(len(data))):
        frame = f"{source.record(name).frame_names[index]}.png"
        files.append(
            [folder / "png" / name / p / frame for p in ("color", "depth", "label", "unsure")]
        )
    times = [
        (
            seconds(lambda i=i: data[i]),
            seconds(lambda i=i: [np.array(Image.open(file)) for file in files[i]]),
        )
        for _ in range(3)
        for i in np.random.default_rng(0).permutation(len(data)).tolist()
    ]
    ours, theirs = 1000 * np.mean(times, axis=0)
    print(f"a frame: Dataset {ours:.1f} ms, PNG {theirs:.1f} ms; ratio {ours / theirs:.2f}")


def report(source: Store, folder: Path, _: list[str]) -> None:
    from tests.report.browser import chromium, wait_for_frame

    store = copies(source, folder / "store", lambda episodes, _: episodes >= 1000)
    for part in ("models", "choices"):
        if (source.path / part).exists():
            shutil.copytree(source.path / part, store.path / part, dirs_exist_ok=True)
    for turn in ("first", "again"):
        print("writing it, {}: {:.0f} s and {:.0f} MB".format(turn, *command("report", store.path)))
    page, opens = store.work / "report/index.html", []
    room = sum(file.stat().st_size for file in page.parent.rglob("*")) / 1e6
    print(f"the page is {page.stat().st_size / 1e6:.1f} MB, and its folder {room:.0f} MB")
    for _ in range(5):
        with chromium() as browser:
            opens.append(seconds(lambda: (browser.get(page.as_uri()), wait_for_frame(browser))))
    print(f"opening it in a new browser: median {np.median(opens):.2f} s, at most {max(opens):.2f}")


def help_time(*_: object) -> None:
    times = [command("--help")[0] for _ in range(10)]
    print(f"jostle --help: median {np.median(times):.2f} s, at most {max(times):.2f}")


def main() -> None:
    parts = {each.__name__: each for each in (help_time, fidelity, dataset, report, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path, help="with labelled episodes")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=list(FORMATS))
    options = parser.parse_args()
    for part in options.parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[part](Store(options.store), Path(folder), options.formats)


if __name__ == "__main__":
    main()
