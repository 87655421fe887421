"""Commands for the morning after a run."""

import json
import shlex
from pathlib import Path
from typing import Annotated

import typer

from jostle.cli.display import Display
from jostle.cli.options import AsJson, StorePath, open_store
from jostle.core.wording import counted


def report(
    store: StorePath,
    out: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Default: STORE/work/report.")
    ] = None,
    episodes: Annotated[
        int, typer.Option(min=0, help="How many get pictures, from the most doubtful.")
    ] = 1000,
) -> None:
    """Write a page about the last night, which opens from disk."""
    from jostle.report.page import write_report

    with Display() as display:
        page, answers = write_report(open_store(store), out, episodes, display)
    for answer in answers:
        print(f"{answer.question} {answer.headline}.")
    print(f"Report: {page}")


def exclude(
    store: StorePath,
    episodes: Annotated[list[str], typer.Argument(metavar="EPISODE...")],
    undo: Annotated[bool, typer.Option("--undo", help="Take them back in.")] = False,
    reason: Annotated[str | None, typer.Option(help="Why. The report shows it.")] = None,
) -> None:
    """Keep episodes out of training, the gate and exports. Nothing is deleted."""
    from jostle.storage import exclusions

    opened = open_store(store)
    if undo:
        print(f"Took {counted(len(exclusions.include(opened, episodes)), 'episode')} back in.")
    else:
        new = exclusions.exclude(opened, episodes, reason)
        print(f"Excluded {counted(len(new), 'episode')}. To go back, add --undo.")
        current = opened.models.current().name
        if seen := exclusions.trained_on(opened, current).intersection(new):
            again = shlex.join(["jostle", "finetune", str(store), "--model", "starter"])
            print(
                f"{current}, the current model, has already learnt from {len(seen)} of them. "
                f"`jostle rollback` gives it up, and `{again}` trains without them."
            )
    print(f"{len(opened.excluded())} of the store's {len(opened.episodes())} are excluded.")


def audit(
    store: StorePath,
    folder: Annotated[
        Path | None, typer.Option(help="The sample's place. Default: STORE/audits/sample.")
    ] = None,
    frames: Annotated[
        int | None, typer.Option(min=1, max=1000, help="For a new sample. Default: 20.")
    ] = None,
    all_checked: Annotated[
        bool, typer.Option("--all-checked", help="Count a COCO file's untouched frames as right.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Write held-out frames for a person to correct. Run again, it scores against those."""
    from jostle.report.audit import sample, scoring, wording
    from jostle.vision.metrics import Scores

    opened = open_store(store)
    folder = folder or sample.usual_folder(opened)
    with Display() as display:
        is_new = not (folder / sample.MANIFEST).exists()
        if is_new:
            chosen, record = sample.write(opened, folder, frames or 20, display), None
        else:
            chosen = sample.read(folder)
            if frames and frames != len(chosen):
                display.say(f"It has a sample of {len(chosen)}. For another, give a new --folder.")
            record = scoring.audit(opened, folder, chosen, all_checked, display)
    if as_json:
        scored = record and record.model_dump(mode="json")
        print(json.dumps({"folder": str(folder), "sampled": len(chosen), "scores": scored}))
    elif record is None:
        state = "were written to" if is_new else "wait, with none corrected yet, in"
        print(f"{len(chosen)} held-out frames {state} {folder}\n\n{sample.INSTRUCTIONS}", end="")
    else:
        print(f"True accuracy, on the {len(record.frames)} of {len(chosen)} frames that are done:")
        for name, scores, interval in wording.rows(record):
            mean = f"; their mean is {interval}" if interval else ""
            print(f"    {name:<18}  {Scores(**scores)}{mean}")
        print(wording.caution(record) or "The ranges are 95% intervals, over episodes.")
        if record.unchanged:
            print(f"{record.unchanged} came back as the robot drew them, and count as right.")
