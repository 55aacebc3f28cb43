// Workarounds for four GNOME Shell 48 bugs that affect approval notifications.

import Shell from 'gi://Shell';

import * as Main from 'resource:///org/gnome/shell/ui/main.js';

const defer = callback => Promise.resolve().then(callback);

function restoreWindowFocus() {
    if (!global.display.focus_window && !Main.modalCount)
        global.display.focus_default_window(global.display.get_current_time_roundtrip());
}

function closeShellOverlays() {
    Main.overview.hide();
    Main.panel.closeCalendar();
}

function closeOverlaysOnActivate(source, owner) {
    const connectActivated = notification => notification.connectObject('activated', closeShellOverlays, owner);
    source.notifications.forEach(connectActivated);
    source.connectObject('notification-added', (_, notification) => connectActivated(notification), owner);
}

// The signal handlers stay connected until `owner` is destroyed.
export function installBannerWorkarounds(app, owner) {
    const tray = Main.messageTray;
    // Banner buttons cannot receive keyboard focus.
    tray._bannerBin.connectObject('child-added',
        (_, banner) => banner._actions.forEach(button => button.set({can_focus: true})), owner);
    // After a banner hides without animation, as an answered one does, the next is never shown.
    tray.connectObject('hide', () => defer(() => tray._updateState()), owner);
    // An action counts as an app launch, which drops the focus for a window that never opens.
    app.connectObject('notify::state',
        () => app.state === Shell.AppState.STARTING && defer(restoreWindowFocus), owner);
    // The notification list stays open over the window that a click in it opened.
    const patchSource = source => source.app === app && closeOverlaysOnActivate(source, owner);
    tray.getSources().forEach(patchSource);
    tray.connectObject('source-added', (_, source) => patchSource(source), owner);
}
