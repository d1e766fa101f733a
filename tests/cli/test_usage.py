"""Help, exit statuses and completion, as a user meets them."""

import json
import os
import re
import shutil
import subprocess

import pytest
import yaml

from support.paths import tool


@pytest.fixture
def call(program, tmp_path):
    """Runs a command line with gpufleet on the PATH, under each of its names."""
    for name in "gpufleet", "kubectl-gpufleet", "kubectl_complete-gpufleet":
        (tmp_path / name).symlink_to(program("gpufleet"))
    env = {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}", "HOME": str(tmp_path),
           "KUBECONFIG": str(tmp_path / "none")}

    def run(*argv, status=0):
        result = subprocess.run(argv, env=env, cwd=tmp_path, capture_output=True, text=True,
                                timeout=60)
        assert result.returncode == status, result.stderr
        return result

    return run


def test_every_command_has_help_that_fits_the_page(call):
    overview = call("gpufleet", "--help").stdout
    commands = re.findall(r"^  (\w+)  ", overview.split("Commands:")[1], re.MULTILINE)
    assert {"completion", "version"} <= set(commands)
    for command in commands:
        text = call("gpufleet", command, "-h").stdout
        assert f"gpufleet {command} [flags]" in text
        assert "--kubeconfig FILE" in text
        assert max(map(len, text.splitlines())) <= 100
    assert call("gpufleet", "help", commands[-1]).stdout == text


@pytest.mark.parametrize("words, message", [
    ([], "Usage:"),
    (["verison"], 'did you mean "version"?'),
    (["version", "--ouput=json"], 'did you mean --output?\nSee "gpufleet version --help"'),
    (["version", "extra"], 'unexpected argument "extra"'),
    (["completion"], "completion needs SHELL"),
    (["completion", "csh"], "one of bash, zsh, fish"),
])
def test_wrong_usage_exits_2(call, words, message):
    result = call("gpufleet", *words, status=2)
    assert message in result.stderr
    assert not result.stdout


def test_version_in_each_format(call):
    version = json.loads(call("gpufleet", "-ojson", "version").stdout)["version"]
    assert yaml.safe_load(call("gpufleet", "version", "-o", "yaml").stdout) == {"version": version}
    assert call("gpufleet", "--version").stdout == f"gpufleet {version}\n"


def test_output_that_cannot_be_written_exits_1(call):
    assert "No space left" in call("sh", "-c", "gpufleet version >/dev/full", status=1).stderr


def test_as_a_kubectl_plugin(call):
    assert "kubectl gpufleet COMMAND" in call(tool("kubectl"), "gpufleet", "--help").stdout
    completed = call(tool("kubectl"), "__complete", "gpufleet", "version", "-o", "")
    assert completed.stdout.split() == ["json", "yaml", ":4"]


def test_paths_are_left_to_the_shell(call):
    assert call("gpufleet", "__complete", "--kubeconfig", "").stdout == ":0\n"


# zsh completes only at a terminal, so its own functions are replaced by ones that print.
SHELLS = {
    "bash": """source <(gpufleet completion bash)
        COMP_LINE=$0 COMP_POINT=${#0}; _gpufleet; printf '%s\\n' "${COMPREPLY[@]}" """,
    "zsh": """compdef() { : }; compset() { : }; _describe() { print -l -- ${${(P)2}%%:*} }
        source <(gpufleet completion zsh); words=("${(@s: :)0}"); CURRENT=$#words; _gpufleet""",
    "fish": """gpufleet completion fish | source
        complete -C $argv[1] | cut -f1 | sed 's/.*=//' """,
}


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize("line, expected", [
    ("gpufleet -n x vers", ["version"]),
    ("gpufleet version --out", ["--output"]),
    ("gpufleet version --output=y", ["yaml"]),
    ("gpufleet completion ", ["bash", "fish", "zsh"]),
])
def test_completion(call, shell, line, expected):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    assert sorted(call(shell, "-c", SHELLS[shell], line).stdout.split()) == expected
