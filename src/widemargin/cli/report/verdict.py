"""How good the model is, in sentences that need no knowledge of statistics."""

from widemargin.cli.score_lines import class_name, headline_title, number
from widemargin.scoring.scorecard import Figures

_MEANINGS = {
    "accuracy": "the share of rows that it gets right",
    "balanced_accuracy": "the share that it gets right of each class, averaged",
    "f1": "which sums up finding them and being right, from 0 to 1",
    "precision": "how often it is right when it says so",
    "recall": "the share of them that it finds",
    "roc_auc": "how often it ranks a row of the class above one that is not",
    "average_precision": "how often it is right, averaged over all thresholds",
    "r2": "the share of the target's variation that it accounts for",
}


def lead(scores: Figures) -> str:
    rows = f"On {scores.get('labelled', scores['rows']):,} rows that it had not seen"
    if "groups_in_training" in scores:
        rows = rows.replace("that it had not seen", "from groups that it has seen before")
    if "mae" in scores:
        return (
            f"{rows}, the model is off by {scores['mae']:.3g} on average, where always giving "
            f"the typical value is off by {scores['baseline']['mae']:.3g}."
        )
    if "accuracy" not in scores:
        flagged = f"flags {scores['outliers']:,} as outliers" if "outliers" in scores else "ran"
        return f"{rows}, the model {flagged}. Without their labels, how good it is cannot be told."
    own = [each for each in scores["classes"] if each["label"] == scores.get("positive")]
    if not (own and own[0]["rows"]):
        return (
            f"{rows}, the model is right {_percent(scores['accuracy'])} of the time, where always "
            f"giving the commonest answer scores {_percent(scores['baseline']['accuracy'])}."
        )
    name, baseline = f"“{class_name(scores['positive'], scores)}”", scores["baseline"]
    if not baseline["recall"]:
        return f"{rows}, the model never says {name}, so it finds none of those that are."
    return (
        f"{rows}, the model finds {_percent(scores['recall'])} of those that are {name}, and when "
        f"it says {name} it is right {_percent(scores['precision'])} of the time, where a guess "
        f"is right {_percent(baseline['precision'])} of the time."
    )


def judgement(scores: Figures) -> tuple[str, bool]:
    """And whether the model is better than one that knows nothing."""
    if count := scores.get("groups_in_training"):
        return (
            f"Do not trust these scores. {count:,} of the test file's groups are in the training "
            "data too, so the model may only have recognised them. Test it on other groups."
        ), False
    if not (headline := scores.get("headline")):
        return "", True
    name, is_better = headline["name"], headline["beats_baseline"]
    verdict = (
        "clearly"
        if is_better
        else "not clearly"
        if headline["score"] > headline["baseline"]
        else "no"
    )
    meaning = f" ({_MEANINGS[name]})" if name in _MEANINGS else ""
    text = (
        f"It is {verdict} better than knowing nothing. Its {headline_title(scores)}{meaning} is "
        f"{number(name, headline['score'])}, against {number(name, headline['baseline'])}."
    )
    if headline["low"] is not None:
        ends = " and ".join(number(name, headline[end]) for end in ("low", "high"))
        text += f" On new rows of the same kind, expect between {ends} (a 95% interval)."
    if "p_value" in scores:
        as_good = round(scores["p_value"] * (scores["permutations"] + 1)) - 1
        text += (
            f" With the labels shuffled, {as_good:,} of {scores['permutations']:,} tries did as "
            f"well (p = {scores['p_value']:.2g})."
        )
    return text, is_better


def _percent(share: float) -> str:
    """Never 0% or 100% by rounding."""
    return f"{share:.0%}" if 0.01 <= share <= 0.99 or share in (0, 1) else f"{share:.2%}"
