import sys

from desktop.app.application import Application
from desktop.app.arguments import parse_arguments

if __name__ == "__main__":
    # Parse here too, so that help and usage errors print in this process, not in the primary
    # instance.
    parse_arguments(sys.argv[1:])
    # Every GTK call releases the GIL, then waits up to this interval to reacquire it.
    sys.setswitchinterval(0.0001)
    sys.exit(Application().run(sys.argv))
