"""Runs tensile in a pseudo-terminal and keeps its screen. It knows the escape sequences that the UI writes, no more."""

import codecs
import fcntl
import os
import pty
import re
import select
import signal
import struct
import termios
import time
from pathlib import Path
from typing import NamedTuple

PIECE = re.compile(r"\x1b\[([?0-9;]*)([A-Za-z])|([^\x1b]+)")


class Style(NamedTuple):
    """Colours are numbers of the 256-colour palette, or None for the terminal's own."""

    ink: int | None = None
    paper: int | None = None
    bold: bool = False
    underline: bool = False
    reverse: bool = False


FLAGS = {1: ("bold", True), 22: ("bold", False), 4: ("underline", True), 24: ("underline", False)}
FLAGS |= {7: ("reverse", True), 27: ("reverse", False), 39: ("ink", None), 49: ("paper", None)}


class Screen:
    def __init__(self, columns: int, rows: int) -> None:
        self.cells = [[(" ", Style())] * columns for _ in range(rows)]
        self.row, self.column, self.style, self.unread = 0, 0, Style(), ""
        self.decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def text(self) -> str:
        return "\n".join("".join(letter for letter, _ in row) for row in self.cells)

    def feed(self, output: bytes) -> None:
        text, end = self.unread + self.decoder.decode(output), 0
        for piece in PIECE.finditer(text):
            if piece.start() > end and text.rfind("\x1b") == end:
                break
            arguments, command, letters = piece.groups()
            end = piece.end()
            if letters:
                self.write(letters)
            elif command == "H":
                self.row, self.column = (int(number) - 1 for number in (arguments or "1;1").split(";"))
            elif command == "m":
                self.restyle([int(number or 0) for number in arguments.split(";")])
            elif command == "J":
                self.cells = [[(" ", Style())] * len(row) for row in self.cells]
        self.unread = text[end:]

    def write(self, letters: str) -> None:
        for letter in letters:
            if letter >= " " and self.row < len(self.cells) and self.column < len(self.cells[0]):
                self.cells[self.row][self.column] = (letter, self.style)
                self.column += 1

    def restyle(self, codes: list[int]) -> None:
        while codes:
            code = codes.pop(0)
            if code == 0:
                self.style = Style()
            elif code in (38, 48):
                self.style = self.style._replace(**{"ink" if code == 38 else "paper": codes[1]})
                del codes[:2]
            elif code in FLAGS:
                self.style = self.style._replace(**dict([FLAGS[code]]))


class Terminal:
    """The program's recent files are kept in `folder`, and not among the user's."""

    def __init__(self, command: list[str], folder: Path, columns: int, rows: int) -> None:
        self.screen, self.recording = Screen(columns, rows), bytearray()
        environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
        environment |= {"TERM": "xterm-256color", "XDG_STATE_HOME": str(folder / ".state")}
        self.started = time.perf_counter()
        self.pid, self.descriptor = pty.fork()
        if self.pid == 0:
            fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))
            os.chdir(folder)
            os.execve(command[0], command, environment)

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        os.kill(self.pid, signal.SIGTERM)
        os.close(self.descriptor)
        os.waitpid(self.pid, 0)

    def keys(self, keys: str) -> None:
        os.write(self.descriptor, keys.encode())

    def collect(self, seconds: float) -> list[tuple[float, bytes]]:
        """The output of the next while, each piece with the time that it came. The screen is not fed."""
        pieces, deadline = [], time.perf_counter() + seconds
        while select.select([self.descriptor], [], [], max(0.0, deadline - time.perf_counter()))[0]:
            output = os.read(self.descriptor, 1 << 16)
            pieces.append((time.perf_counter(), output))
            self.recording += output
        return pieces

    def watch(self, seconds: float) -> None:
        for _, output in self.collect(seconds):
            self.screen.feed(output)

    def wait_for(self, pattern: str, patience: float = 300) -> re.Match[str]:
        deadline = time.perf_counter() + patience
        while not (found := re.search(pattern, self.screen.text())):
            if time.perf_counter() > deadline:
                raise TimeoutError(f"{pattern!r} did not show in\n{self.screen.text()}")
            self.watch(0.1)
        return found

    def choose_target(self, name: str) -> None:
        """Goes from any screen to the settings of a run. `name` is anything that finds the target in the list."""
        self.keys("2")
        self.wait_for("compile only|no compiler")
        self.keys(f"/{name}\r\r")
        self.wait_for("Ready to run")
