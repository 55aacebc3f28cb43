from gi.repository import GLib

from box.client import Local
from desktop.watcher.bus import WatcherService
from desktop.watcher.notifier import Notifier
from desktop.watcher.state import WatcherState
from desktop.watcher.tracker import StateTracker


def main() -> None:
    loop = GLib.MainLoop()

    def start() -> None:
        def publish_state(state: WatcherState) -> None:
            service.publish_state(state)
            notifier.show_state(state)

        tracker = StateTracker(Local(), publish_state)
        notifier = Notifier(tracker.client)

    # Start only after acquiring the bus name: a second watcher would duplicate every notification.
    service = WatcherService(on_name_acquired=start, on_name_lost=loop.quit)
    loop.run()


main()
