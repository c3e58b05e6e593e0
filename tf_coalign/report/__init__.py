"""`report.html`: what a run learned, in one file that needs no network and runs no script."""

import warnings
from pathlib import Path

import jinja2

from tf_coalign.audit.context import AuditContext
from tf_coalign.audit.edges import score_edges
from tf_coalign.audit.linear import one_thread
from tf_coalign.files import atomic
from tf_coalign.report import findings, learning, lists, quality
from tf_coalign.report.embedding_map import embedding_map
from tf_coalign.training.run import Run

CHEAP_SEARCH = 4e8  # nodes times stored features; beyond it, only a model that needs them finds neighbours


def _short(text: object, length: int = 60) -> str:
    return text[: length - 1] + "…" if len(text := str(text)) > length else text


@one_thread
def render(run: Run) -> str:
    """The page. Whatever is drawn or ranked comes from a sample of bounded size."""
    graph = run.graph
    work = sum(unit.shape[0] * unit.size for unit in graph.unit_rows.values())
    context = AuditContext(run, search_content=run.model.reads_content or work <= CHEAP_SEARCH)
    split = "test" if "test" in run.metrics else "val"
    edges = score_edges(context, lists.per_relation(context, lists.SAMPLED_EDGES))
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"short": _short, "percent": "{:.1%}".format, "thousands": "{:,}".format}
    return templates.get_template("report.html").render(
        name=run.folder.resolve().name if run.folder else "Run",
        metrics=run.metrics,
        split=split,
        multi_label=not graph.spec.task.exclusive,
        findings=findings.findings(context),
        classes=quality.class_rows(run, split),
        confusion=quality.confusion(run, split),
        calibration=quality.calibration(run, split),
        curves=learning.curves(run),
        map=embedding_map(context),
        trust=learning.trust(run),
        suspicion=learning.suspicion(edges["odds"]),
        lists=lists.audit_lists(context, edges),
    )


def write_report(run: Run, path: str | Path) -> None:
    """Writes the page of any run, also of one without a folder."""
    page = render(run)
    with atomic(Path(path)) as draft:
        draft.write_text(page, encoding="utf-8")


def add_report(run: Run) -> None:
    """Puts `report.html` into the run's folder. A failure to draw it does not cost the trained model."""
    if run.folder is not None:
        try:
            write_report(run, run.folder / "report.html")
        except Exception as error:  # Raising would leave the run unfinished, and --resume would fail alike.
            warnings.warn(f"The run is kept, but has no report.html: {error!r}", stacklevel=2)
