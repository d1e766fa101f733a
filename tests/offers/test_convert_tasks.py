"""A converted dstack task does what it did there, or `convert` says why it cannot."""

import os
import subprocess

import pytest
import yaml

RANK_ENV = {"GPUFLEET_NODES": "2", "GPUFLEET_NODE_RANK": "1", "GPUFLEET_GPUS": "16",
            "GPUFLEET_GPUS_PER_NODE": "8", "GPUFLEET_MASTER_ADDR": "10.0.0.1",
            "GPUFLEET_NODE_ADDRS": "10.0.0.1 10.0.0.2", "GPUFLEET_HOSTFILE": "/hostfile"}
SHELLS = pytest.mark.parametrize("shell", [["bash", "-eo", "pipefail"], ["sh", "-e"]], ids=str)


@pytest.fixture
def task(convert):
    def run(*flags, **keys):
        file = {"type": "task", "name": "train", "image": "base", "commands": ["true"], **keys}
        return convert("", *flags, file=yaml.safe_dump(file))
    return run


def execute(spec, shell=("sh", "-e"), **options):
    literals = {each["name"]: each["value"] for each in spec["env"] if "value" in each}
    return subprocess.run([*shell, "-c", spec["command"]], text=True, capture_output=True,
                          env={"PATH": os.defpath, **RANK_ENV, **literals}, **options)


def test_every_field_with_an_equivalent_is_carried_over(task):
    spec = task(nodes=2, priority=7, max_duration=7200, stop_duration="5m", working_dir="/app",
                startup_order="workers-first", stop_criteria="master-done", spot_policy="spot",
                retry={"on_events": ["interruption"]}, backends=["aws"], env={"EPOCHS": 3},
                repos=[{"url": "https://example.com/a.git", "branch": "dev"}],
                volumes=["checkpoints:/out"], resources={"gpu": "H100:8", "shm_size": "16GB"}).spec
    del spec["command"]
    assert spec == {
        "nodes": 2, "priority": 7, "image": "base", "maxDuration": "2h", "workingDir": "/app",
        "terminationGracePeriod": "5m", "startOrder": "WorkersFirst", "stopWhen": "MasterDone",
        "retry": {"limit": 3, "onError": False},
        "env": [{"name": "DSTACK_RUN_NAME", "value": "train"}, {"name": "EPOCHS", "value": "3"}],
        "repo": {"url": "https://example.com/a.git", "ref": "dev"},
        "machines": {
            "backends": ["aws"], "spotPolicy": "Spot",
            "resources": {"gpu": "H100:8", "cpu": "2..", "memory": "8GB..", "disk": "100GB.."},
            "volumes": [{"name": "data0", "size": "100GB", "mountPath": "/out",
                         "reclaimPolicy": "Retain"}]}}


@SHELLS
def test_dstacks_variables_reach_a_child_process(task, shell):
    names = "RUN_NAME NODES_NUM NODE_RANK GPUS_NUM GPUS_PER_NODE MASTER_NODE_IP MPI_HOSTFILE " \
            "NODES_IPS"
    spec = task(commands=["printenv " + " ".join(f"DSTACK_{name}" for name in names.split())]).spec
    assert execute(spec, shell).stdout == "train\n2\n1\n16\n8\n10.0.0.1\n/hostfile\n" \
                                          "10.0.0.1\n10.0.0.2\n"


@SHELLS
@pytest.mark.parametrize("commands, status, output", [
    (["cd /", "pwd"], 0, "/\n"),
    (["false && true", "echo next"], 1, ""),
    (["echo a", "false\necho b"], 0, "a\nb\n"),
    (["yes | head -n 1"], 0, "y\n"),
    (["echo a &", "wait # for it", "cat <<END\nb\nEND", "exit 3"], 3, "a\nb\n"),
])
def test_commands_succeed_and_fail_as_in_dstack(task, shell, commands, status, output):
    done = execute(task(commands=commands).spec, shell)
    assert (done.returncode, done.stdout) == (status, output)


def test_an_entrypoint_gets_the_commands_as_arguments(task):
    spec = task(entrypoint="printf '<%s>'", commands=["a b", "$c"]).spec
    assert execute(spec).stdout == "<a b><$c>"


def test_no_image_means_dstacks_own_with_its_python(convert):
    spec = convert(file="type: task\npython: 3.10\ncommands: [x]\nresources: {gpu: 24GB}").spec
    assert spec["image"].startswith("dstackai/base:") and "-p 3.10 " in spec["command"]
    assert spec["machines"]["resources"]["gpu"] == "nvidia:24GB"
    assert spec["retry"] == {"limit": 0}


def test_credentials_go_into_secrets_and_are_not_printed(task):
    result = task("-n", "ml", image="registry.example.com/base",
                  env=["FROM_SHELL", "A=${{ secrets.a }}", "HF_TOKEN=hunter2", "MAX_TOKENS=5"],
                  registry_auth={"username": "$oauthtoken", "password": "hunter2"},
                  repos=["https://me:hunter2@example.com:8443/a.git"])
    assert "hunter2" not in result.stderr + str(result.manifests)
    assert [each["name"] for each in result.spec["env"] if "secretKeyRef" in each] == \
        ["FROM_SHELL", "A", "HF_TOKEN"]
    assert result.spec["repo"] == {"url": "https://example.com:8443/a.git",
                                   "secretRef": {"name": "train-repo"}}
    assert result.spec["imagePullSecrets"] == [{"name": "train-registry"}]
    assert '--from-literal=HF_TOKEN="${HF_TOKEN:?}" -n ml' in result.stderr
    assert "--docker-username='$oauthtoken'" in result.stderr


