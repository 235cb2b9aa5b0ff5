import pytest

from whybench.records.arm_labels import arm_labels, arms_matching

NIGHT = tuple(
    f"model=HuggingFaceTB/SmolLM2-{size}-Instruct,quant={quant}"
    for size in ("135M", "360M")
    for quant in ("Q4_0", "Q8_0")
)


@pytest.mark.parametrize(
    ("name", "label"),
    [
        (NIGHT[2], "SmolLM2-360M-Instruct Q4_0"),
        ("model=m.gguf,top_k=1", "m top_k=1"),
        ('mine,quant=Q4_0,stop=["a","b"]', 'mine Q4_0 stop=["a","b"]'),
        ("engine=llama.cpp@9222", "llama.cpp@9222"),
        ("quant=default", "quant=default"),
        ("top_k=1,temperature=0.5", "top_k=1,temperature=0.5"),
        ("model", "model"),
    ],
)
def test_a_label_leaves_out_what_goes_without_saying(name, label):
    assert arm_labels((name,)) == {name: label}


def test_no_two_arms_share_a_label_and_none_has_another_s_name():
    assert list(arm_labels(("model=a/M", "model=b/M", "model=b/N")).values()) == ["a/M", "b/M", "N"]
    assert list(arm_labels(("Q4_0", "quant=Q4_0")).values()) == ["Q4_0", "quant=Q4_0"]


@pytest.mark.parametrize("text", [NIGHT[2], "SmolLM2-360M-Instruct Q4_0", "3", "360m,q4", "Q4 360"])
def test_a_stored_name_a_label_a_number_or_a_unique_part_picks_an_arm(text):
    assert arms_matching(NIGHT, text) == [NIGHT[2]]


def test_a_whole_word_wins_over_a_part_and_a_name_over_a_number():
    assert arms_matching(("model=m,quant=Q4_K_M", "model=m,quant=Q4_K"), "q4_k") == [
        "model=m,quant=Q4_K"
    ]
    assert arms_matching(("2", "1"), "1") == ["1"]


@pytest.mark.parametrize(("text", "matches"), [("Q4", 2), ("", 0), (" ", 0), ("7", 0)])
def test_other_texts_pick_several_arms_or_none(text, matches):
    assert len(arms_matching(NIGHT, text)) == matches
