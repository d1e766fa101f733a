"""Serves one emulator until SIGINT or SIGTERM. The first line of output, in JSON, says where."""

import argparse
import json
import signal
import sys

from . import load, names


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python3 -m emulators", description=__doc__)
    parser.add_argument("cloud", choices=names())
    parser.add_argument("--port", type=int, default=0, help="on 127.0.0.1 (default: any free one)")
    parser.add_argument("--latency", type=float, default=0, metavar="MS", help="of each call")
    parser.add_argument("--boot-time", type=float, metavar="MS", help="of each machine")
    parser.add_argument("--rate-limits", action="store_true", help="enforce the cloud's own")
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    emulator = load(arguments.cloud)(latency=arguments.latency / 1000, keep_calls=False,
                                     rate_limits=arguments.rate_limits)
    if arguments.boot_time is not None:
        emulator.boot_time = arguments.boot_time / 1000

    endings = {signal.SIGINT, signal.SIGTERM}
    signal.pthread_sigmask(signal.SIG_BLOCK, endings)
    try:
        emulator.start(arguments.port)
    except (OSError, OverflowError) as error:
        sys.exit(f"cannot listen on 127.0.0.1:{arguments.port}: {error}")
    print(json.dumps({"url": emulator.url, "backend": emulator.backend_spec(),
                      "secret": emulator.secret_data(), "fleet": emulator.fleet_spec()}),
          flush=True)
    signal.sigwait(endings)
    emulator.stop()


if __name__ == "__main__":
    main()
