import fcntl
import os
import pty
import struct
import subprocess
import termios

from .program import BASE_ENV, GPUSEAT


def on_terminal(*words, columns=80, env=None):
    """Runs gpuseat on a pseudo-terminal that is `columns` wide, and returns its output."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    text = b""
    with subprocess.Popen(
        [GPUSEAT, *map(str, words)], env={**BASE_ENV, **(env or {})}, stdout=theirs, stderr=theirs
    ):
        os.close(theirs)
        try:
            while chunk := os.read(ours, 65536):
                text += chunk
        except OSError:  # Linux reports EIO once the terminal's other end has closed.
            pass
    os.close(ours)
    return text.decode().replace("\r\n", "\n")
