"""Widget factories. All text is rendered as plain text, never as markup."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from gi.repository import Adw, Gio, GLib, Gtk, Pango

from box.formatting import escape_control_characters, escape_single_line

type Action = Callable[[], object]

# A hyphen inserted at a line break would look like part of the text.
_NO_HYPHENS = Pango.AttrList()
_NO_HYPHENS.insert(Pango.attr_insert_hyphens_new(False))


def create_label(text: str = "", style: str = "", **properties: Any) -> Gtk.Label:
    """Create a label that wraps, inside a word if necessary."""
    defaults: dict[str, Any] = {"wrap": True, "wrap_mode": Pango.WrapMode.WORD_CHAR, "xalign": 0}
    defaults["attributes"] = _NO_HYPHENS
    return add_css_classes(
        Gtk.Label(label=escape_control_characters(text), **defaults | properties), style
    )


def create_ellipsized_label(text: str = "", style: str = "", **properties: Any) -> Gtk.Label:
    defaults: dict[str, Any] = {"ellipsize": Pango.EllipsizeMode.END, "xalign": 0}
    return add_css_classes(
        Gtk.Label(label=escape_single_line(text), **defaults | properties), style
    )


def truncate_text(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else f"{text[:max_length]}…"


def add_css_classes[W: Gtk.Widget](widget: W, style: str) -> W:
    for name in style.split():
        widget.add_css_class(name)
    return widget


def set_accessible_name[W: Gtk.Widget](widget: W, name: str) -> W:
    """Set the name that screen readers announce, and return `widget`."""
    widget.reset_relation(Gtk.AccessibleRelation.LABELLED_BY)
    widget.update_property([Gtk.AccessibleProperty.LABEL], [escape_single_line(name)])
    return widget


def create_vbox(*children: Gtk.Widget, style: str = "", **properties: Any) -> Gtk.Box:
    return create_hbox(*children, style=style, orientation=Gtk.Orientation.VERTICAL, **properties)


def create_hbox(*children: Gtk.Widget, style: str = "", **properties: Any) -> Gtk.Box:
    box = Gtk.Box(**properties)
    for child in children:
        box.append(child)
    return add_css_classes(box, style)


def create_button(text: str, on_click: Action, style: str = "", **properties: Any) -> Gtk.Button:
    """Create a button. An underscore in `text` marks its mnemonic."""
    button = Gtk.Button(label=text, use_underline=True, valign=Gtk.Align.CENTER, **properties)
    button.connect("clicked", lambda _: on_click())
    return add_css_classes(button, style)


def create_icon_button(icon: str, name: str, on_click: Action) -> Gtk.Button:
    button = Gtk.Button(
        icon_name=icon, tooltip_text=escape_single_line(name), valign=Gtk.Align.CENTER
    )
    button.connect("clicked", lambda _: on_click())
    return add_css_classes(set_accessible_name(button, name), "flat")


def create_action_row(
    title: str, subtitle: str = "", *suffixes: Gtk.Widget, icon: str | None = None
) -> Adw.ActionRow:
    row = Adw.ActionRow(use_markup=False)
    row.set_title(escape_single_line(title))
    row.set_subtitle(escape_control_characters(subtitle))
    if icon:
        row.add_prefix(Gtk.Image(icon_name=icon))
    for suffix in suffixes:
        row.add_suffix(suffix)
    return row


def create_boxed_list(rows: Iterable[Gtk.Widget] = ()) -> Gtk.ListBox:
    list_box = add_css_classes(Gtk.ListBox(selection_mode=Gtk.SelectionMode.NONE), "boxed-list")
    for row in rows:
        list_box.append(row)
    return list_box


def create_section(heading: str, *children: Gtk.Widget) -> Gtk.Box:
    title = create_label(heading, "heading", accessible_role=Gtk.AccessibleRole.HEADING)
    return create_vbox(title, *children, spacing=9)


def create_card(*children: Gtk.Widget, style: str = "") -> Gtk.Box:
    return create_vbox(*children, style=f"card padded {style}", spacing=9)


def create_toolbar_view(
    content: Gtk.Widget, header: Adw.HeaderBar | None = None
) -> Adw.ToolbarView:
    view = Adw.ToolbarView(content=content)
    view.add_top_bar(header or Adw.HeaderBar())
    return view


def create_scrolled_window(child: Gtk.Widget, **properties: Any) -> Gtk.ScrolledWindow:
    return Gtk.ScrolledWindow(child=child, hscrollbar_policy=Gtk.PolicyType.NEVER, **properties)


def create_breakpoint(max_width: int) -> Adw.Breakpoint:
    return Adw.Breakpoint(condition=Adw.BreakpointCondition.parse(f"max-width: {max_width}sp"))


def set_status_page(page: Adw.StatusPage, icon: str, title: str, text: str) -> None:
    page.set_icon_name(icon)
    page.set_title(title)
    page.set_description(GLib.markup_escape_text(escape_control_characters(text)))


def add_actions(target: Gio.ActionMap, actions: Mapping[str, Action]) -> None:
    for name, callback in actions.items():
        action = Gio.SimpleAction(name=name)
        action.connect("activate", lambda *_, callback=callback: callback())
        target.add_action(action)


class Slot(Adw.Bin):
    """Rebuilds its child only when the arguments change, to preserve focus and selection."""

    def __init__(self) -> None:
        super().__init__(visible=False)
        self._rendered_state: object = None

    def update_child(self, build: Callable[..., Gtk.Widget | None], *arguments: object) -> None:
        if (build, arguments) != self._rendered_state:
            self._rendered_state = build, arguments
            self.set_child(build(*arguments))
            self.set_visible(self.get_child() is not None)

    def clear_child(self) -> None:
        self.update_child(lambda: None)


class ErrorNotice(Adw.Bin):
    """Shows a form's error message, and announces it to screen readers."""

    def __init__(self) -> None:
        super().__init__(visible=False)

    def set_message(self, text: str | None) -> None:
        self.set_child(create_label(text or "", "notice red padded"))
        self.set_visible(bool(text))
        if text:
            self.announce(escape_control_characters(text), Gtk.AccessibleAnnouncementPriority.HIGH)
