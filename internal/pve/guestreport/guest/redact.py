"""Takes secrets out of text that leaves the guest."""

import glob
import re

HIDDEN = "[hidden]"
SECRET_NAME = r"[\w.-]*(?:token|secret|passw(?:or)?d|credential|(?:access|api|certificate|private)[_-]?key|key-data)[\w-]*"

# Each pattern's first group stays.
SHAPES = [
    re.compile(pattern)
    for pattern in (
        r"(?s)()-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*-----|\Z)",
        r"()\b[a-z0-9]{6}\.[a-z0-9]{16}\b",  # kubeadm's token
        r"()\bK10[0-9a-f]+::\S+",  # k3s's token
        r"(://)[^/\s]+(?=@)",  # a login in a URL
        r"(://[^\s?]+\?)[^\s\"']+",  # a URL's query, which may be a signature
        r"(?i)(\b(?:bearer|authorization: *basic) +)\S{8,}",
        r"(?i)(\b%s\\?[\"']?(?:=|: *(?=\\?[\"'])))(?:\\?\"[^\"\n]*\"|'[^'\n]*'|\S+)" % SECRET_NAME,
        r"(?im)(^[ \t-]*%s: +)\S.*" % SECRET_NAME,
        r"(?i)(--%s +)[^\s-]\S*" % SECRET_NAME,
        r"()(?<![\w+/])(?=[\w+/]*[A-Z])(?=[\w+/]*[a-z])[A-Za-z0-9+/]{60,}=*",  # base64, such as a line of a key
    )
]
SETTING = re.compile(r"(?im)^[ \t-]*%s: +[\"']?([^\n]{8,}?)[\"']?$" % SECRET_NAME)


def known_secrets(root):
    """The node's own tokens and passwords, which a program may print in any context."""
    found = set()
    for path in glob.glob(glob.escape(root) + "/etc/pve-k8s/*.yaml"):
        with open(path, encoding="utf-8", errors="replace") as file:
            for value in SETTING.findall(file.read()):
                # The last part of a token is the secret one, and is also used alone.
                found.update({value}, re.findall(r"[.:](\w{16,})$", value))
    return sorted(found, key=len, reverse=True)


def clean(text, root):
    text = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", text)
    text = re.sub(r"\S{2000,}", HIDDEN, text)  # The patterns would take long over it.
    for secret in known_secrets(root):
        text = text.replace(secret, HIDDEN)
    for shape in SHAPES:
        text = shape.sub(r"\1" + HIDDEN, text)
    return text
