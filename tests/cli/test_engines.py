from tests.models.samples import write_gguf


def test_the_engine_commands_from_a_fresh_folder_to_a_logged_upgrade(lab):
    assert "pins no engine" in lab.run("engine", "list").stdout
    assert not (lab.folder / "whybench.lock").exists()
    own, lock = f"llama.cpp@{lab.own_build()}", ["--lock", "pins/lab.lock"]
    assert lab.json("engine", "install", own, *lock)["build"]["commit"] == "abc1234"
    assert "--note" in lab.json("engine", "upgrade", own, *lock, expect=2)["error"]

    write_gguf(lab.folder / "m.gguf")
    lab.write("my build/lib/libggml-cpu.so", "rebuilt")
    done = lab.json("engine", "upgrade", "llama.cpp", "m.gguf", "--note", "rebuilt it", *lock)

    assert sorted(done["moved"]) == ["llama.cpp", own]
    assert "rebuilt it" in (lab.folder / "pins/lab.upgrades.txt").read_text()
    engines = {entry["name"]: entry for entry in lab.json("engine", "list", *lock)["engines"]}
    assert engines["llama.cpp"]["pins"]["llama.cpp"] == done["new"]
    assert engines["mlx"]["default"]
