"""The helpers that decide whether other tests pass can make them fail."""

import itertools

import pytest

from support import metrics
from support.controller import Controller
from support.wait import consistently, eventually


def test_eventually_returns_what_it_waited_for():
    answers = iter([{}, {"phase": None}, {"phase": "Ready"}])
    assert eventually(lambda: next(answers)["phase"]) == "Ready"


def test_eventually_says_what_it_waited_for_and_what_it_saw():
    def three_nodes():
        assert len("ab") == 3

    with pytest.raises(AssertionError, match=r"(?s)def three_nodes.*assert 2 == 3"):
        eventually(three_nodes, timeout=0)


def test_none_holds_only_from_a_function_of_assertions():
    def asserts():
        assert len("ab") == 2

    def finds_nothing():
        assert len("ab") == 2
        return {}.get("phase")

    eventually(asserts, timeout=0)
    for check in finds_nothing, lambda: None:
        with pytest.raises(AssertionError, match="it returned None"):
            eventually(check, timeout=0)


def test_consistently_fails_when_the_check_stops_holding():
    polls = itertools.count()
    with pytest.raises(AssertionError, match="not so: few polls"):
        consistently(lambda: next(polls) < 2, "few polls", duration=60)


def test_samples_are_summed_by_label():
    text = '# TYPE up gauge\nup{a="x",b="1"} 2\nup{a="x",b="2"} 3\nup{a="y"} 5\nupper 7\n'
    assert metrics.total(text, "up") == 10
    assert metrics.total(text, "up", a="x") == 5
    assert metrics.total(text, "up", a="z") == 0


@pytest.mark.parametrize("on_sigterm, complaint", [
    ("exit 3", "answered SIGTERM with status 3"),
    ("echo ==1==ERROR: LeakSanitizer: detected memory leaks; exit 0", "detected memory leaks"),
    ("echo a.c:1:2: runtime error: shift exponent; exit 0", "a.c:1:2: runtime error"),
])
def test_an_unclean_controller_fails_its_test(tmp_path, on_sigterm, complaint):
    program = tmp_path / "program"
    program.write_text(f"#!/bin/sh\ntrap '{on_sigterm}' TERM\necho up\n"
                       "while :; do sleep 0.05; done\n")
    program.chmod(0o755)
    controller = Controller(None, tmp_path, "test", program, kubeconfig="unused").start(wait=False)
    eventually(lambda: "up" in controller.log)

    with pytest.raises(AssertionError, match=complaint):
        controller.close()
