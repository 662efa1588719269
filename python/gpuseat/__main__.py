"""`python -m gpuseat` runs the gpuseat command."""

import os
import signal
import sys

# Python ignores these signals. Restore their defaults, or a program that gpuseat runs would ignore
# them too.
for ignored in signal.SIGPIPE, signal.SIGXFSZ:
    signal.signal(ignored, signal.SIG_DFL)
os.execv(os.path.join(os.path.dirname(__file__), "bin", "gpuseat"), ["gpuseat", *sys.argv[1:]])
