"""`python -m gpuseat` is the gpuseat command."""

import os
import signal
import sys

# Python ignores these, and a program that gpuseat runs would inherit that.
for ignored in signal.SIGPIPE, signal.SIGXFSZ:
    signal.signal(ignored, signal.SIG_DFL)
os.execv(os.path.join(os.path.dirname(__file__), "bin", "gpuseat"), ["gpuseat", *sys.argv[1:]])
