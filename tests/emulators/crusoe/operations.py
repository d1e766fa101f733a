"""Operations: a change is accepted with a 200, and works or fails later."""

from dataclasses import dataclass
from typing import Callable

from .. import route
from .wire import PROJECT, found, timestamp


@dataclass
class Operation:
    id: str
    collection: str
    resource: str
    key: str  # only the access key that started it may read it
    started_at: float
    due_at: float
    effect: Callable | None
    failure: dict | None
    state: str = "IN_PROGRESS"
    was_read: bool = False

    def render(self):
        is_over = self.state != "IN_PROGRESS"
        return {"operation_id": self.id, "state": self.state, "metadata": {"id": self.resource},
                "started_at": timestamp(self.started_at),
                "completed_at": timestamp(self.due_at) if is_over else "",
                **({"result": self.failure or {}} if is_over else {})}


class Operations:
    def __init__(self, *args, **settings):
        super().__init__(*args, **settings)
        self._running = []
        self._next_failures = {}

    def on_account(self, account):
        account.extra["operations"] = {}

    def fail_operation(self, collection, code, message="it did not work"):
        """The next operation on "instances", "disks" or "vpc-firewall-rules" fails."""
        self._next_failures[collection] = {"code": code, "message": message}

    def take_failure(self, collection):
        return self._next_failures.pop(collection, None)

    def operate(self, request, collection, resource, effect=None, failure=None):
        """The reply to a change. `effect` runs when the operation ends, unless it fails."""
        operation = Operation(self.machine_id(self.serial()), collection, resource,
                              request.account.credentials["accessKey"], self.now(),
                              self.now() + self.operation_time, effect,
                              failure or self.take_failure(collection))
        request.account.extra["operations"][operation.id] = operation
        self._running.append(operation)
        return {"operation": operation.render()}

    def catch_up(self):
        due = [operation for operation in self._running if operation.due_at <= self.now()]
        self._running = [operation for operation in self._running if operation not in due]
        for operation in due:
            operation.state = "FAILED" if operation.failure else "SUCCEEDED"
            if operation.effect and not operation.failure:
                operation.effect()
        super().catch_up()

    @route("GET", PROJECT + "/compute/vms/{collection}/operations")
    @route("GET", PROJECT + "/storage/{collection}/operations")
    @route("GET", PROJECT + "/networking/{collection}/operations")
    def list_operations(self, request, project, collection):
        state, resource = request.query.get("state"), request.query.get("resource_id")
        return {"items": [
            each.render() for each in request.account.extra["operations"].values()
            if each.collection == collection and not each.was_read
            and state in (None, each.state) and resource in (None, each.resource)]}

    @route("GET", PROJECT + "/compute/vms/{collection}/operations/{id}")
    @route("GET", PROJECT + "/storage/{collection}/operations/{id}")
    @route("GET", PROJECT + "/networking/{collection}/operations/{id}")
    def get_operation(self, request, project, collection, id):
        operation = found(request.account.extra["operations"].get(id))
        is_mine = operation.key == request.account.credentials["accessKey"]
        found(operation if is_mine and operation.collection == collection else None)
        operation.was_read = operation.state != "IN_PROGRESS"
        return operation.render()
