"""What Jupyter shows of a context, and of a job while it runs."""

from __future__ import annotations

from collections.abc import Callable
from html import escape
from typing import TYPE_CHECKING

from vonk import _core

if TYPE_CHECKING:
    from vonk._engine import Engine
    from vonk.context import SparkContext


def context_card(context: SparkContext) -> str:
    url = None if context._engine.stopped else context.uiWebUrl
    link = f' · <a href="{escape(url)}">web UI</a>' if url else ""
    return (
        f"<p><b>SparkContext</b> {escape(context.appName)} on <code>{escape(context.master)}</code>"
        f" · Vonk {_core.VERSION}{link}</p>"
    )


def _stage_line(stage: int, name: str, tasks: int, done: int, running: int, waiting: str) -> str:
    state = f"{done} of {tasks} tasks, {escape(waiting) or f'{running} running'}"
    bar = f'<progress value="{done}" max="{tasks}"></progress>'
    return f"<div>{bar} Stage {stage}, {escape(name)}: {state}</div>"


def progress_display(engine: Engine, job: _core.Job) -> Callable[[], None] | None:
    """A function that redraws the job's active stages. It draws nothing once the job has ended."""
    from IPython import get_ipython
    from IPython.display import DisplayHandle

    wanted = engine.conf.get("spark.ui.showConsoleProgress", "true").strip().lower() != "false"
    if not wanted or not hasattr(get_ipython(), "kernel"):
        return None
    handle = DisplayHandle()
    handle.display({"text/html": "", "text/plain": ""}, raw=True)

    def redraw() -> None:
        stages = [] if engine.stopped else _core.progress(engine.driver, job.id())
        html = "".join(_stage_line(*stage) for stage in stages)
        handle.update({"text/html": html, "text/plain": ""}, raw=True)

    return redraw
