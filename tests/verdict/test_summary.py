import numpy as np
import pandas as pd
import pytest

from forecast_harness.verdict.summary import across_tasks, grouped
from forecast_harness.verdict.words import in_words


def row(model, rank=None, skill=np.nan, margin=0.05, **others):
    architecture, _, backend = model.partition("-")
    return {
        "task": "a",
        "model": model,
        "rank": rank,
        "recommended": False,
        "status": "ok",
        "metric": "rmse",
        "skill": skill,
        "skill_low": skill - margin,
        "skill_high": skill + margin,
        "tied_with_best": rank == 1,
        "seconds": 1.0,
        "architecture": architecture,
        "backend": backend,
        "pretrained": False,
        **others,
    }


def board(*rows):
    return pd.DataFrame(rows).astype({"rank": "Int64"})


def test_tasks_are_summed_up_by_rank_wins_and_geometric_mean():
    first = [row("x", 1, 0.75), row("y", 2, 0.5), row("naive", 3, 0)]
    second = [row("y", 1, 0.5, task="b"), row("x", 2, 0, task="b"), row("naive", 2, 0, task="b")]
    table = across_tasks(board(*first, *second))
    assert table["model"].to_list() == ["y", "x", "naive"]
    assert table["mean_rank"].to_list() == [1.5, 1.75, 2.75]
    assert table["win_rate"].to_list() == [0.75, 0.625, 0.125]
    assert table["skill"].to_list() == pytest.approx([0.5, 0.5, 0])


def test_failing_a_task_is_shown_and_counts_as_last_but_skipping_it_does_not():
    first = [row("x", 1, 0.75), row("z", 2, 0.5), row("naive", 3, 0)]
    second = [row("naive", 1, 0), row("x", status="failed"), row("z", status="skipped")]
    table = across_tasks(board(*first, *({**one, "task": "b"} for one in second))).set_index("model")
    assert table.loc["x", ["mean_rank", "win_rate", "tasks", "failed"]].to_list() == [1.5, 0.5, 1, 1]
    assert table.loc["x", "skill"] == pytest.approx(0.5)
    assert table.loc["z", ["mean_rank", "skipped"]].to_list() == [2, 1]
    assert table["status"].to_dict() == {"x": "failed", "z": "ok", "naive": "ok"}


def test_back_ends_are_compared_on_the_architectures_that_both_have():
    leaderboard = board(
        row("tcn-torch", 1, 0.9), row("gru-keras", 2, 0.75), row("gru-torch", 3, 0), row("naive", 3, 0)
    )
    backends = grouped(leaderboard, "backend")
    assert backends[["backend", "best", "models"]].to_numpy().tolist() == [
        ["keras", "gru-keras", 1],
        ["torch", "gru-torch", 1],
    ]
    architectures = grouped(leaderboard, "architecture")
    assert architectures["architecture"].to_list() == ["tcn", "gru", "naive"]
    assert architectures["skill"].to_list() == pytest.approx([0.9, 0.5, 0])
    assert grouped(board(row("naive", 1, 0)), "backend").empty


def test_words_name_the_leader_its_ties_and_what_to_beware_of():
    rows = board(
        row("gru", 1, 0.2),
        row("chronos", 2, 0.18, tied_with_best=True, pretrained=True),
        row("ridge", 3, 0.02, recommended=True),
        row("naive", 4, 0, margin=0),
        row("cheat", status="leaking"),
        row("mlp", status="failed"),
    )
    assert in_words(rows) == (
        "gru leads on rmse, with 20.0% less error than naive (95% interval 15.0% to 25.0%). "
        "chronos cannot be told apart from it. gru and chronos beat naive. "
        "Recommended, on validation alone: ridge. "
        "cheat used data from after its origins and is not ranked. mlp failed. "
        "chronos is pretrained and may have seen the test period."
    )


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ([row("x", 1, 0.01), row("naive", 2, 0, 0, tied_with_best=True)], "No model is shown to beat naive."),
        ([row("x", 1, 0.5, np.nan), row("naive", 2, 0, np.nan, tied_with_best=True)], "too little to tell"),
        ([row("x", 1, 0.5), row("y", 2, 0.2), row("naive", 3, 0, 0)], "is real. Every model beats naive."),
        ([row("naive", 1, 0)], "naive is the only ranked model."),
        ([row("naive")], "No model is ranked. naive has no defined score."),
    ],
)
def test_words_claim_no_more_than_the_intervals_show(rows, said):
    assert said in in_words(board(*rows))
