"""Templates refer to Python's names as text, so mypy does not notice a rename."""

from jinja2 import nodes

from box.portal.rendering import _environment


def test_templates_use_only_defined_filters_and_constants():
    template_names = _environment.list_templates()
    assert "task.html" in template_names
    for template_name in template_names:
        source, _, _ = _environment.loader.get_source(_environment, template_name)
        tree = _environment.parse(source)
        defined = {name.name for name in tree.find_all(nodes.Name) if name.ctx == "store"}
        constants = {name.name for name in tree.find_all(nodes.Name) if name.name.isupper()}
        assert constants - defined - _environment.globals.keys() == set(), template_name
        filters = {node.name for node in tree.find_all(nodes.Filter)}
        assert filters - _environment.filters.keys() == set(), template_name
