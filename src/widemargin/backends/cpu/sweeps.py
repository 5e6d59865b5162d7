"""Task loops that sweep tiles over many rows, and store the kernel values or sum them.

A *job* pairs a range of a list of target rows with a range of a list of source rows. A *task* is a
job cut down to a few panels of its targets. Both are lines of the four columns below.
"""

from typing import Any

import numpy as np

from widemargin.backends.cpu.panels import PANEL_VECTORS, TILE_SOURCES, EncodedRows
from widemargin.backends.cpu.tiles import fill_tile, load_panel, new_workspace, sum_tile
from widemargin.native.jit import compiled, helper, lean
from widemargin.native.team import draw_tickets, task_loop
from widemargin.native.vector import (
    TURNED,
    aligned_zeros,
    lane_sum,
    lanes,
    load,
    prefetch,
    splat,
    store,
    turn,
)

FIRST_TARGET, TARGET_STOP, FIRST_SOURCE, SOURCE_STOP = range(4)
WIDEST_PANEL = 64


@compiled
def cut_jobs(jobs: np.ndarray, entries_per_task: float, unit: int) -> tuple[np.ndarray, int]:
    """The tasks, each with its job's first target as a fifth column; and the count of entries."""
    spans = np.zeros(len(jobs), np.int64)
    n_tasks = entries = 0
    for job in range(len(jobs)):
        n_targets = jobs[job, TARGET_STOP] - jobs[job, FIRST_TARGET]
        n_sources = jobs[job, SOURCE_STOP] - jobs[job, FIRST_SOURCE]
        if n_sources:
            spans[job] = unit * (1 + int(entries_per_task / (n_sources * unit)))
            n_tasks += (n_targets + spans[job] - 1) // spans[job]
            entries += n_targets * n_sources
    tasks = np.empty((n_tasks, 5), np.int64)
    task = 0
    for job in range(len(jobs)):
        first = jobs[job, FIRST_TARGET]
        while spans[job] and first < jobs[job, TARGET_STOP]:
            tasks[task, FIRST_TARGET] = first
            first = tasks[task, TARGET_STOP] = min(first + spans[job], jobs[job, TARGET_STOP])
            tasks[task, FIRST_SOURCE] = jobs[job, FIRST_SOURCE]
            tasks[task, SOURCE_STOP] = jobs[job, SOURCE_STOP]
            tasks[task, 4] = jobs[job, FIRST_TARGET]
            task += 1
    return tasks, entries


@compiled
def cut_sources(jobs: np.ndarray, run: int) -> np.ndarray:
    """The same jobs, cut so that none has more than `run` sources."""
    count = 0
    for job in jobs:
        count += (job[SOURCE_STOP] - job[FIRST_SOURCE] + run - 1) // run
    cut, count = np.empty((count, 4), np.int64), 0
    for job in jobs:
        for first in range(job[FIRST_SOURCE], job[SOURCE_STOP], run):
            stop = min(first + run, job[SOURCE_STOP])
            cut[count], count = (job[FIRST_TARGET], job[TARGET_STOP], first, stop), count + 1
    return cut


@task_loop
def store_values(
    tickets: np.ndarray,
    tasks: np.ndarray,
    program: np.ndarray,
    rows: EncodedRows,
    target_ids: np.ndarray,
    source_ids: np.ndarray,
    line_starts: np.ndarray,
    out: np.ndarray,
    is_symmetric: bool,
) -> None:
    """Write each source's values against its job's targets from out[line_starts[source]] on.

    A line must have room for a whole number of vectors. `is_symmetric` says that each job's targets
    are its sources, so that half of the values are mirrored.
    """
    workspace = new_workspace(rows)
    n = lanes(out)
    width = PANEL_VECTORS * n
    for ticket in draw_tickets(tickets):
        task = tasks[ticket]
        for first in range(task[FIRST_TARGET], task[TARGET_STOP], width):
            count = min(width, task[TARGET_STOP] - first)
            load_panel(rows, target_ids[first : first + count], workspace.panel)
            begin, column = first if is_symmetric else task[FIRST_SOURCE], first - task[4]
            for start in range(begin, task[SOURCE_STOP], TILE_SOURCES):
                stop = min(start + TILE_SOURCES, task[SOURCE_STOP])
                _prefetch_lines(line_starts[start:stop], column, count, out)
                fill_tile(program, rows, source_ids[start:stop], workspace)
                _copy_tile(workspace.tile, count, line_starts[start:stop], column, out)
                below = max(start, first + count)
                if is_symmetric and below < stop:
                    tile, own = workspace.tile[(below - start) * width :], line_starts[first:]
                    _turn_tile(tile, stop - below, own[:count], below - task[4], out)


