// The top bar's button. The watcher supplies the text of both labels.

import Atk from 'gi://Atk';
import Clutter from 'gi://Clutter';
import Gio from 'gi://Gio';
import Shell from 'gi://Shell';
import St from 'gi://St';

import {Extension} from 'resource:///org/gnome/shell/extensions/extension.js';
import * as Main from 'resource:///org/gnome/shell/ui/main.js';
import * as PanelMenu from 'resource:///org/gnome/shell/ui/panelMenu.js';

import {installBannerWorkarounds} from './banners.js';

const WATCHER = 'org.gurtos.Watcher';
const ACTIVATION_KEYS = [Clutter.KEY_Return, Clutter.KEY_KP_Enter, Clutter.KEY_space];

const findApp = () => Shell.AppSystem.get_default().lookup_app('org.gurtos.App.desktop');

function openApp() {
    Main.overview.hide();
    // `activate` could raise Settings, which is the same app.
    findApp().launch(0, -1, Shell.AppLaunchGpu.APP_PREF);
    return Clutter.EVENT_STOP;
}

function isActivationEvent(event) {
    if (event.type() === Clutter.EventType.KEY_PRESS)
        return ACTIVATION_KEYS.includes(event.get_key_symbol());
    return [Clutter.EventType.BUTTON_RELEASE, Clutter.EventType.TOUCH_END].includes(event.type());
}

export default class Indicator extends Extension {
    enable() {
        const centred = {y_align: Clutter.ActorAlign.CENTER};
        this._activityLabel = new St.Label(centred);
        this._approvalLabel = new St.Label({...centred, style_class: 'gurtos-needs'});
        const icon = new St.Icon({icon_name: 'org.gurtos.App-symbolic', style_class: 'system-status-icon'});
        const row = new St.BoxLayout({style_class: 'gurtos-indicator'});
        [icon, this._activityLabel, this._approvalLabel].forEach(child => row.add_child(child));

        this._button = new PanelMenu.Button(0.5, 'GurtOS', true);
        this._button.accessible_role = Atk.Role.PUSH_BUTTON;
        this._button.add_child(row);
        this._button.connect('event', (_, event) => isActivationEvent(event) && openApp());
        Main.panel.addToStatusArea(this.uuid, this._button);

        this._watcher = new Gio.DBusProxy({
            g_connection: Gio.DBus.session,
            g_name: WATCHER,
            g_object_path: '/org/gurtos/Watcher',
            g_interface_name: WATCHER,
            g_flags: Gio.DBusProxyFlags.DO_NOT_AUTO_START,
        });
        this._watcher.connectObject('g-properties-changed', () => this._syncProperties(), this._button);
        this._watcher.init_async(0, null, () => this._button && this._syncProperties());
        this._syncProperties();
        installBannerWorkarounds(findApp(), this._button);
    }

    disable() {
        this._button.destroy();
        this._button = this._activityLabel = this._approvalLabel = this._watcher = null;
    }

    _syncProperties() {
        const [status, activityText, approvalText] = ['Standing', 'Doing', 'Needs'].map(
            name => this._watcher.get_cached_property(name)?.unpack() ?? '');
        this._button.visible = status === 'owner' || status === 'offline';
        this._button.accessible_name = ['GurtOS', activityText, approvalText].filter(Boolean).join(', ');
        this._activityLabel.set({text: activityText, visible: activityText !== ''});
        this._approvalLabel.set({text: approvalText, visible: approvalText !== ''});
    }
}
