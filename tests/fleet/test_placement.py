from hypothesis import given
from hypothesis import strategies as st

from whybench.fleet.messages import Capabilities
from whybench.fleet.placement import place
from whybench.host import describe_host
from whybench.records.round import ArmSpec

HOST = describe_host()
NAMES = [f"{model}{number}" for model in "abc" for number in range(3)]


def placed(names, emulated=None, **refused):
    """An arm's model is its name's first letter."""
    arms = [ArmSpec(name=name, model=f"owner/{name[0]}:Q{name[1:]}") for name in names]
    offers = {
        host: Capabilities(
            host=HOST, refusals=dict.fromkeys(own, "No."), emulated=(emulated or {}).get(host, ())
        )
        for host, own in refused.items()
    }
    return {host: [arm.name for arm in own] for host, own in place(arms, offers).items()}


def test_models_are_dealt_out_by_their_number_of_arms():
    assert placed(["a1", "b1", "c1", "c2"], x=[], y=[]) == {"x": ["c1", "c2"], "y": ["a1", "b1"]}


def test_a_model_that_few_hosts_can_run_gets_them_first():
    assert placed(["a1", "a2", "b1"], x=[], y=["b1"]) == {"x": ["b1"], "y": ["a1", "a2"]}


def test_an_engine_goes_to_its_own_hardware_if_there_is_any():
    assert placed(["a1", "b1"], {"x": ["a1", "b1"]}, x=[], y=["b1"]) == {"x": ["b1"], "y": ["a1"]}


@given(st.dictionaries(st.sampled_from("xyz"), st.sets(st.sampled_from(NAMES), max_size=5)))
def test_each_arm_gets_one_able_host_and_a_model_is_split_only_if_it_must_be(refused):
    result = placed(NAMES, **refused)

    runnable = [name for name in NAMES if any(name not in own for own in refused.values())]
    assert sorted(name for own in result.values() for name in own) == runnable
    assert not any(refused[host] & set(own) for host, own in result.items())
    for model in "abc":
        arms = {name for name in runnable if name[0] == model}
        if arms and any(not arms & own for own in refused.values()):
            assert sum(bool(arms & set(own)) for own in result.values()) == 1
