"""What `gpufleet convert` prints is accepted by the API server."""


def test_published_files_pass_a_dry_run(offline, kube, shared):
    *files, _mistaken = sorted((shared / "fleets" / "dstack").glob("*.yml"))
    assert len(files) == 10
    for path in files:
        converted = offline.json("convert", path)["items"]
        assert "Fleet" in [kube.create(each, dryRun="All")["kind"] for each in converted]