@lean
def _prefetch_lines(line_starts: Any, column: int, count: int, out: Any) -> None:
    """They lie too far apart for the processor to foresee."""
    for s in range(len(line_starts)):
        for at in range(column, column + count, lanes(out)):
            prefetch(out, line_starts[s] + at)


@lean
def _copy_tile(tile: Any, count: int, line_starts: Any, column: int, out: Any) -> None:
    n = lanes(out)
    for s in range(len(line_starts)):
        for j in range((count + n - 1) // n):
            store(out, line_starts[s] + column + j * n, load(tile, (s * PANEL_VECTORS + j) * n))


@task_loop
def store_lines(
    tickets: np.ndarray,
    tasks: np.ndarray,
    program: np.ndarray,
    rows: EncodedRows,
    column_ids: np.ndarray,
    line_ids: np.ndarray,
    line_starts: np.ndarray,
    out: np.ndarray,
) -> None:
    """As `store_values`, for a few long lines: it packs the sources and streams the targets."""
    workspace = new_workspace(rows)
    width, packed = PANEL_VECTORS * lanes(out), -1
    for ticket in draw_tickets(tickets):
        task = tasks[ticket]
        for first in range(task[FIRST_SOURCE], task[SOURCE_STOP], width):
            last = min(first + width, task[SOURCE_STOP])
            if first != packed:
                load_panel(rows, line_ids[first:last], workspace.panel)
                packed = first
            for start in range(task[FIRST_TARGET], task[TARGET_STOP], TILE_SOURCES):
                stop = min(start + TILE_SOURCES, task[TARGET_STOP])
                fill_tile(program, rows, column_ids[start:stop], workspace)
                _turn_tile(
                    workspace.tile, stop - start, line_starts[first:last], start - task[4], out
                )


@lean
def _turn_tile(tile: Any, count: int, line_starts: Any, column: int, out: Any) -> None:
    width = PANEL_VECTORS * lanes(out)
    whole_lines, whole_columns = len(line_starts) // TURNED * TURNED, count // TURNED * TURNED
    for t in range(0, whole_lines, TURNED):
        for s in range(0, whole_columns, TURNED):
            turn(tile, s * width + t, width, out, line_starts[t:], column + s)
    for t in range(0 if whole_columns < count else whole_lines, len(line_starts)):
        line = out[line_starts[t] + column :]
        for s in range(whole_columns if t < whole_lines else 0, count):
            line[s] = tile[np.uint64(s * width + t)]


@task_loop
def sum_values(
    tickets: np.ndarray,
    tasks: np.ndarray,
    program: np.ndarray,
    targets: EncodedRows,
    sources: EncodedRows,
    target_ids: np.ndarray,
    source_ids: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add Σ weight · K to each target's sum."""
    workspace = new_workspace(targets)
    width = PANEL_VECTORS * lanes(workspace.tile)
    totals = aligned_zeros(sums, width, 0)  # the ends of `sums` share cache lines with other tasks
    for ticket in draw_tickets(tickets):
        task = tasks[ticket]
        for first in range(task[FIRST_TARGET], task[TARGET_STOP], width):
            last = min(first + width, task[TARGET_STOP])
            load_panel(targets, target_ids[first:last], workspace.panel)
            for start in range(task[FIRST_SOURCE], task[SOURCE_STOP], TILE_SOURCES):
                stop = min(start + TILE_SOURCES, task[SOURCE_STOP])
                sum_tile(program, sources, source_ids[start:stop], weights[start:stop], workspace)
                _add(workspace.term, totals[: last - first])
            for t in range(last - first):
                sums[first + t], totals[t] = sums[first + t] + totals[t], 0


@lean
def _add(partial: Any, sums: Any) -> None:
    for t in range(len(sums)):
        sums[t] += partial[t]


@task_loop
def sum_symmetric(
    tickets: np.ndarray,
    stripes: np.ndarray,
    program: np.ndarray,
    rows: EncodedRows,
    ids: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
) -> None:
    """K[ids, ids] @ weights from half of the kernel values, each of which serves two sums.

    A stripe is (first, stop, number, count): it takes every count-th panel of ids[first:stop], from
    the number-th on. It adds to sums[number], so that stripes never write to the same place.
    """
    workspace = new_workspace(rows)
    width = PANEL_VECTORS * lanes(sums)
    room = aligned_zeros(sums, 2 * width, 0)
    for ticket in draw_tickets(tickets):
        begin, end, number = stripes[ticket, 0], stripes[ticket, 1], stripes[ticket, 2]
        for first in range(begin + number * width, end, stripes[ticket, 3] * width):
            last = min(first + width, end)
            load_panel(rows, ids[first:last], workspace.panel)
            for t in range(width):
                room[t], room[width + t] = 0.0, weights[first + t] if first + t < last else 0.0
            for start in range(begin, last, TILE_SOURCES):
                stop = min(start + TILE_SOURCES, last)
                fill_tile(program, rows, ids[start:stop], workspace)
                _sum_both_ways(workspace.tile, weights[start:stop], room, sums[number, start:first])
            for t in range(last - first):
                sums[number, first + t] += room[t]


@lean
def _sum_both_ways(tile: Any, weights: Any, room: Any, source_sums: Any) -> None:
    """`room` holds the targets' sums and then their weights."""
    n = lanes(tile)
    for s in range(len(weights)):
        weight, across = splat(tile, weights[s]), splat(tile, 0)
        for j in range(PANEL_VECTORS):
            value = load(tile, (s * PANEL_VECTORS + j) * n)
            store(room, j * n, load(room, j * n) + weight * value)
            across = across + value * load(room, (PANEL_VECTORS + j) * n)
        if s < len(source_sums):
            source_sums[s] += lane_sum(across)


@task_loop
def score_rows(
    tickets: np.ndarray,
    program: np.ndarray,
    targets: EncodedRows,
    sources: EncodedRows,
    starts: np.ndarray,
    outputs: np.ndarray,
    weights: np.ndarray,
    run: int,
    scores: np.ndarray,
) -> None:
    """Add K(targets, sources) @ W to `scores`, for W in CSR form, a `run` of sources at a time.

    A task is one panel of targets.
    """
    workspace = new_workspace(targets)
    n = lanes(workspace.tile)
    width = PANEL_VECTORS * n
    n_sources, n_outputs = len(starts) - 1, scores.shape[1]
    totals = aligned_zeros(workspace.tile, n_outputs * width, 0)
    ids = np.empty(max(TILE_SOURCES, WIDEST_PANEL), np.int64)
    for ticket in draw_tickets(tickets):
        first = ticket * width
        count = min(width, len(scores) - first)
        load_panel(targets, _count_up(ids, first, count), workspace.panel)
        for start in range(0, n_sources, TILE_SOURCES):
            stop = min(start + TILE_SOURCES, n_sources)
            fill_tile(program, sources, _count_up(ids, start, stop - start), workspace)
            _spread_tile(workspace.tile, starts[start : stop + 1], outputs, weights, totals)
            if stop % run == 0 or stop == n_sources:
                _carry_over(totals, scores[first : first + count])


@lean
def _carry_over(totals: Any, scores: Any) -> None:
    n = lanes(totals)
    for output in range(scores.shape[1]):
        for t in range(len(scores)):
            scores[t, output] += totals[np.uint64(output * PANEL_VECTORS * n + t)]
        for j in range(PANEL_VECTORS):
            store(totals, (output * PANEL_VECTORS + j) * n, splat(totals, 0))


@helper
def _count_up(ids: np.ndarray, first: int, count: int) -> np.ndarray:
    for i in range(count):
        ids[i] = first + i
    return ids[:count]


@lean
def _spread_tile(tile: Any, starts: Any, outputs: Any, weights: Any, totals: Any) -> None:
    n = lanes(tile)
    for s in range(len(starts) - 1):
        for entry in range(starts[s], starts[s + 1]):
            weight, output = splat(tile, weights[np.uint64(entry)]), outputs[np.uint64(entry)]
            for j in range(PANEL_VECTORS):
                at = (output * PANEL_VECTORS + j) * n
                value = load(tile, (s * PANEL_VECTORS + j) * n)
                store(totals, at, load(totals, at) + weight * value)
