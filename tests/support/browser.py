import re
import shutil
import tempfile

from .program import execute, need


def in_chromium(page, *flags, fragment=""):
    chromium = need(shutil.which("chromium") or shutil.which("google-chrome"), "Chromium")
    with tempfile.TemporaryDirectory() as home:
        done = execute(
            chromium,
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-background-networking",
            "--host-resolver-rules=MAP * ~NOTFOUND",
            "--enable-logging=stderr",
            *flags,
            page.as_uri() + fragment,
            env={"HOME": home},
        )
    assert done.status == 0, done.err
    assert "CONSOLE" not in done.err
    return done.out


def drawn(page, fragment=""):
    """Returns the page's HTML after Chromium has run its scripts, with the scripts removed."""
    return re.sub(
        r"<script.*?</script>",
        "",
        in_chromium(page, "--dump-dom", fragment=fragment),
        flags=re.DOTALL,
    )
