"""Downloads the test session's dependencies in advance, because the tests have no network."""

from concurrent.futures import ThreadPoolExecutor

from tools.commands import exit_on_failure
from tools.desktop.tree import get_gnome_tree, get_python_layer


def main() -> None:
    with ThreadPoolExecutor() as executor:
        for future in [executor.submit(get_gnome_tree), executor.submit(get_python_layer)]:
            future.result()


exit_on_failure(main)
