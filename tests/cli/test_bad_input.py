"""Bad input names its cause, its place and its remedy, and leaves nothing behind."""

import json

import pytest

from tests.models.samples import write_gguf
from whybench.cli import main
from whybench.engines.launching import free_port


@pytest.fixture
def refusal(lab, capsys, monkeypatch):
    """In this process, since there are many cases and none gets as far as an engine."""

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["whybench", *map(str, arguments), "--json"])
        monkeypatch.setattr("signal.signal", lambda *_: None)
        with pytest.raises(SystemExit) as ending:
            main()
        out, err = capsys.readouterr()
        assert ending.value.code == 2, err
        assert not {"results", "whybench.lock"} & {path.name for path in lab.folder.iterdir()}
        error = json.loads(out)["error"]
        assert error in err
        assert "\n" in error, "a remedy follows the cause"
        return error

    write_gguf(lab.folder / "m.gguf")
    return run


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("round missing.gguf", "no model file or folder 'missing.gguf'"),
        ("round --set temprature=1", "Did you mean 'temperature'?"),
        ("round --set seed=1", "Did you mean 'sampler_seed'?"),
        ("round --set temperature=hot", "temperature cannot be 'hot'"),
        ("round --set temperature=nan", "temperature cannot be 'nan'"),
        ("round --set top_p=2", "less than or equal to 1"),
        ("round --set thinking", "not KEY=VALUE"),
        ("round --set chat_template=none.jinja", "none.jinja does not exist"),
        ("round --vary top_k=1", "two or more"),
        ("round --vary top_k=1,2 --set top_k=3", "given elsewhere too"),
        ("round --order backwards", "'reversed'"),
        ("round --order fixed,fixed", "--repeats"),
        ("round --limit 0", "--limit: limit cannot be 0"),
        ("round --limit few", "--limit"),
        ("round --frobnicate", "--frobnicate"),
        ("round --suite nothing", "smoke"),
        ("round --suite smoke --suite smoke", "Two suites"),
        ("round --config nothing", "quick"),
        ("round --engine lama.cpp", "Did you mean 'llama.cpp'?"),
        ("round m.gguf --engine mlx", "--engine llama.cpp"),
        ("round m.gguf --engine llama.cpp@nowhere", "no executable llama-server"),
        ("round m.gguf --set kv_cache_type=q9", "q8_0"),
        ("round m.gguf --set engine_args=-c", "use the setting context"),
        ("round m.gguf --results m.gguf/inside", "--results"),
        ("round --url localhost:1 --engine mlx", "cannot be used together"),
        ("round --url localhost:1 --quant Q8_0", "chooses its own weights"),
        ("round --url localhost:1 --set kv_cache_type=q8_0", "set it there"),
        ("round --url localhost:1 --order standalone", "--launch"),
        ("round --url ftp://localhost", "not a server's URL"),
        ("round --url http://me:secret@localhost:1", "WHYBENCH_API_KEY"),
        ("round --launch serve", "{port}"),
        ("round --from yesterday", "whybench list"),
        ("show latest", "no round 'latest'"),
        ("rund", "rund"),
    ],
)
def test_a_bad_flag(refusal, arguments, words):
    assert words in refusal(*arguments.split())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("order: [fixed\nrepeats: 2\n", "c.yaml, line 2: broken YAML"),
        (
            "suite: smoke\nrepeets: 2\n",
            "line 2: there is no key 'repeets'.\nDid you mean 'repeats'",
        ),
        ("set:\n  top_k: 1\n  top_q: 2\n", "line 3: there is no setting 'top_q'"),
        ("temperature: 1\n", "Put it under 'set:'"),
        ("model: [a, b]\n", "under vary"),
        ("arms: fast\n", "must be a list"),
        ("- fixed\n", "'key: value'"),
        ("", "'key: value'"),
    ],
)
def test_a_bad_config(lab, refusal, text, words):
    assert words in refusal("round", "--config", lab.write("c.yaml", text))


def test_an_empty_suite(lab, refusal):
    assert "s.yaml" in refusal("round", "--suite", lab.write("s.yaml", "name: s\ntests: []\n"))


def test_a_cut_off_gguf(lab, refusal):
    path = lab.folder / "m.gguf"
    path.write_bytes(path.read_bytes()[:-100])
    assert "cut off" in refusal("round", path)


def test_a_dead_url(refusal):
    assert "Nothing answers" in refusal("round", "--url", f"127.0.0.1:{free_port()}")


def test_a_model_that_the_server_does_not_have(refusal, serve):
    url = serve(models=["alpha", "beta"]).url
    assert "alpha, beta" in refusal("round", "gamma", "--url", url)
    assert "has 2 models" in refusal("round", "--url", url)


def test_a_build_too_old_for_the_architecture(lab, refusal):
    build = lab.own_build(print="error loading model: unknown model architecture: 'next'", exit=1)
    error = refusal("round", "m.gguf", "--engine", f"llama.cpp@{build}")
    assert "too old for the model architecture 'next'" in error
    assert "llama.cpp@bNUMBER" in error


def test_a_launch_command_that_fails_shows_what_it_printed(lab):
    error = lab.round("--launch", "no-such-server {port}", expect=1)["error"]
    assert "no-such-server" in error
    assert not (lab.folder / "results").exists()
