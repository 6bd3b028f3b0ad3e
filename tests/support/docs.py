"""Reads the manual's pages, and follows their examples as a reader would."""

import re
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

from support import ROOT, VONK, run

FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
PROMPT = re.compile(r"^\w*\$ ")
# A master that takes a second to answer is the machine's fault, and not the page's.
COMPLAINT = re.compile(r"\b(WARN|ERROR)\b(?! still seeking a master)")
# These stay in the foreground. The words show that they are ready.
SERVERS = {"master": "the cluster's key", "worker": "logs at", "history": "Serving"}


def headings(prose):
    return re.findall(r"^#+ (.*)", prose, re.MULTILINE)


@dataclass
class Block:
    heading: str
    language: str
    text: str


class Page:
    def __init__(self, path, name=None):
        self.path, self.name = path, name or path.name
        text = path.read_text()
        self.prose = FENCE.sub("", text)
        self.blocks = [
            Block(headings(FENCE.sub("", text[: found.start()]))[-1], found[2], found[3])
            for found in FENCE.finditer(text)
        ]

    def anchors(self):
        return {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings(self.prose)}

    def links(self):
        """The file and the anchor of each link within the repository."""
        targets = [t.partition("#") for t in re.findall(r"\]\(([^)]+)\)", self.prose)]
        return [
            ((self.path.parent / (name or self.path.name)).resolve(), anchor)
            for name, _, anchor in targets
            if "://" not in name
        ]

    def spans(self):
        """What stands between backquotes."""
        return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", self.prose)]


INDEX = Page(ROOT / "docs/internals/README.md", "internals/README.md")
PATHS = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PAGES = {path.name: Page(path) for path in PATHS if path != INDEX.path} | {INDEX.name: INDEX}


def commands(block):
    """Each command of a shell block, with the output that the page shows for it, or None.

    Output follows its command in a `console` block, and is a comment `# prints TEXT` elsewhere.
    A line `...` stands for any lines.
    """
    found, pending = [], ""
    for line in block.text.splitlines(keepends=True):
        if block.language == "console" and not pending and not PROMPT.match(line):
            found[-1][1] += line
            continue
        pending += line if pending else PROMPT.sub("", line)
        if is_whole(pending):
            shown = re.search(r"# prints (.*\n)", pending)
            found.append([pending, "" if block.language == "console" else shown and shown[1]])
            pending = ""
    assert not pending, f"this command never ends: {pending}"
    return [(command, shown) for command, shown in found if shlex.split(command, comments=True)]


def is_whole(command):
    try:
        shlex.split(command, comments=True)
    except ValueError:  # A quote is open.
        return False
    return not command.endswith("\\\n")


class Reader:
    """Runs blocks in one folder, where each must succeed without a warning.

    `stand_ins` maps regular expressions for a page's made-up names, such as a host, to real ones.
    A value may be a function, for a name that only an earlier command brings about.
    """

    def __init__(self, folder, processes, env=()):
        self.folder, self.processes = Path(folder), processes
        self.stand_ins, self.transcript = {}, ""
        self.env = {
            "PATH": f"{self.folder}/bin:{VONK.parent}:/usr/local/bin:/usr/bin:/bin",
            **dict(env),
        }

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        if text.startswith("#!"):
            path.chmod(0o755)

    def follow(self, block, preamble=""):
        if block.language == "python":
            shown = "".join(re.findall(r"# prints (.*\n)", block.text)) or None
            self.write("example.py", preamble + block.text)
            self.run(f"{shlex.quote(sys.executable)} example.py", shown)
            return
        assert block.language in ("sh", "console"), f"nothing runs ```{block.language}"
        for command, shown in commands(block):
            self.run(command, shown)

    def run(self, command, shown=None):
        for pattern, real in self.stand_ins.items():
            command = re.sub(pattern, real if callable(real) else lambda _, r=real: str(r), command)
        words = shlex.split(command, comments=True)
        if words[:1] == ["vonk"] and words[1] in SERVERS:
            arguments = [word for word in words[1:] if word != "&"]
            server = self.processes.start(VONK, *arguments, cwd=self.folder, env=self.env)
            said = server.wait_for_output(SERVERS[words[1]])
        else:
            done = run("bash", "-eo", "pipefail", "-c", command, cwd=self.folder, env=self.env)
            pattern = re.escape(shown or "").replace(re.escape("...\n"), ".*")
            assert shown is None or re.fullmatch(pattern, done.stdout, re.DOTALL), done.stdout
            said = done.stdout + done.stderr
        assert not COMPLAINT.search(said), f"{command}\n{said}"
        self.transcript += said
