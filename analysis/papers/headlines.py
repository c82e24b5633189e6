"""The report's first screen: each claim in plain words, whether we found it, and our figure beside the paper's."""

from typing import Any

import numpy as np

from analysis import confidence, figures, hans, stats
from analysis.join import Lines, right
from analysis.papers import claims, kavumba, srikanth
from analysis.papers.results import MISSING, PAPERS, TRIMMED, Results, Section
from analysis.tables import Cell, Table
from data.tasks import TASKS

_FOUND = {"supported": "yes", "contradicted": "no", "inconclusive": "can't tell", MISSING: "not run"}
_IN_PLAIN_WORDS = {
    (claims.EXPLOITS, "HANS, MNLI prompts"): "K: few-shot prompts take shared words for entailment",
    (claims.DO_WORSE, "SNLI, hypothesis-only head"): "K: they do worse where the hypothesis gives nothing away",
    (claims.DO_WORSE, "COPA, 32 examples, shuffled heads"): "K: and where the choices' words give nothing away",
    (claims.WORD_ORDER, "HANS, MNLI prompts"): "K: they hardly use word order",
    (claims.SHORTCUTS, "SNLI"): "S: the hypothesis alone often gives the label away",
    (claims.CONFIDENCE, "SNLI"): "S: yet a model is surer when it also sees the premise",
    (claims.USE_CONTEXT, "SNLI"): "S: and it follows the premise when that is edited",
    (claims.USE_CONTEXT, "δ-SNLI"): "S: the same, where an update strengthens or weakens",
}
_K_RECIPE = {"shots": 16, "steps": 1000, "lr": 1e-5}
_S_RECIPE = {"epochs": 2, "batch_size": 32, "lr": 2e-5}
_S_ROWS = PAPERS["labelled-training-rows"]
_K_RULED_OUT = (
    "These runs rule out the model's size; the learning rate and the partitions are those that K cites. Not ruled out "
    "are the steps, batch size and seeds, which K doesn't give, the case of two label words, and precision."
)
_TRIMS = "The template is LM-BFF's, which trims both sentences; K prints one that leaves them untouched."


def _pair(values: list[float]) -> str:
    return " / ".join(f"{x:.1f}" for x in values) or MISSING


def _accuracy(models: list[Lines]) -> list[float]:
    return [100 * float(right(models).mean())] if models else []


def _sides(hits: np.ndarray, cue: np.ndarray | None) -> list[float]:
    """The accuracy with cues and without."""
    if cue is None or not hits.size:
        return []
    shares = stats.share(hits[:, cue]), stats.share(hits[:, ~cue])
    return [share.value for share in shares if share]


def _model_name(run: dict[str, Any]) -> str:
    return str(run["base_model"]["name"]).split("/")[-1]


def _follows(run: dict[str, Any], model: str, recipe: dict[str, float]) -> bool:
    return _model_name(run) == model and all(run["settings"][key] == value for key, value in recipe.items())


def _size(results: Results, kind: str, file: str) -> str:
    folders = results.runs(kind)
    if not folders:
        return "not run"
    runs = [results.record(folder) for folder in folders]
    run = runs[0]
    seeds = len({folder.suffix for folder in folders})  # COPA's two patterns share theirs
    precisions = " or ".join(sorted({run["precision"] for run in runs}))
    return (
        f"{_model_name(run)}, {run['settings']['steps']:,} steps on "
        f"{run['train_rows']['used']:,} rows in {precisions}, {seeds} seed{'s' * (seeds > 1)}, "
        f"{run['metrics'][file]['n']:,} test rows"
    )


def _copa_note(results: Results) -> str:
    patterns = sorted({folder.stem.removeprefix("copa-32-") for folder in results.runs("copa-32-*")})
    which = "both of PET's patterns" if len(patterns) > 1 else f"only the {patterns[0]} one of PET's two patterns"
    return (
        f"Our COPA prompts: {_size(results, 'copa-32-*', 'copa-test')}, with {which}. "
        f"The shuffled heads that split its test set: {_size(results, 'shuffled-copa', 'copa-test')}."
    )


def _each_seed(hits: np.ndarray) -> str:
    return ", ".join(f"{100 * share:.1f}" for share in hits.mean(1))


