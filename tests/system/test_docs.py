"""The manual is true: its examples run, and what it names exists.

Every fenced block runs, unless it is `text` or is listed in NOT_RUN. Its `vonk` commands and
settings are checked either way, and so are those between backquotes.
"""

import json
import re
import shlex

import pytest

from support import ROOT, names, run, vonk
from support.docs import INDEX, PAGES, Page, Reader, commands
from support.eventlogs import simple_log

# By page, or by page and heading.
NOT_RUN = {
    "README.md#Working on it": "runs these tests",
    "README.md#Install": "tests/slow/test_packaging.py installs with pip",
    "cluster-managers.md": "./dev test-clusters slurm and yarn run from an archive",
    "cluster.md#systemd": "changes the machine",
    "cluster.md#Surviving the master": "./dev test-clusters standalone has ZooKeeper",
    "development.md": "builds Vonk",
    "install.md": "tests/slow/test_packaging.py and ./dev test-clusters wheel install Vonk",
    "performance.md": "runs benchmarks",
    "simulate.md": "tests/slow/test_simulate_real_logs.py has the log, and runs it",
    **{
        f"{name}.md": f"./dev test-clusters {name} has that system"
        for name in ("hdfs", "kubernetes", "mesos", "s3", "slurm", "yarn")
    },
}
# Blocks that a reader saves rather than runs.
SAVED_AS = {"c": "squares.c", "xml": "conf/fairscheduler.xml"}
# A job's properties, what a driver reports, and a former name.
OTHER_KEYS = ["spark.{scheduler.pool,job.*,jobGroup.id,app.id,blacklist.enabled}"]

JOB = """from pyspark import SparkContext
with SparkContext() as sc:
    assert sc.parallelize(range(10), 2).sum() == 45
"""
CONTEXT = "import vonk\nsc = vonk.SparkContext()\n"
FILES = {
    "job.py": JOB,
    "service.py": JOB + "    __import__('signal').pause()\n",
    "books/a.txt": "to be or not to be\n",
    "racks": "node1 /left\nnode2 /right\n",
    "rack-of": "#!/bin/sh\necho /left\n",
    "find-gpus": """#!/bin/sh\necho '{"name": "gpu", "addresses": ["0", "1"]}'\n""",
    "lib.zip": "PK\5\6" + "\0" * 18,
    "bin/jupyter": '#!/bin/sh\n[ "$1" = lab ] && exec python "$PYTHONSTARTUP"\n',
    "bin/ssh": '#!/bin/sh\nshift\nVONK_KEY_FILE=$HOME/node2.key exec "$@"\n',
}

each_page = pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)


def excuse_for(page, block):
    return next(
        (key for key in (f"{page.name}#{block.heading}", page.name) if key in NOT_RUN), None
    )


def runnable(page):
    return [b for b in page.blocks if b.language != "text" and not excuse_for(page, b)]


@pytest.fixture
def reader(tmp_path, processes):
    """With the files that the pages speak of, and free ports in place of the usual ones."""
    env = {"HOME": tmp_path, "XDG_CONFIG_HOME": None, "XDG_STATE_HOME": None, "VONK_KEY_FILE": None}
    reader = Reader(
        tmp_path, processes, {**env, "SPARK_CONF_DIR": tmp_path / "conf", "no_proxy": "*"}
    )
    for name, text in FILES.items():
        reader.write(name, text)
    for name in ("examples", "LICENSE"):
        (tmp_path / name).symlink_to(ROOT / name)

    def said(pattern):
        return lambda _: re.findall(pattern, reader.transcript)[-1]

    master = said(r"master at (\S+),")
    logs = tmp_path / "spark-events"
    ports = ("ui", "master.ui", "master.rest", "worker.ui", "history.ui")
    defaults = [f"spark.eventLog.dir {logs}", *(f"spark.{name}.port 0" for name in ports)]
    reader.write("conf/spark-defaults.conf", "\n".join(defaults))
    reader.env["SPARK_MASTER_PORT"] = 0
    reader.stand_ins = {
        r"spark://\w+:7077": master,
        r"(?<=^vonk status)$": lambda found: " " + master(found),
        r"http://\w+:6066": said(r"REST at (\S+)"),
        r"(?<=--host )node1": "127.0.0.1",
        r"driver-\d+-0000": said(r"submitted as (\S+)"),
        r"/shared/": f"{tmp_path}/",
        r"/tmp/spark-events": logs,
        r"eventlog_v2_local-\d+": lambda _: next(logs.glob("eventlog_v2_*")).name,
    }
    return reader


def with_a_cluster(reader):
    reader.run("vonk master")
    reader.run("vonk worker spark://localhost:7077")


def with_a_log(reader):
    (reader.folder / "spark-events").mkdir()
    reader.stand_ins[r"\bDIR\b"] = "spark-events"
    reader.stand_ins[r"\bLOG\b"] = simple_log().save(reader.folder / "spark-events/app-1")


def with_input_files(reader):
    for name in ("logs/2025-01/a.gz", "extra/a.txt", "extra/b.txt", "archive/part-0"):
        reader.write(name, "")


