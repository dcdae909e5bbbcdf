"""Sentences about who is served, and about the system as it is served."""

import pandas as pd

from soundcheck.history import History
from soundcheck.text.markup import Markup, fill, joined
from soundcheck.view import View


def by_history(frame: pd.DataFrame, view: View) -> Markup:
    top = frame[frame.model == frame.model[0]]
    short, long, words = top.iloc[0], top.iloc[-1], view.words
    if len(top) == 1:
        return fill("Every {}'s history has the same length, {}.", words.user, short.history)
    best = frame.loc[frame.groupby("history", sort=False).score.idxmax()]
    leaders = best.model.unique().tolist()
    template = "{}'s {} is {:.3f} for {} with {} {} and {:.3f} for those with {}."
    return joined(
        fill(
            template,
            short.model,
            view.name,
            short.score,
            words.users,
            short.history,
            words.items,
            long.score,
            long.history,
        ),
        fill("{} has the highest mean in every group.", leaders[0])
        if len(leaders) == 1
        else fill(
            "The highest mean goes to {}.",
            [fill("{} for {} ({:,} {})", r.model, r.history, r.users, words.users) for r in best.itertuples()],
        ),
    )


def by_popularity(frame: pd.DataFrame, view: View) -> Markup:
    top = frame[frame.model == frame.model[0]].set_index("segment")
    if not {"head", "tail"} <= set(top.index):
        return Markup("The catalogue is too small to divide by popularity.")
    head, tail, items = top.loc["head"], top.loc["tail"], view.words.items
    best = frame.loc[frame[frame.segment == "tail"].found.idxmax()]
    template = (
        "When a held-out {item} is one of the {3:,} most popular, {0} puts it in the top {k} **{1:.1%}** of the time. "
        "For the {5:,} {2} of the tail, that is **{4:.1%}**."
    )
    unseen = top.held_out.get("unseen", 0) / top.held_out.sum()
    return joined(
        fill(
            template,
            head.model,
            head.found,
            items,
            head["items"],
            tail.found,
            tail["items"],
            item=view.words.item,
            k=view.primary[1],
        ),
        fill("{} finds the most in the tail, {:.1%}.", best.model, best.found) * (best.model != head.model),
        fill("{:.1%} of the held-out pairs name {} that nobody has in training; those count too.", unseen, items)
        * bool(unseen),
    )


def slider(frame: pd.DataFrame, view: View) -> Markup:
    off, on = (frame[frame.diversity == setting].iloc[0] for setting in (0, 0.5))
    if on.drop("diversity").equals(off.drop("diversity")):
        return fill("Moving the slider from 0 to {:g} changes nothing here.", on.diversity)
    template = (
        "Moving the slider from 0 to {on.diversity:g} takes list diversity from {off.list_diversity:.2f} to "
        "{on.list_diversity:.2f}, {name} from {off.score:.4f} to {on.score:.4f}, and the share of the catalogue that "
        "is ever recommended from {off.coverage:.1%} to {on.coverage:.1%}."
    )
    return fill(template, off=off, on=on, name=view.primary_name)


def short_histories(frame: pd.DataFrame, view: View) -> Markup:
    fallback, ahead = frame.score[0], frame[frame.beats_fallback]
    if ahead.empty:
        return fill("EASE does not detectably beat the fallback's {:.4f} at any length of history.", fallback)
    first, words = ahead.iloc[0], view.words
    given = (
        "the whole history"
        if first.length == "all"
        else f"{first.length} {words.item if first.length == '1' else words.items}"
    )
    template = "Of the lengths tried, EASE first beats the fallback with **{}**: {} {:.4f} against {:.4f}."
    return fill(template, given, view.primary_name, first.score, fallback)


def no_recommender(history: History, name: str, fitted: bool) -> Markup:
    """Why the page has no recommender to try, and what would bring one."""
    if "ease" not in history.finalists:
        reason = fill("This study has no recommender to try, because EASE is not among its finalists.")
    elif not history.closed:
        reason = fill(
            "The recommender is fitted on all the data, so it appears here once the study is closed, with "
            "`soundcheck promote` and `soundcheck unseal`."
        )
    elif fitted:
        reason = fill(
            "This catalogue has too few widely played items to publish a recommender that is both private and faithful."
        )
    else:
        template = (
            "The recommender needs this study's source data, which was missing or had changed when the site was built. "
            "<code>soundcheck run params/{}.yml</code> fetches it or says what is wrong, and changes no result."
        )
        reason = fill(template, name)
    return joined(reason, "The four steps below use a toy catalogue instead.")
