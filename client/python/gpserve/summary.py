"""How a model prints, as text and in a notebook."""

import html
import operator
from collections.abc import Iterable, Iterator
from typing import Any

from . import cells
from .v1 import gpserve_pb2 as pb

LISTED = 6
KINDS = {pb.TASK_CLASSIFY: "classifier", pb.TASK_REGRESS: "regression"}
HEADINGS = ("column", "kind", "relevance", "missing", "values", "note")


class Page(str):
    """A whole web page. A notebook shows it in a frame, which keeps its styles to itself."""

    def _repr_html_(self) -> str:
        size = 'width="100%" height="800"'
        return f'<iframe sandbox {size} style="border: 0" srcdoc="{html.escape(self)}"></iframe>'


def install() -> None:
    """ModelInfo is given these in place, so that what `fit` returns is still the API's message."""
    kind: Any = pb.ModelInfo
    kind.__repr__ = kind.__str__ = as_text
    kind._repr_html_ = as_html


def as_text(model: pb.ModelInfo) -> str:
    lines = [_headline(model)]
    lines += [f"  {heading:<15}{text}" for heading, text in _findings(model) if text]
    if model.columns:
        rows = [HEADINGS, *_columns(model)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines += ["", *("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)]
    return "\n".join(map(_printable, lines))


def as_html(model: pb.ModelInfo) -> str:
    def row(headings: Iterable[str], values: Iterable[str]) -> str:
        tagged = [("th", text) for text in headings] + [("td", text) for text in values]
        parts = (
            f'<{tag} style="text-align: left">{html.escape(text)}</{tag}>' for tag, text in tagged
        )
        return f"<tr>{''.join(parts)}</tr>"

    findings = "".join(row([heading], [text]) for heading, text in _findings(model) if text)
    columns = "".join(row([], each) for each in _columns(model))
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{html.escape(_headline(model))}</b></p>'
        f"<table>{findings}</table>"
        + (f"<table>{row(HEADINGS, [])}{columns}</table>" if columns else "")
        + "</div>"
    )


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _headline(model: pb.ModelInfo) -> str:
    kind = "joint model" if model.targets else KINDS.get(model.options.task, "density")
    return (
        f"{model.name}@{model.version}: a {kind} of "
        f'"{model.target}", fitted to {model.rows:,} rows in {model.fit_seconds:.2f} s'
    )


def _listed(items: Iterable[str]) -> str:
    words = list(items)
    if len(words) > LISTED + 1:
        words[LISTED:] = [f"and {len(words) - LISTED} more"]
    return ", ".join(words)


def _value(number: float, written: int) -> str:
    if written == pb.CELL_FORMAT_DATE:
        return cells.label(cells.dates([number])[0])
    return f"{number:.6g}{'%' if written == pb.CELL_FORMAT_PERCENT else ''}"


def _findings(model: pb.ModelInfo) -> Iterator[tuple[str, str]]:
    yield "Aliases", ", ".join(model.aliases)
    yield "Task", model.task_reason
    against = f"against {model.baseline_loss:.3f} for a baseline"
    later = " on later rows" if model.HasField("like_training_loss") else ""
    yield "Held-out loss", f"{model.held_out_loss:.3f} nats{later}, {against} (lower is better)"
    if later:
        yield "", f"{model.like_training_loss:.3f} nats on rows like the training rows"
    if model.HasField("known_group_loss"):
        yield "Known groups", f"{model.known_group_loss:.3f} nats"
    for own in model.targets:
        losses = f"{own.held_out_loss:.3f} nats, against {own.baseline_loss:.3f}"
        yield "Target", f"{own.target}: alone {losses}"
    if model.HasField("calibration"):
        yield from _calibration(model)
    yield "Time", model.time_column
    yield "Cycles", _listed(f"{each.column} every {each.period:.4g}" for each in model.cycles)
    if model.group_columns:
        yield "Groups", f"{model.groups:,}, by {', '.join(model.group_columns)}"
    yield "Exposure", model.options.exposure
    yield "Classes", _listed(f"{each.label} {each.frequency:.0%}" for each in model.classes)
    masses = (
        f"at {_value(at.value, model.target_format)}: {at.frequency:.0%}" for at in model.masses
    )
    yield "Point masses", _listed(masses)
    for heading, count, why in [
        ("Censored", model.censored_rows, ""),
        ("Dropped", model.dropped_rows, " without a target"),
        ("Skipped", model.skipped_rows, ", as bad"),
        ("Copies", model.copied_rows, " discounted; if they are real repeats, use count="),
    ]:
        yield heading, f"{count:,} of the rows{why}" if count else ""
    if model.HasField("mcmc"):
        yield "MCMC", f"{model.mcmc.draws:,} draws, R-hat {model.mcmc.r_hat:.3f}"
    for warning in model.warnings:
        yield "Warning", warning


def _calibration(model: pb.ModelInfo) -> Iterator[tuple[str, str]]:
    last = model.calibration
    worth = f"worth {last.effective_rows:,.0f} independent ones"
    yield "Calibrated", f"from version {last.from_version}, on {last.rows:,} rows, {worth}"
    if not last.changed:
        yield "", f"nothing was changed: {last.note}"
        return
    correction = (
        f"new odds for the classes, and log probabilities times {last.slope:.3g}"
        if model.options.task == pb.TASK_CLASSIFY
        else f"mean times {last.slope:.4g} plus {last.shift:.4g}, spread times {last.spread:.4g}"
    )
    yield "", f"{correction}, since the fit"
    yield (
        "",
        f"loss {last.loss_before:.3f} before and {last.loss_after:.3f} after, on those same rows",
    )
    yield "", "the held-out loss is that of the fit; judge this version on newer rows"


def _columns(model: pb.ModelInfo) -> Iterator[tuple[str, ...]]:
    for column in sorted(model.columns, key=operator.attrgetter("relevance"), reverse=True):
        kind = pb.ColumnKind.Name(column.kind).removeprefix("COLUMN_KIND_").lower()
        if column.kind == pb.COLUMN_KIND_IGNORED:
            yield column.name, kind, "", "", "", column.note
            continue
        if column.kind == pb.COLUMN_KIND_TEXT:
            values = "free text"
        elif column.kind == pb.COLUMN_KIND_CATEGORICAL:
            values = f"{column.categories:,} kinds"
            values += f", most often {column.most_common}" if column.most_common else ""
        else:
            values = " to ".join(
                _value(end, column.format) for end in (column.minimum, column.maximum)
            )
        yield (
            column.name,
            kind,
            f"{column.relevance:.0%}",
            f"{column.missing:,}",
            values,
            column.note,
        )
