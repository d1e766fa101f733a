"""Churn, faults and API server restarts, to show that nothing grows without end."""

import os
import random
import time
from typing import Dict, List

from bench.report import row
from bench.rig import Rig, control_plane, memory_mb, wait
from support.kube import ApiError

FLEETS, MAX_NODES = 8, 25
SECONDS_BETWEEN_RESTARTS = 100


class Churn:
    """Fleets get new names as they go, so that whatever is kept by name would pile up."""

    def __init__(self, rig: Rig):
        self.rig, self.dice = rig, random.Random(1)
        self.names: List[str] = []
        self.made = 0
        while len(self.names) < FLEETS:
            self.add_fleet()

    def add_fleet(self) -> None:
        self.made += 1
        self.rig.create_fleet(f"fleet{self.made}", self.dice.randint(1, MAX_NODES))
        self.names.append(f"fleet{self.made}")

    def replace_fleet(self) -> None:
        self.rig.kube.delete("Fleet", self.names.pop(self.dice.randrange(len(self.names))))
        self.add_fleet()

    def scale(self) -> None:
        self.rig.world.edit(self.dice.choice(self.names), nodes=self.dice.randint(0, MAX_NODES))

    def lose_machine(self) -> None:
        with self.rig.cloud.lock:
            machines = self.rig.cloud.machines()
            if machines:
                self.rig.cloud.remove(self.dice.choice(machines))

    def break_calls(self) -> None:
        fail = self.dice.choice([self.rig.cloud.fail_before, self.rig.cloud.fail_after])
        fail(times=self.dice.randint(1, 5), status=self.dice.choice([500, "drop"]))

    def rotate_token(self) -> None:
        self.rig.world.secret(data=self.rig.cloud.rotate())

    def step(self) -> None:
        steps = (self.scale, self.replace_fleet, self.lose_machine, self.break_calls,
                 self.rotate_token)
        self.dice.choices(steps, weights=(20, 5, 8, 6, 1))[0]()


def sample(rig: Rig) -> Dict[str, float]:
    return {"memory": memory_mb(rig.pid), "descriptors": len(os.listdir(f"/proc/{rig.pid}/fd")),
            "cache": (rig.controller.state_dir / "cache.mdb").stat().st_size / 1e3}


def soak(minutes: float) -> None:
    with control_plane() as plane, Rig(plane, pollInterval="2s", settleTime="3s") as rig:
        before = rig.cloud.inventory()
        churn, samples, restarts = Churn(rig), [], 0
        began = time.monotonic()
        while (elapsed := time.monotonic() - began) < 60 * minutes:
            if elapsed > (restarts + 1) * SECONDS_BETWEEN_RESTARTS:
                plane.stop_apiserver()
                plane.start_apiserver()
                restarts += 1
            try:
                churn.step()
            except ApiError as error:
                if error.status not in (429, 503):  # it is still starting
                    raise
            time.sleep(1)
            samples.append(sample(rig))

        rig.cloud.clear_faults()
        for fleet in rig.kube.list("Fleet"):
            rig.kube.request("DELETE", rig.kube.path("Fleet"),
                             fieldSelector=f"metadata.name={fleet['metadata']['name']}")
        rig.kube.delete("Backend", "do")
        wait(lambda: not rig.kube.list("Backend"), every=1)
        left = sum(map(len, rig.cloud.inventory().values())) - sum(map(len, before.values()))

        row(f"Soak of {minutes:g} minutes: machines launched", rig.cloud.machines_made)
        row("API server restarts", restarts)
        row("Things left in the account", left, "", 0)
    third = len(samples) // 3
    for name, unit in ("memory", "MB"), ("descriptors", ""), ("cache", "kB"):
        middle = max(each[name] for each in samples[third:2 * third])
        row(f"Most {name} in the second third", middle, unit)
        row(f"Most {name} in the last third", max(each[name] for each in samples[2 * third:]), unit,
            round(1.05 * middle, 1))
