"""Answers on the guest agent's port until the agent is installed.

A dead package mirror is the most common failure, and it keeps the agent from being installed too.
"""

import json
import os
import re
import select
import shutil
import subprocess
import time

PORT = "/dev/virtio-ports/org.qemu.guest_agent.0"
DELIMITER = b"\xff"


def agent_installed():
    return shutil.which("qemu-ga") is not None


class Responder:
    def __init__(self, root, os_release):
        self.os_release, self.port, self.pending = os_release, None, b""
        if not agent_installed():
            try:
                self.port = os.open(root + PORT, os.O_RDWR | os.O_NONBLOCK | os.O_NOCTTY)
            except OSError:
                pass  # The VM has no port, or another program has it open.

    def is_open(self):
        return self.port is not None

    def close(self):
        os.close(self.port)
        self.port = None

    def serve(self, seconds):
        """Answers what arrives within that time."""
        if not select.select([self.port] if self.is_open() else [], [], [], seconds)[0]:
            return
        try:
            received = os.read(self.port, 4096)
            *lines, self.pending = (self.pending + received).split(b"\n")
            for line in lines:
                self.send(self.answer(line.rpartition(DELIMITER)[2]))
        except OSError:
            received = b""
        if not received:  # The port reads as ended whenever the host is not connected.
            self.pending = b""
            time.sleep(seconds)

    def send(self, reply):
        while reply and select.select([], [self.port], [], 1)[1]:
            reply = reply[os.write(self.port, reply) :]

    def answer(self, line):
        try:
            request = json.loads(line)
            command, sync_id = request["execute"], request.get("arguments", {}).get("id")
        except (ValueError, KeyError, TypeError, AttributeError):
            return b""
        if command == "guest-shutdown":  # Proxmox presses no power button once an agent answers.
            subprocess.run(["systemctl", "--no-block", "poweroff"])
            return b""
        if command in ("guest-sync", "guest-sync-delimited"):
            reply = {"return": sync_id}
        elif command == "guest-ping":
            reply = {"return": {}}
        elif command == "guest-get-osinfo":
            reply = {"return": self.variant()}
        else:
            reply = {"error": {"class": "CommandNotFound", "desc": "qemu-guest-agent is not installed yet"}}
        return (DELIMITER if command == "guest-sync-delimited" else b"") + json.dumps(reply).encode() + b"\n"

    def variant(self):
        with open(self.os_release, encoding="utf-8", errors="replace") as file:
            fields = re.findall(r'(?m)^(VARIANT|VARIANT_ID)="?([^"\n]*)', file.read())
        return {name.lower().replace("_", "-"): value for name, value in fields}
