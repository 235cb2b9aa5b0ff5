"""What a server sees of a round, by its own notes."""

from tests.scripted.lab import TESTS, is_gone


def test_each_pass_has_its_own_process_and_each_standalone_test_too(lab):
    summary = lab.round(*lab.launch())

    fixed, backwards, shuffled, *alone = lab.tests_by_process()
    assert (fixed, backwards, alone) == ("abcd", "dcba", ["a", "b", "c", "d"])
    assert sorted(shuffled) == ["a", "b", "c", "d"]
    trials = lab.lines(summary)
    assert "".join(trial["test"] for trial in trials) == f"abcddcba{shuffled}abcd"
    assert [trial["position"] for trial in trials] == [1, 2, 3, 4] * 4
    assert [trial["requests_since_start"] for trial in trials] == [1, 2, 3, 4] * 3 + [1] * 4
    assert (summary["status"], summary["arms"][0]["score"]) == ("complete", 100)
    assert summary["arms"][0]["outcomes"] == {"scored": 16}
    assert summary["findings"][0]["verdict"] == "ruled-out"

    first_prompts = {note["pid"]: note["prompt"] for note in reversed(lab.asked())}
    assert not set(first_prompts.values()) & set(TESTS), "every process is warmed first"
    assert all(map(is_gone, first_prompts))
    assert all(trial["telemetry"]["peak_rss_bytes"] > 1e6 for trial in trials)


def test_an_attached_server_is_never_said_to_run_standalone(lab, serve):
    server = serve()
    result = lab.run("round", "--suite", "four.jsonl", "--url", f"{server.url}/v1/")

    assert "cannot be restarted" in result.stderr
    assert "orders: fixed, reversed, random\n" in result.stdout
    trials = lab.lines(lab.json("show"))
    assert {trial["order"] for trial in trials} == {"fixed", "reversed", "random"}
    assert {trial["requests_since_start"] for trial in trials} == {None}


def test_arms_alternate_and_share_each_tests_seed(lab, serve):
    server = serve()
    flags = ["--vary", "extra_body.arm=1,2", "--order", "fixed,reversed", "--repeats", 2]
    summary = lab.round("--url", server.url, *flags)

    bodies = [note["body"] for note in server.asked if note["prompt"] == "Q-a"]
    assert [body["arm"] for body in bodies] == [1, 2, 2, 1, 2, 1, 1, 2]
    seeds = [body["seed"] for body in bodies]
    assert len(set(seeds[:4])) == len(set(seeds[4:])) == 1
    assert seeds[0] != seeds[4]
    assert [arm["name"] for arm in summary["arms"]] == ["extra_body.arm=1", "extra_body.arm=2"]


def test_every_sampler_value_is_sent(lab, serve):
    server = serve()
    lab.round("--url", server.url, "--order", "fixed")

    neutral = {"temperature": 0, "top_p": 1, "top_k": 0, "min_p": 0, "cache_prompt": False}
    neutral |= {"repeat_penalty": 1, "repetition_penalty": 1}
    neutral |= {"presence_penalty": 0, "frequency_penalty": 0}
    assert neutral.items() <= server.asked[-1]["body"].items()


def test_a_strict_server_is_spared_the_fields_that_it_refuses(lab, serve):
    server = serve(refuse=["top_k", "cache_prompt"])
    result = lab.run("round", "--suite", "four.jsonl", "--url", server.url)

    assert "Score 100.0" in result.stdout
    assert "refuses top_k" in result.stderr


def test_an_order_effect_is_undecided_until_the_suggested_round_finds_it(lab):
    launch = lab.launch(replies={"Q-b": {"after": True}})
    finding, *_ = lab.round(*launch, "--order", "fixed,reversed")["findings"]
    assert (finding["verdict"], finding["evidence"]["differing"]) == ("undecided", ["b"])

    settled, *_ = lab.json(*finding["next"].split()[1:])["findings"]
    assert settled["verdict"] == "found"


def test_a_suspect_runs_on_a_fresh_engine_in_each_context(lab):
    summary = lab.round(*lab.launch(), "--suspect", "c", "--repeats", 1)

    assert sorted(lab.tests_by_process()) == ["abc", "adc", "bc", "c"]
    answers = [f["evidence"]["answer"] for f in summary["findings"] if f["subject"] == "c"]
    assert (summary["kind"], answers) == ("follow-up", ["intrinsic"] * 2)


def test_a_suspect_goes_on_from_its_deadline_until_it_is_settled(lab):
    launch = lab.launch(replies={"Q-c": {"content": ["ok"], "pause": 0.4}})
    flags = ["--suspect", "c", "--no-verify", "--until", "2s"]
    stopped = lab.round(*launch, *flags)
    kept = lab.lines(stopped)
    assert stopped["status"] == "stopped"

    resumed = lab.json("resume", stopped["round"], "--no-report")
    assert (resumed["status"], resumed["trials"]) == ("complete", 3 * 9)
    assert lab.lines(resumed)[: len(kept)] == kept
    assert {f["evidence"]["answer"] for f in resumed["findings"] if f["subject"] == "c"} == {
        "intrinsic"
    }


def test_the_order_study_is_the_full_design_for_any_suite(lab):
    plan = lab.round("--config", "order-study", "--dry-run")
    assert [planned["order"] for planned in plan["passes"]] == ["balanced", "standalone"] * 8
