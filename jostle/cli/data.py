"""Commands that read and write recorded data."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from jostle.cli.display import Display
from jostle.cli.options import AsJson, Frames, SegmenterName, StorePath, open_store
from jostle.core.errors import StoreError
from jostle.core.wording import counted

ExportFormat = Literal["frames", "coco", "yolo", "davis", "msmformer"]


def import_(
    store: StorePath,
    sources: Annotated[
        list[Path],
        typer.Argument(
            metavar="SOURCE...",
            help="Frames folders; OSD, OCID or MSMFormer data; RealSense .bag and .db3 files.",
        ),
    ],
    video: Annotated[
        bool, typer.Option("--video", help="Keep every frame of a recording, not only stills.")
    ] = False,
) -> None:
    """Make an episode of each sequence of frames, and of each recording."""
    from jostle.datasets.read.importing import import_sources

    with Display() as display:
        result = import_sources(store, sources, display, video)
    opened, added, known = open_store(store), result.added, len(result.repeats)
    frames = sum(len(opened.record(name).frame_names) for name in added)
    with_frames = f", with {counted(frames, 'frame')}" if added else ""
    repeats = f" {counted(known, 'repeat')} added nothing." if known else ""
    print(f"Imported {counted(len(added), 'episode')}{with_frames}.{repeats}")
    for name, original in result.repeats.items():
        if name != original:
            print(f"{name} is a repeat of {original}.")
    for name, other in result.shares.items():
        print(f"{name} shares frames with {other}, and so its split.")
    for file in result.passed_over:
        print(f"{file} was not imported: give a recording as a SOURCE of its own.")
    if own := result.self_labeled:
        how_many = counted(len(own), "source")
        print(f"Jostle made the labels of {how_many}: they are not kept as truth.")


def segment(
    frames: Frames,
    out: Annotated[Path, typer.Argument(help="Where to write NAME.png.")],
    model: SegmenterName = "msmformer",
    zoom: Annotated[bool, typer.Option("--zoom", help="Add MSMFormer's zoom-in stage.")] = False,
) -> None:
    """Write a label image for each frame."""
    from jostle.datasets.label_folders import segment_folder
    from jostle.storage.models.loading import load_segmenter

    with Display() as display:
        doubts = segment_folder(frames, lambda: load_segmenter(model, zoom), out, display)
        for frame, doubt in doubts.items():
            if doubt:
                display.say(f"{frame}: objects may be missing or wrong: {doubt}")
    print(f"Wrote {counted(len(doubts), 'label image')} to {out}")


def evaluate(
    predicted: Annotated[Path, typer.Argument(help="A folder of label images.")],
    true: Annotated[Path, typer.Argument(help="The true ones, with the same names.")],
    as_json: AsJson = False,
) -> None:
    """Score label images against true ones, from 0 to 100."""
    from jostle.datasets.label_folders import evaluate_folders

    with Display() as display:
        scores = evaluate_folders(predicted, true, display).as_dict()
    lines = (f"{key:<11} {value:5.1f}" for key, value in scores.items())
    print(json.dumps(scores) if as_json else "\n".join(lines))


def export(
    store: StorePath,
    out: Annotated[Path, typer.Argument(help="The data set's folder.")],
    layout: Annotated[ExportFormat, typer.Option("--format", case_sensitive=False)] = "frames",
) -> None:
    """Write the labelled episodes as a data set. It may be done during a run."""
    from jostle.datasets.export import card, job

    with Display() as display:
        made = job.export(open_store(store), out, layout, display)
    print(f"Exported {counted(made.total('episodes'), 'episode')} as {layout} to {out}")
    for split, counts in made.splits.items():
        episodes = counted(counts["episodes"], "episode")
        print(f"  {split}: {counted(counts['frames'], 'frame')} of {episodes}")
    if frames := made.total("frames_left_out"):
        print(f"Left out, with no sure object: {counted(frames, 'frame')}.")
    for why, key in (("not labelled yet", "unlabeled"), ("excluded", "excluded")):
        if names := made.left_out[key]:
            print(f"Left out, as {why}: {counted(len(names), 'episode')}.")
    print(f"Data card: {out / card.FILES[0]}")


def status(store: StorePath, as_json: AsJson = False) -> None:
    """Say what the store holds, and how its run is doing or why it ended."""
    from jostle.storage import inspection
    from jostle.storage.run.control import RunRecord

    opened = open_store(store)
    facts = inspection.status(opened)
    if as_json:
        print(json.dumps(facts))
        return
    models, quarantined, run = facts.pop("models"), facts.pop("set_aside"), facts.pop("run")
    if run:
        print(f"The run {RunRecord(**run).summary}.")
        if run["faults"]:
            print(f"It has had {counted(run['faults'], 'fault')}. The last: {run['last_fault']}")
    best = facts["best_models"]
    facts["best_models"] = ", ".join(f"{name} ({kind})" for kind, name in best.items())
    facts["excluded"] = len(facts["excluded"])
    for key, value in facts.items():
        print(f"{key.replace('_', ' '):<20} {value}")
    for name, reason in quarantined.items():
        print(f"{name} is set aside, unlabelled: {reason}")
    for model in models[1:]:
        print(opened.models.record(model["name"]).outcome + "; rolled back" * model["rolled_back"])


def verify(
    store: StorePath,
    forget: Annotated[
        bool, typer.Option("--forget-deleted", help="What is gone was deleted on purpose.")
    ] = False,
) -> None:
    """Check every checksum in the store, and that nothing is gone."""
    from jostle.storage import inspection

    opened = open_store(store)
    if forget:
        print(f"Forgot {counted(len(opened.ledger.forget_missing()), 'deleted group')}.")
    with Display() as display:
        problems = inspection.verify(opened, display)
    print("\n".join(problems) or "Every episode, label and model is intact.")
    if problems:
        gone = opened.ledger.missing()
        cure = "; if you deleted them yourself, add --forget-deleted" if gone else ""
        raise StoreError(f"{store}: {len(problems)} damaged or gone, listed above{cure}")
