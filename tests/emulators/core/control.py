"""Routes under /_emulator/, for scripts that run an emulator as a program.

They act on the first account, need no credentials, and are not logged, delayed or faulted.
"""

from .messages import Refusal
from .routes import route

PREFIX = "/_emulator/"


class Control:
    def _describe(self, machine):
        return {"id": machine.id, "name": machine.name, "type": machine.type,
                "region": machine.region, "state": self.state(machine)}

    @route("GET", PREFIX + "inventory")
    def _control_inventory(self, request):
        return self.inventory()

    @route("GET", PREFIX + "stats")
    def _control_stats(self, request):
        return {"calls": self.call_count, "machines": len(self.account.machines),
                "machinesMade": self.machines_made, "lastLaunch": self.last_launch(),
                "byStatus": self.status_counts, "byHandler": self.handler_counts}

    @route("GET", PREFIX + "machines")
    def _control_machines(self, request):
        return [self._describe(machine) for machine in self.machines()]

    @route("POST", PREFIX + "machines")
    def _control_add_stranger(self, request):
        return 201, self._describe(self.add_stranger(request.query.get("name", "someone-elses")))

    @route("DELETE", PREFIX + "machines/{which}")
    def _control_remove(self, request, which):
        try:
            self.remove(which)
        except LookupError as error:
            raise Refusal(404, str(error)) from None
        return 204, None

    def last_launch(self):
        """When the newest machine that is still there was made; or None."""
        newest = next(reversed(self.account.machines.values()), None)
        return newest and newest.created_at