def _against_k(results: Results, tuned: list[Lines]) -> list[str]:
    """Whether K's figure on HANS without cues came back. Only runs at K's own settings can say."""
    if not tuned:
        return []
    run = results.record(results.runs("prompt-mnli")[0])
    if not _follows(run, "roberta-large", _K_RECIPE):
        return []

    no_cue = ~hans.entailed(tuned[0])
    hits = right(tuned)[:, no_cue]
    ours = stats.proportion(hits)
    theirs = PAPERS["k-figure-2a"]["mnli"][1]
    figure = f"At K's settings, HANS without cues is {ours} (each seed: {_each_seed(hits)})"
    if len(tuned) == 1:
        return [f"{figure}. One seed can't say whether K's {theirs} comes back."]

    seeds = [stats.proportion(seed[None]) for seed in hits]
    if ours.above(theirs) or ours.below(theirs):
        finding = f"{figure}, so K's {theirs} did not reproduce."
    elif all(seed.above(theirs) for seed in seeds) or all(seed.below(theirs) for seed in seeds):
        side = "above" if ours.value > theirs else "below"
        finding = f"{figure}. Every seed is clearly {side} K's {theirs}, though their mean's wide interval holds it."
    else:
        return [f"{figure}, an interval that holds K's {theirs}."]
    against_no = right([hans.entailment_against(lines, "contradiction") for lines in tuned])[:, no_cue]
    against_maybe = right([hans.entailment_against(lines, "neutral") for lines in tuned])[:, no_cue]
    scoring = (
        f"Nor does K say how three answers become HANS's two; leaving out Maybe gives {_each_seed(against_no)}, "
        f"and leaving out No gives {_each_seed(against_maybe)}."
    )
    return [f"{finding} {_K_RULED_OUT} {scoring}"]


def _against_s(results: Results, task: str, s_rows: int) -> list[str]:
    """Whether S's figures on a task came back. Only heads with S's own recipe can say."""
    s_heads = PAPERS["s-table-1"][task]
    comparisons = [
        ("on the edits", f"full-{task}", f"{task}-edited", srikanth.paper_on_edits(task)),
        ("on the test set", f"full-{task}", f"{task}-test", s_heads["full"]),
        (f"from the {TASKS[task].target[0]} alone", f"partial-{task}", f"{task}-test", s_heads["partial"]),
    ]
    findings = []
    rows_where_missed = []
    for where, kind, file, theirs in comparisons:
        models = results.get(kind, file)
        if not models:
            continue
        run = results.record(results.runs(kind)[0])
        if not _follows(run, "roberta-base", _S_RECIPE):
            continue
        ours = stats.proportion(right(models))
        if ours.above(theirs) or ours.below(theirs):
            findings.append(f"{where} is {ours}, so S's {theirs:.1f} did not come back")
            rows_where_missed.append(run["train_rows"]["used"])
        else:
            findings.append(f"{where} is {ours}, an interval that holds S's {theirs:.1f}")
    if not findings:
        return []

    note = f"With S's recipe on {srikanth.SETS[task]}, accuracy {'; accuracy '.join(findings)}."
    if not rows_where_missed:
        return [note]
    still_open = "the seed"
    if min(rows_where_missed) < s_rows:
        still_open += f", nor the training set, of which ours is {min(rows_where_missed) / s_rows:.0%}"
    return [
        f"{note} The model, epochs, batch size and learning rate are S's own, which rules them out. "
        f"That does not rule out {still_open}. On the edits S gives its best seed of five."
    ]


