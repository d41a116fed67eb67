"""``netsieve shrink`` with lags."""

import json
from pathlib import Path
from typing import Any

import click
import pandas as pd
from click.core import ParameterSource

from ..._base.runtime import runtime_for
from ..._formats.c.series.footprint import series_footprint
from ..._model.series.model import SeriesModel
from ..._series import report
from ..._series.result import summary_of
from ..._series.rows import Given
from ..._series.shrink import shrink_given
from ..._shrinking.options import Options
from .. import dialect, fitting, messages, selection
from ..dataset import usable_inputs
from ..outputs import check_outputs, write_network, write_text
from ..reading import Header, Sheet, Source, plain_errors
from ..targets import checked_target, read_targets
from .files import find_time, runs_in, times_in, whole

_OPTIONS = (
    *("task", "max_drop", "max_parameters", "dtype", "scoring", "loss", "target_transform"),
    *("extrapolate", "test_size", "budget"),
)
_FOR_TABLES = ("model", "unseen", "significance", "split_by", "max_rows")


def shrink_file(given: dict[str, Any]) -> None:
    if odd := [name for name in _FOR_TABLES if given[name]]:
        hint = "; --runs names separate recordings" * (odd[0] == "split_by")
        raise click.UsageError(f"--{odd[0].replace('_', '-')} does not go with --lags{hint}")
    if given["time_ordered"] and given["time_column"]:
        raise click.UsageError("give only one of --time-ordered and --time-column")
    check_outputs({"--out": given["out"], "--report": given["report"]}, given["file"])
    sheet, rows = _read(given)
    dtype, most, header = given["dtype"], given["max_bytes"], sheet.header

    def inputs(keys: tuple[str, ...], option: str) -> list[str]:
        names = header.find_all(keys, option)
        if odd := [name for name in names if name not in rows.X or name in (rows.time, rows.runs)]:
            raise ValueError(f"{option} names {odd[0]!r}, which is no signal")
        return names

    def fits(model: SeriesModel) -> bool:
        return not most or series_footprint(model, dtype, given["processor"]).flash_bytes <= most

    groups = selection.groups_of(inputs, given["group"])
    options = Options(
        **{name: given[name] for name in _OPTIONS},
        groups=groups,
        keep=inputs(given["keep"], "--keep"),
        costs=selection.costs_of(inputs, given["cost"], groups) or None,
        n_jobs=given["threads"],
        verbose=fitting.shows_progress(given),
    )
    is_relative = (
        click.get_current_context().get_parameter_source("max_drop") is ParameterSource.DEFAULT
    )
    horizon = given["horizon"] or 1
    result = shrink_given(rows, horizon, options, is_relative, given["seed"], fits)
    found, network = summary_of(result), result.quantized or result.network
    network = dialect.remembering(network, sheet.dialect)
    facts, answer = report.facts_of(found), report.sentences(found)
    if most or dtype != "float64" or Path(given["out"] or "").suffix.lower() in (".c", ".h"):
        size = facts["network"]["bytes"] = network.footprint(
            dtype, processor=given["processor"]
        ).flash_bytes
        answer.append(
            f"Its C takes at most {size:,} bytes of flash on a {given['processor'].title()}."
        )
    write_network(
        network, given["out"], {} if result.quantized else {"dtype": dtype}, given["name"]
    )
    remarks = {
        "seed": given["seed"],
        "notes": messages.said("note"),
        "warnings": messages.said("warning"),
    }
    if given["report"]:
        title = "standard input" if given["file"] == "-" else Path(given["file"]).name
        write_text(given["report"], report.series_page(title, found, remarks))
    if given["as_json"]:
        click.echo(json.dumps(facts | remarks, indent=2, allow_nan=False))
    else:
        lines = [*fitting.aligned(report.networks_table(found)), "", *answer]
        click.echo("\n".join(map(messages.printable, lines)))


@plain_errors()
def _read(given: dict[str, Any]) -> tuple[Sheet, Given]:
    source = Source(given["file"], runtime_for(given["threads"]).threads)
    try:
        named = [part for key in given["target"] for part in (key, *key.split(","))]
        header = source.open(
            dialect.dialect_of(given), [x for x in named if not x.lstrip("-").isdecimal()]
        )
        targets, kept, declared, ignored = (
            header.find_all(given[name], f"--{name}")
            for name in ("target", "keep", "categorical", "ignore")
        )
        time, runs = (
            given[key] and header.find(given[key], f"--{key.replace('_', '-')}")
            for key in ("time_column", "runs")
        )
        others = [name for name in header.names if name not in (*ignored, *targets, runs)]
        sheet = whole(source.sheets({*others, *targets, *filter(None, (time, runs))}))
        time = time or (None if given["time_ordered"] else find_time(sheet, others))
        left_out = dict.fromkeys([*ignored, *filter(None, (time, runs))], "ignored")
        X = usable_inputs(sheet, targets, left_out, kept, declared)
        lags = _lags(given["lags"] or ("0",), header, X)
        if time:
            messages.note(f"took the time from {time!r}")
            X[time] = times_in(sheet, time, given["date_format"])
        if runs:
            X[runs] = runs_in(sheet, runs)
        if not X.shape[1]:  # the target's own past may be all there is
            X["step"], time = range(len(sheet)), "step"
        y = _targets(sheet, targets, given)
    finally:
        source.tally.say()
    target_lags = _counts(given["target_lags"] or "0", "--target-lags")
    return sheet, Given(X, y, lags, target_lags, runs, time or False, None, None, sheet.place)


def _targets(sheet: Sheet, names: list[str], given: dict[str, Any]) -> Any:
    y = read_targets(sheet, names, given["task"], given["labels"])
    may_be_classes = given["task"] == "auto" and len(names) == 1
    for name in names:
        if y[name].isna().all():
            raise ValueError(f"the target {name!r} has no values")
        known = checked_target(
            y[name].dropna().infer_objects(), given["labels"], may_be_classes=may_be_classes
        )
        y[name] = known if known.dtype == float else known.astype(object)
    return y if len(names) > 1 else y[names[0]]


def _lags(texts: tuple[str, ...], header: Header, X: pd.DataFrame) -> dict[str, Any]:
    """An entry without a column is for all those that have none of their own."""
    entries = [text.rpartition("=")[::2] for text in texts]
    own = {key and header.find(key, "--lags"): _counts(text, "--lags") for key, text in entries}
    return dict.fromkeys(X, own.pop("", 0)) | own


def _counts(text: str, option: str) -> int | list[int]:
    parts = [part.strip() for part in text.rstrip(",").split(",")]
    if not all(map(str.isdecimal, parts)):
        raise click.UsageError(
            f"{option} takes the longest lag, or a list such as 1,2,8; got {text!r}"
        )
    return list(map(int, parts)) if "," in text else int(parts[0])