PREPARE = {
    "README.md": with_a_log,
    "c-api.md": with_a_cluster,
    "files.md": with_input_files,
    "security.md": with_a_cluster,
}


@pytest.mark.parametrize("name", [page.name for page in PAGES.values() if runnable(page)])
def test_the_examples_run(name, reader):
    if name in PREPARE:
        PREPARE[name](reader)
    for block in runnable(PAGES[name]):
        if block.language in SAVED_AS:
            reader.write(SAVED_AS[block.language], block.text)
        else:
            reader.follow(block, "" if "SparkContext(" in block.text else CONTEXT)
    assert not re.search(r'"success" ?: ?false|ErrorResponse', reader.transcript)


def test_every_excuse_is_needed():
    used = {excuse_for(page, block) for page in PAGES.values() for block in page.blocks}
    assert {key for key in NOT_RUN if key not in used and (key not in PAGES or "#" in key)} == set()


def texts_of(page):
    """Whatever the page sets as code, with each command on one line."""
    texts = page.spans()
    for block in page.blocks:
        is_shell = block.language in ("sh", "console")
        lines = [command for command, _ in commands(block)] if is_shell else [block.text]
        texts += [line.replace("\\\n", " ") for line in lines]
    return texts


def regex_of(pattern):
    escaped = re.escape(pattern).replace(r"\*", ".*")
    return escaped.replace(r"\{", "(?:").replace(",", "|").replace(r"\}", ")")


def options_in(command, words):
    """The options among a command's arguments, with their values. Any unknown one fails."""
    known = names.options(command)
    words = iter(word.strip("[]") for word in words)
    for word in words:
        name, equals, value = word.partition("=")
        if name.startswith("-"):
            assert name in known, f"vonk {command} has no option {name}"
            yield name, value if equals or not known[name] else next(words, "")
        elif command in ("submit", "exec"):
            return  # The rest is the program's.


@each_page
def test_commands_and_their_options_exist(page, tmp_path):
    given = []
    for text in texts_of(page):
        for command, rest in re.findall(r"(?:^|[ (/])vonk ([a-z]+)\b([^|;&)#\n]*)", text):
            if command != "executor":
                assert command in names.commands(), text
            pairs = options_in(command, shlex.split(rest))
            given += [f"--conf={v}" for name, v in pairs if name in ("--conf", "-c") and "." in v]
        for command in re.findall(r"\./dev ([a-z-]+)", text):
            assert f"dev_{command}()" in (ROOT / "dev").read_text(), text
    # Settings are validated before the program is looked for.
    refusal = vonk("submit", *given, "absent.py", check=False, cwd=tmp_path).stderr
    assert "cannot read the program" in refusal


@each_page
def test_blocks_that_do_not_run_are_at_least_well_formed(page):
    for block in page.blocks:
        assert block.language, f"a block under '{block.heading}' names no language"
        if excuse_for(page, block) and block.language == "sh":
            run("bash", "-n", input=block.text)
        elif block.language == "python":
            compile(block.text, page.name, "exec")
        elif block.language == "json":
            json.loads(block.text)


@each_page
def test_settings_exist(page):
    present, lacking = names.setting_keys()
    patterns = [*present, *lacking, *OTHER_KEYS, *names.python_names()]
    whole = re.compile("|".join(map(regex_of, patterns)))
    keys = re.findall(r"(?<![\w./-])(?:spark|vonk)\.[a-z][\w.{,}-]*", " ".join(texts_of(page)))
    unknown = {key for key in keys if not whole.fullmatch(key)}
    assert {key for key in unknown if not any(p.startswith(key) for p in patterns)} == set()


@each_page
def test_c_functions_and_files_exist(page):
    known = set(re.findall(r"\w+", " ".join(names.c_names())))
    for span in page.spans():
        if page.name == "c-api.md":
            assert set(re.findall(r"\b(?:vonk|VONK)_\w+", span)) <= known
        if re.fullmatch(
            r"(bench|deploy|examples|include|packaging|src|tests|tools|ui)/[a-z_./-]*", span
        ):
            assert (ROOT / span).exists()


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in page.links():
        assert path.exists()
        assert not anchor or anchor in Page(path).anchors(), path


def test_troubleshooting_quotes_the_products_own_words():
    files = [path for folder in ("src", "python") for path in (ROOT / folder).rglob("*")]
    source = "".join(path.read_text() for path in files if path.suffix in (".c", ".py"))
    joined = re.sub(r'"\s+f?"', "", source)
    cells = re.findall(r"^\| (`.*?) \|", PAGES["troubleshooting.md"].prose, re.MULTILINE)
    quoted = re.findall(r"`([^`]+)`", " ".join(cells))
    assert len(quoted) > 15
    assert [words for words in quoted if words not in joined] == []


def test_the_readme_or_the_index_of_internals_lists_every_page():
    readme = PAGES["README.md"]
    listed = {path for page in (readme, INDEX) for path, _ in page.links()}
    assert {page.path.resolve() for page in PAGES.values() if page is not readme} <= listed
