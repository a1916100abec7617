"""Tells the provider how this machine's setup is going.

The guest agent reads /etc/os-release afresh for each get-osinfo, which Proxmox allows with the
least of its agent privileges. So until the setup has succeeded, that file is a copy of the real one
whose VARIANT_ID holds the state, and whose VARIANT holds the cause and the end of the log.

    report.py start PID   the process PID begins the setup
    report.py resume      the machine has booted, and the setup will run again
    report.py failed      the setup has given up, for the cause on standard input
    report.py done        the setup has succeeded
"""

import fcntl
import os
import re
import subprocess
import sys
import time
import urllib.parse

import redact
import responder

ROOT = os.environ.get("PVE_K8S_ROOT", "")
RELEASE = ROOT + "/etc/os-release"
ORIGINAL = RELEASE + ".pve-k8s"  # In the same directory, since it is often a relative link.
LOG = ROOT + "/var/log/cloud-init-output.log"
RUN = ROOT + "/run/pve-k8s-report"

RUNNING, FAILED = "pve-k8s-running", "pve-k8s-failed"
TAIL_LINES, LINE_LENGTH, LOG_WINDOW = 20, 400, 65536


def read(path):
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read()
    except FileNotFoundError:
        return ""


def is_ours():
    return "\nVARIANT_ID=pve-k8s-" in read(RELEASE)


def publish(state, lines):
    """The first line is the cause, or empty."""
    if not is_ours():  # An upgrade of the system's own package also puts the real file back.
        if os.path.lexists(ORIGINAL):
            os.unlink(ORIGINAL)
        os.link(RELEASE, ORIGINAL, follow_symlinks=False)
    kept = [line for line in read(ORIGINAL).splitlines() if not line.startswith("VARIANT")]
    # Shells source this file, so nothing that is special between double quotes stays as it is.
    variant = urllib.parse.quote("\n".join(lines), safe=" /:,=()[]")
    text = "\n".join(kept + ["VARIANT_ID=" + state, 'VARIANT="%s"' % variant, ""])
    if text == read(RELEASE):
        return
    with open(RELEASE + ".new", "w", encoding="utf-8") as file:
        os.fchmod(file.fileno(), 0o644)
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    os.replace(RELEASE + ".new", RELEASE)


def restore():
    if is_ours():
        os.replace(ORIGINAL, RELEASE)
    elif os.path.lexists(ORIGINAL):
        os.unlink(ORIGINAL)
    # Nothing would restore it again after a power cut.
    os.fsync(os.open(os.path.dirname(RELEASE), os.O_RDONLY))


def log_size():
    return os.path.getsize(LOG) if os.path.exists(LOG) else 0


def log_tail():
    """What came before the setup is left out: the user's scripts may print secrets of any shape."""
    began = int(read(RUN + "/offset") or log_size())
    start = max(began, log_size() - LOG_WINDOW)
    if start >= log_size():
        return []
    with open(LOG, "rb") as file:
        file.seek(start)
        if start > began:
            file.readline()
        text = file.read().decode(errors="replace")
    # Half a line may hold half a secret, which nothing would recognise.
    text = redact.clean(text[: text.rfind("\n") + 1], ROOT)
    latest = {}
    for line in filter(str.strip, text.splitlines()):
        repeated = re.sub(r"attempt \d+", "", line)
        latest.pop(repeated, None)
        latest[repeated] = line[:LINE_LENGTH]
    return list(latest.values())[-TAIL_LINES:]


def systemctl(*arguments):
    return subprocess.run(("systemctl",) + arguments, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL).stdout


def failure(cause):
    """A setup that a shutdown cuts short has not failed: it goes on at the next boot."""
    if systemctl("is-system-running").strip() == b"stopping":
        return RUNNING, [""]
    time.sleep(0.3)  # cloud-init writes the log through a pipe.
    # Only now may it be cut, since nothing would recognise half a secret. Its end holds the advice.
    cause = " ".join(redact.clean(cause, ROOT).split())
    if len(cause) > 3 * LINE_LENGTH:
        cause = cause[: 2 * LINE_LENGTH] + " ... " + cause[-LINE_LENGTH:]
    return FAILED, [cause] + log_tail()


def take_over():
    """Returns the lock, once the watcher of an earlier command has seen its own deleted and ended."""
    os.makedirs(RUN, exist_ok=True)
    with open(RUN + "/lock", "a") as earlier:
        os.unlink(earlier.name)
        fcntl.flock(earlier, fcntl.LOCK_EX)
    lock = open(RUN + "/lock", "a")
    fcntl.flock(lock, fcntl.LOCK_EX)
    return lock


def detach():
    """Returns in a child that holds none of cloud-init's pipes."""
    if os.fork():
        os._exit(0)
    os.setsid()
    null = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(null, stream)


def watch(lock, pid):
    """Keeps the report current while the process pid lives, and readable while there is no agent."""
    port = responder.Responder(ROOT, RELEASE)
    due = 0
    while os.fstat(lock.fileno()).st_nlink and (pid or port.is_open()):
        if port.is_open() and responder.agent_installed():
            port.close()
            # It may have tried to start while the port was still taken.
            systemctl("reset-failed", "qemu-guest-agent")
            systemctl("start", "--no-block", "qemu-guest-agent")
        port.serve(0.1)
        if pid and time.monotonic() >= due:
            due = time.monotonic() + 2
            try:
                if os.path.exists("/proc/" + pid):
                    publish(RUNNING, [""] + log_tail())
                else:
                    publish(*failure("The bootstrap was killed, as happens when the VM runs out of memory."))
                    pid = None
            except OSError:
                pass  # The disk may be full for now.


def main(command, pid=None):
    if not os.path.exists(RELEASE):
        return
    lock = take_over()
    if command == "done":
        restore()
    elif command == "resume":
        publish(RUNNING, [""])
    elif command == "start":
        with open(RUN + "/offset", "w") as file:
            file.write(str(log_size()))
        publish(RUNNING, [""])
        detach()
        watch(lock, pid)
    else:
        publish(*failure(sys.stdin.read()))
        if responder.agent_installed():
            systemctl("start", "--no-block", "qemu-guest-agent")
        detach()
        watch(lock, None)


if __name__ == "__main__":
    main(*sys.argv[1:])
