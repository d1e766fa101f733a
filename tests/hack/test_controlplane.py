"""The control plane behaves as the suites that stand on it assume."""

import pytest

from support.kube import ApiError, manifest
from support.wait import eventually


def test_garbage_is_collected(kube):
    uid = kube.create(manifest("ConfigMap", "parent"))["metadata"]["uid"]
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "parent", "uid": uid}
    kube.create(manifest("ConfigMap", "child", metadata={"ownerReferences": [owner]}))
    kube.delete("ConfigMap", "parent")
    eventually(lambda: not kube.find("ConfigMap", "child"))


def test_a_service_account_starts_without_rights(plane, kube, namespace):
    token = eventually(lambda: kube.token_for("default"))
    with pytest.raises(ApiError) as refusal:
        plane.client(namespace, token).list("Secret")
    assert refusal.value.status == 403


def test_restore_goes_back_in_time_and_compaction_forgets(private_plane, kube):
    first = kube.create(manifest("ConfigMap", "before"))["metadata"]["resourceVersion"]
    kube.patch("ConfigMap", "before", {"data": {"changed": "yes"}})
    private_plane.compact()
    snapshot = private_plane.snapshot()
    kube.create(manifest("ConfigMap", "after"))

    private_plane.restore(snapshot)

    assert [each["metadata"]["name"] for each in kube.list("ConfigMap")] == ["before"]
    with pytest.raises(ApiError) as refusal:
        kube.list("ConfigMap", resourceVersion=first, resourceVersionMatch="Exact")
    assert refusal.value.status == 410