def test_a_local_repo_becomes_its_origin(task, tmp_path):
    subprocess.run(["git", "init", "-qb", "topic", tmp_path], check=True)
    assert "finds no origin" in task(repos=[str(tmp_path)]).stderr
    subprocess.run(["git", "-C", tmp_path, "remote", "add", "origin", "git@example.com:a.git"],
                   check=True)
    result = task(repos=[f"{tmp_path}:/src"])
    assert result.spec["repo"] == {"url": "git@example.com:a.git", "ref": "topic",
                                   "secretRef": {"name": "train-repo"}}
    assert result.spec["workingDir"] == "/src" and "push your changes" in result.stderr


def test_files_end_up_where_dstack_puts_them(task, tmp_path):
    result = task(files=["a.py", "conf/b.yaml", "c:it's here/d"],
                  commands=["cat a.py conf/b.yaml \"it's here/d\""])
    for key in "a.py", "b.yaml", "c":
        (tmp_path / key).write_text(key)
    assert result.spec["files"] == {"configMap": "train-files"}
    assert execute(result.spec, cwd=tmp_path).stdout == "a.pyb.yamlc"


def test_a_credential_is_known_by_its_name_or_its_look(task):
    secret = ["hf_token=hunter2", "GITHUB_PAT=hunter2", "DB_PASS=hunter2", "PGPASSWORD=hunter2",
              "WANDB_APIKEY=hunter2", "DB=postgres://me:hunter2@db/a", f"WRITER=hf_{'hunter2' * 5}"]
    plain = ["TOKEN_LIMIT=5", "MONKEY=1", "COMPAT=1", "URL=http://db:80/a@b", "DATA=hf_data"]
    result = task(env=secret + plain)
    assert "hunter2" not in result.stderr + str(result.manifests)
    assert sum("secretKeyRef" in each for each in result.spec["env"]) == len(secret)


def test_a_dev_environment_is_a_run_that_stays_up(convert):
    file = "type: dev-environment\nname: box\nimage: base\ninactivity_duration: 2h\n"
    result = convert(file=f"{file}ports: [8888, '80:8080']")
    assert "command" not in result.spec and result.spec["idleTimeout"] == "2h"
    assert "ssh grun/box -L 8888:localhost:8888 -L 80:localhost:8080" in result.stderr
    assert convert(file=f"{file}init: [make]").spec["command"].endswith(
        "make &&\nexec sh -c 'while :; do sleep 86400; done'\n")


def test_one_fleet_is_shared(task):
    spec = task(fleets=["pool"], creation_policy="reuse").spec
    assert spec["fleet"] == "pool" and "machines" not in spec


def test_a_task_for_containers_rents_its_own_with_its_image_and_its_price(task):
    result = task(fleets=["pool"], backends=["runpod", "vastai"], max_price=4.5)
    assert "fleet" not in result.spec and result.spec["machines"]["maxPrice"] == 4.5
    assert "copy that fleet's limits" in result.stderr


@pytest.mark.parametrize("keys, lacks", [({"nodes": 2}, "placement"),
                                         ({"volumes": ["a:/b"]}, "volumes")])
def test_a_backend_that_cannot_run_the_task_is_named(task, keys, lacks):
    said = task(backends=["runpod", "kubernetes"], **keys).stderr
    assert f"runpod will not be used; gpufleet has no {lacks}" in said and "kubernetes" not in said


@pytest.mark.parametrize("keys, says", [
    ({"comands": []}, "did you mean commands?"), ({"commands": []}, "commands: give one"),
    ({"commands": [{"a": "b"}]}, "quote it"), ({"commands": ["${{ x }}"]}, "does not fill in"),
    ({"nodes": 0}, "nodes: expected"), ({"groups": []}, "are alike"), ({"docker": True}, "Docker"),
    ({"schedule": {"cron": "0 0 * * *"}}, "CronJob"), ({"fleets": ["a", "b"]}, "one fleet"),
    ({"creation_policy": "reuse"}, "name the fleet"), ({"volumes": ["/mnt:/b"]}, "cannot mount"),
    ({"files": ["~/.ssh/id_rsa"]}, "credential"), ({"files": ["/usr"]}, "not a file"),
    ({"env": ["a b=c"]}, "env: a name"), ({"env": ["A=1", "A=2"]}, "set twice"),
    ({"python": "3.12"}, "cannot be used with"), ({"ports": ["x"]}, "list of ports"),
    ({"max_duration": "soon"}, "expected a duration"), ({"retry": 3}, "retry: expected"),
    ({"repos": ["https://a/b", "https://a/c"]}, "list of one"), ({"ide": "vscode"}, "unknown key"),
])
def test_what_would_change_the_meaning_is_refused(task, keys, says):
    result = task(**keys)
    assert result.manifests == [] and says in result.stderr
