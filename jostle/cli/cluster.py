"""`jostle cluster start` and `stop`."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(help="A Ray node on this machine that outlives runs.", rich_markup_mode=None)


@app.command()
def start(
    store: Annotated[
        Path | None, typer.Argument(metavar="[STORE]", help="To name in the printed line.")
    ] = None,
    listen: Annotated[
        str | None, typer.Option(metavar="IP", help="This machine's, so that nodes can meet.")
    ] = None,
    join: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="The head.")] = None,
    token: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="A copy of the head's.")
    ] = None,
    cpus: Annotated[int | None, typer.Option(min=0, help="For labelling and training.")] = None,
) -> None:
    """Start a head, with a token and by default on loopback; or join one."""
    from jostle.workflow.cluster import persistent_node
    from jostle.workflow.cluster.session import check_reachable

    if join:
        check_reachable(join, "--join ")
    plan = persistent_node.NodePlan(listen, join, token and token.absolute(), cpus)
    head, started = persistent_node.start(plan)
    print(f"The cluster {'has started' if started else 'was running'}. `jostle run` now uses it.")
    if head.jobs is None:
        print(f"This node belongs to the head at {head.address}.")
        return
    if head.plan.listen:
        print(f"To add a machine, copy {head.token} to it, and run there:")
        print(f"jostle cluster start --join {head.address} --token COPY --listen ITS_IP")
    print("To fine-tune on it:" if store else "To fine-tune on it, with STORE's absolute path:")
    print(head.jobs.submit_command(store.absolute() if store else "STORE"))


@app.command()
def stop() -> None:
    """Stop it, and any run or job on it. Other Ray processes are left alone."""
    from jostle.workflow.cluster import persistent_node

    print("The cluster has stopped." if persistent_node.stop() else "No cluster was running.")