def headlines(results: Results, verdicts: Table) -> Section:
    found = {(claim, on): _FOUND.get(str(word), word) for claim, on, word, _ in verdicts.rows}

    tuned, shuffled = kavumba.shuffled_pair(results, "prompt-mnli")
    entailed = hans.entailed(tuned[0]) if tuned else None
    halves = _sides(right(tuned), entailed)
    moved = _sides(right(kavumba.threshold_control(results, "prompt-mnli", "zero-shot-nli")), entailed)
    areas = [hans.hans_auc(models) for models in (tuned, shuffled) if models]
    voters, cue = kavumba.vote(results, "hypothesis-snli", "snli-test")
    split = _sides(results.hits("prompt-snli", "snli-test", voters), cue)
    voters, cue = kavumba.vote(results, "shuffled-copa", "copa-test")
    copa = _sides(results.hits("copa-32-*", "copa-test", voters), cue)
    partial = _accuracy(results.get("partial-snli", "snli-test"))
    full = _accuracy(results.get("full-snli", "snli-test"))
    edits = _accuracy(results.get("full-snli", "snli-edited"))
    delta_edits = _accuracy(results.get("full-dsnli", "dsnli-edited"))
    calibrated = srikanth.calibrated(results, "snli")
    gain = confidence.context_gain(calibrated[0], *calibrated[2:]) if calibrated else None

    k_halves = PAPERS["k-figure-2a"]["mnli"]
    k_split = [mean for mean, _ in PAPERS["k-table-6"]["SNLI"][:2]]
    k_copa = [mean for mean, _ in PAPERS["k-table-2"]["32"][:2]]
    s_heads = PAPERS["s-table-1"]["snli"]
    s_edits = srikanth.paper_on_edits("snli")
    s_delta_edits = srikanth.paper_on_edits("dsnli")
    lines: list[tuple[str, str, str, list[float], list[float]]] = [
        (claims.EXPLOITS, "HANS, MNLI prompts", "HANS, with / without cues", halves, k_halves),
        (claims.DO_WORSE, "SNLI, hypothesis-only head", "SNLI, with / without cues", split, k_split),
        (claims.DO_WORSE, "COPA, 32 examples, shuffled heads", "COPA, with / without cues", copa, k_copa),
        (claims.WORD_ORDER, "HANS, MNLI prompts", "HANS AUC, in order / shuffled", [x.value for x in areas if x], []),
        (claims.SHORTCUTS, "SNLI", "SNLI from the hypothesis alone", partial, [s_heads["partial"]]),
        (claims.CONFIDENCE, "SNLI", "gain in confidence on SNLI", [gain.value] if gain else [], []),
        (claims.USE_CONTEXT, "SNLI", "SNLI with edited premises", edits, [s_edits]),
        (claims.USE_CONTEXT, "δ-SNLI", "δ-SNLI with edited contexts", delta_edits, [s_delta_edits]),
    ]
    rows: list[list[Cell]] = []
    for claim, on, measure, ours, theirs in lines:
        answer = found[claim, on]
        if ours and answer == _FOUND[MISSING]:
            answer = "a control is not run"
        rows.append([_IN_PLAIN_WORDS[claim, on], answer, measure, _pair(ours), _pair(theirs) if theirs else None])
    trimmed = results.get(f"{TRIMMED}prompt-mnli", "hans-test", tuned) if results.has_printed else []
    if trimmed:
        hits, has_cue = right(trimmed), hans.entailed(trimmed[0])
        answer = _FOUND[claims.verdict([stats.difference(hits[:, has_cue], hits[:, ~has_cue])])]
        its_halves = _pair(_sides(hits, has_cue))
        rows.insert(1, ["the same, with LM-BFF's template", answer, "HANS, with / without cues", its_halves, None])
    notes = [
        f"Our MNLI prompts: {_size(results, 'prompt-mnli', 'hans-test')} "
        f"(K: roberta-large; it states no number of steps). "
        f"{'The template is the one that K prints.' if results.has_printed else _TRIMS} "
        f"Our full-input SNLI head: {_size(results, 'full-snli', 'snli-test')} "
        f"(S: 2 epochs of {_S_ROWS['snli']:,} rows, 5 seeds)."
    ]
    if copa:
        notes.append(_copa_note(results))
    if delta_edits:
        notes.append(f"Our full-input δ-NLI head: {_size(results, 'full-dsnli', 'dsnli-test')}.")
    if split:
        notes.append(f"Our SNLI prompts: {_size(results, 'prompt-snli', 'snli-test')}.")
        notes += kavumba.stand_in_notes(results)
    if moved:
        notes.append(
            f"Moving only the untuned model's threshold gives {_pair(moved)} on HANS, with no training at all."
        )
    notes += _against_k(results, tuned)
    notes += _against_s(results, "snli", _S_ROWS["snli"])
    notes += _against_s(results, "dsnli", _S_ROWS["dnli"])  # S trains on all of δ-NLI

    bars: list[tuple[str, str, float, float | None]] = []  # name, series, ours, the paper's
    for half, value, paper in zip(hans.HALVES, halves, k_halves, strict=False):
        bars.append((f"K: prompts on HANS, {half}", half, value, paper))
    for half, value in zip(hans.HALVES, moved, strict=False):
        bars.append((f"untuned, threshold moved, {half}", f"{half}, threshold moved", value, None))
    bars += [("S: SNLI, hypothesis alone", "", value, s_heads["partial"]) for value in partial]
    bars += [("S: SNLI, both sentences", "", value, s_heads["full"]) for value in full]
    bars += [("S: SNLI, edited premises", "", value, s_edits) for value in edits]
    table = Table("What the papers claim", ["claim", "did we find it?", "measure (%)", "ours", "paper"], rows, notes)
    return Section([table], [(figures.beside_paper, bars)] if bars else [])
