"""Rents one real machine on a private control plane, and releases it whatever happens."""

import argparse
import secrets
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

from demo.supervisor import ENDINGS
from live_check.account import Account, Failure
from live_check.report import Report
from live_check.trial import Trial
from support.controller import Controller
from support.controlplane import ControlPlane, scratch_folder
from support.paths import built

INTERRUPTED = 130


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="hack/live-check")
    parser.add_argument("file", metavar="BACKEND_FILE", type=Path)
    parser.add_argument("--gpu", metavar="SPEC")
    parser.add_argument("--allow-endpoint", metavar="HOST", action="append", default=[])
    parser.add_argument("--no-login", action="store_true")
    return parser.parse_args()


def hold_off_signals(report: Report) -> None:
    for number in ENDINGS:
        signal.signal(number, lambda *_: report.tell("Cleaning up first; please wait."))


def stop_at_first_signal(report: Report) -> None:
    def stop(*_: object) -> None:
        hold_off_signals(report)
        raise KeyboardInterrupt

    for number in ENDINGS:
        signal.signal(number, stop)


def run(trial: Trial, report: Report) -> None:
    try:
        is_rented = (report.step("connect", trial.connect) and report.step("choose", trial.choose)
                     and report.step("rent", trial.rent))
        if is_rented and not trial.options.no_login:
            report.step("log in", trial.log_in)
        hold_off_signals(report)
    finally:
        hold_off_signals(report)
        if trial.has_ordered:
            report.step("release", trial.release)
            report.step("disconnect", trial.disconnect)
            report.step("left behind", trial.search)


def check(account: Account, options: argparse.Namespace, report: Report) -> None:
    owner = "lc" + secrets.token_hex(3)
    version = subprocess.check_output([built("gpufleet"), "version"], text=True).splitlines()[0]
    report.lines.append(f"Live check of {account.type} with {version}, as the owner {owner}")
    report.tell(f"All that is made will have -{owner}- in its name. Starting a control plane...")
    with ExitStack() as stack:
        folder = scratch_folder("gpufleet-live-")
        stack.callback(shutil.rmtree, folder)
        plane = stack.enter_context(ControlPlane(folder, controller_manager=False))
        controller = Controller(plane, folder, "default", kubeconfig=plane.kubeconfig, owner=owner,
                                allow_endpoint=options.allow_endpoint).start()
        stack.callback(controller.close)
        run(Trial(account, options, report, plane, controller), report)


def main() -> int:
    options = read_options()
    try:
        account = Account(options.file)
    except Failure as failure:
        sys.exit(f"live-check: {failure}")

    report = Report(account.secret_texts())
    stop_at_first_signal(report)
    try:
        check(account, options, report)
    except KeyboardInterrupt:
        return INTERRUPTED
    finally:
        with suppress(OSError):
            print(report.text())
    return 1 if report.has_failed else 0


if __name__ == "__main__":
    sys.exit(main())
