"""The test session: GNOME from Debian 13 on a virtual display, beside a scratch box."""
