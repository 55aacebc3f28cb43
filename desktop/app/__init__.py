"""The GurtOS app and GurtOS Settings."""

import gi

gi.require_versions({"Adw": "1", "Gdk": "4.0", "Gtk": "4.0"})

APP_ID = "org.gurtos.App"
