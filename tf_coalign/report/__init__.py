"""`report.html`: what a run learned, in one file that needs no network and runs no script."""

import math
import warnings
from pathlib import Path

import jinja2
from scipy.special import expit

from tf_coalign.audit.context import AuditContext
from tf_coalign.audit.edges import score_edges
from tf_coalign.audit.linear import one_thread
from tf_coalign.files import atomic
from tf_coalign.report import findings, learning, lists, scores
from tf_coalign.report.charts import Chart, histogram
from tf_coalign.report.embedding_map import embedding_map
from tf_coalign.tasks.panels import rounded
from tf_coalign.training.run import Run

CHEAP_SEARCH = 4e8  # nodes times stored features; beyond it, only a model that needs them finds neighbours


def _short(cell: object, length: int = 60) -> str:
    """Text that is cut to a length, or a rounded number. NaN is nothing."""
    if isinstance(cell, float):
        return "" if math.isnan(cell) else rounded(cell)
    return text[: length - 1] + "…" if len(text := str(cell)) > length else text


@one_thread
def render(run: Run) -> str:
    """The page. Whatever is drawn or ranked comes from a sample of bounded size."""
    graph = run.graph
    work = sum(unit.shape[0] * unit.size for unit in graph.unit_rows.values())
    context = AuditContext(run, search_content=run.model.reads_content or work <= CHEAP_SEARCH)
    metrics = scores.complete_metrics(run)
    split = "test" if "test" in metrics else "val"
    quality, drawn_nodes = scores.task_panels(run, metrics[split], split)
    edges = score_edges(context, lists.per_relation(context, lists.SAMPLED_EDGES))
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "short": _short,
        "percent": "{:.1%}".format,
        "chart": Chart.of,
        "thousands": "{:,}".format,
    }
    return templates.get_template("report.html").render(
        name=run.folder.resolve().name if run.folder else "Run",
        metrics=metrics,
        split=split,
        noun=context.task.noun,
        tiles=scores.tiles(run, metrics, split),
        findings=findings.findings(context),
        quality=quality,
        drawn_nodes=drawn_nodes,
        search=learning.search_panels(run),
        map=embedding_map(context),
        trust=learning.trust(context),
        suspicion=histogram(expit(edges["odds"]), "Suspicion", "Edges") if len(edges) else None,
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
