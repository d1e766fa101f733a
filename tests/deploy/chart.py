"""Rendering the chart and the kustomization."""

import json
import subprocess

import yaml

from support.paths import REPO, tool

CHART = REPO / "deploy" / "chart"


def helm(*args, check=True, **values):
    given = ["--values=-"] if values else []
    done = subprocess.run([tool("helm"), *map(str, args), *given], input=json.dumps(values),
                          capture_output=True, text=True, timeout=300)
    assert not check or done.returncode == 0, done.stderr
    return done


def parse(text):
    return [obj for obj in yaml.load_all(text, yaml.CSafeLoader) if obj]


def render(namespace="gpufleet-system", chart=CHART, **values):
    return parse(helm("template", "gpufleet", chart, f"--namespace={namespace}",
                      **{"owner": "acme", **values}).stdout)


def kustomize(folder):
    return parse(subprocess.check_output([tool("kubectl"), "kustomize", folder]))


def of_kind(objects, *kinds):
    return [obj for obj in objects if obj["kind"] in kinds]


def pod_of(objects):
    [deployment] = of_kind(objects, "Deployment")
    return deployment["spec"]["template"]["spec"]
