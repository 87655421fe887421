"""Watch what the simulated arm really touches."""

from collections import Counter

import numpy as np

from jostle.sim.panda import FINGERS

HAND = 8


def watch_contacts(cell):
    """Returns a count of the steps with each kind of contact, and the hand's speed at each
    touch of an object that was not touched in the last second. Both grow as the cell runs."""
    world, arm, step = cell.world, cell.arm.body, cell.world.step
    counts, speeds, last_touched = Counter(), [], {}

    def watched_step(steps=1):
        for _ in range(steps):
            step()
            counts["steps"] += 1
            pressing = {(c[3], c[2]) for c in world.bullet.getContactPoints(arm) if c[9] > 0}
            for link, body in pressing:
                kind = "fingers" if link in FINGERS else "other links"
                held = cell.gripper.squeezing and any((each, body) in pressing for each in FINGERS)
                kind = "load against the palm" if held and link == HAND else kind
                counts[kind if body in cell.objects else "furniture"] += 1
                if (counts["steps"] - last_touched.get(body, -np.inf)) * world.time_step > 1:
                    speeds.append(np.linalg.norm(world.bullet.getLinkState(arm, HAND, 1)[6]))
                last_touched[body] = counts["steps"]

    world.step = watched_step
    return counts, speeds
