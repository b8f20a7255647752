"""Runs a program on a pseudo-terminal, and types each answer once its question shows."""

import fcntl
import json
import os
import pty
import signal
import struct
import sys
import termios

dialogue = json.loads(sys.argv[1])
pid, terminal = pty.fork()
if pid == 0:
    fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 120, 0, 0))
    os.execv(sys.argv[2], sys.argv[2:])

signal.signal(signal.SIGALRM, lambda *_: os.kill(pid, signal.SIGKILL))
signal.alarm(30)
unseen = b""
while True:
    try:
        chunk = os.read(terminal, 65536)
    except OSError:
        break
    if not chunk:
        break
    sys.stdout.buffer.write(chunk)
    unseen += chunk
    while dialogue and dialogue[0][0].encode() in unseen:
        question, answer = dialogue.pop(0)
        unseen = unseen.split(question.encode(), 1)[1]
        os.write(terminal, answer.encode())

code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
sys.exit(f"never saw {dialogue[0][0]!r}" if dialogue else code)
