import argparse
import sys

from tools.scratch.box import ScratchBox
from tools.scratch.machine import isolate_process, mount_data_partition
from tools.soak.assertions import InvariantError
from tools.soak.soak import Soak, SoakConfig, prepare_box

_FILESYSTEMS = ["btrfs", "ext4"]
_BASE_DISK_MB = 1000
_DISK_MB_PER_TASK = 1


def main() -> None:
    parser = argparse.ArgumentParser(
        "just soak", formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--tasks", type=_parse_positive_int, default=1000, help="on each filesystem")
    add(
        "--at-once",
        dest="concurrency",
        type=_parse_positive_int,
        default=50,
        help="concurrent tasks",
    )
    add("--kills", type=int, default=10, help="on each filesystem")
    add("--time-limit", type=_parse_positive_int, default=10, help="seconds until a task times out")
    add("--on", nargs="+", choices=_FILESYSTEMS, default=_FILESYSTEMS, help="filesystems")
    add("--seed", type=int, default=1, help="determines the tasks, but not their scheduling")
    arguments = parser.parse_args()
    config = SoakConfig(
        arguments.tasks, arguments.concurrency, arguments.kills, arguments.time_limit
    )
    for filesystem in arguments.on:
        _run_soak(filesystem, config, arguments.seed)


def _run_soak(filesystem: str, config: SoakConfig, seed: int) -> None:
    root = isolate_process() / filesystem
    with mount_data_partition(
        filesystem, _BASE_DISK_MB + config.tasks * _DISK_MB_PER_TASK, root / "disk"
    ) as disk:
        box = ScratchBox(root, BOX_HOME=disk / "state")
        prepare_box(box, config)
        with box:
            try:
                report = Soak(box, config, f"{seed} {filesystem}").run()
            except InvariantError as error:
                sys.exit(
                    f"{box.service_log.read_text()}\nFailed on {filesystem}, seed {seed}. {error}"
                )
    print(
        filesystem, *(f"  {name:<14}{text}" for name, text in report.items()), sep="\n", flush=True
    )


def _parse_positive_int(text: str) -> int:
    if (number := int(text)) < 1:
        raise ValueError(text)
    return number


main()
