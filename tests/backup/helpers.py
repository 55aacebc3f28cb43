"""Helpers that back up and restore a scratch box."""

from box.client import Client, Local
from tools.scratch.box import wait_until

PASSPHRASE = "correct horse battery staple"


def create_client(box):
    return Client(Local(box.home))


def create_backup(box):
    with create_client(box).backups.make(PASSPHRASE) as download:
        return b"".join(download.chunks())


def restore_backup(box, file, **options):
    restored = create_client(box).backups.restore(PASSPHRASE, [file], **options)
    wait_until_started(box)
    return restored


def wait_until_started(box):
    wait_until((box.home / "api.port").exists)


def start_box(make_box, **environment):
    box = make_box(**environment)
    box.start()
    return box
