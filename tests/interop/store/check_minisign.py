"""Keys and signatures, both ways, against the minisign program."""

import os
import tarfile
from pathlib import Path

from harness import BUILT, output, refusal, root

with root():
    output("toolbay", "keygen", "ours.key")
    output("minisign", "-G", "-W", "-s", "plain.key", "-p", "plain.pub")
    output("minisign", "-G", "-s", "locked.key", "-p", "locked.pub", input="word\nword\n")
    for name in ["ours", "plain", "locked"]:
        pack = ["toolbay", "pack", BUILT / "libtoolbay_math.so", "--key", f"{name}.key", "-o", "math.toolbay"]
        output(*pack, env={**os.environ, "TOOLBAY_KEY_PASSWORD": "word"})
        with tarfile.open("math.toolbay") as package:
            for file in ["package.json", "package.json.minisig"]:
                Path(file).write_bytes(package.extractfile(file).read())
        output("minisign", "-V", "-m", "package.json", "-p", f"{name}.pub")
        output("toolbay", "--root", ".", "install", "math.toolbay", "--signer", f"{name}.pub", "--yes")

    refusal("minisign", "-V", "-m", "package.json", "-p", "ours.pub")
    output("minisign", "-S", "-m", "package.json", "-s", "ours.key")
    output("minisign", "-V", "-m", "package.json", "-p", "ours.pub")
