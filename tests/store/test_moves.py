import shutil
from pathlib import Path

from whybench.store.rounds import ROUND_FILE, SavedRound
from whybench.store.writing import move_arms, writing

FIXTURE = Path(__file__).parents[1] / "fixtures/round-format-1"


def test_a_moved_arm_has_its_new_host_and_none_of_its_earlier_trials(tmp_path):
    saved = SavedRound.open(shutil.copytree(FIXTURE, tmp_path / "round"))
    arm, before = saved.record.arms[0], saved.trials()
    own = [trial for trial in before if trial.arm == arm.name]
    with writing(saved) as writer:
        for name, trial in (("second", own[0]), ("third", own[1])):
            moved = move_arms(saved, [arm.but(host=saved.record.host.but(fleet_id=name))])
            writer.trial(trial)

    again = SavedRound.open(saved.folder)
    assert again == moved
    assert again.record.arms[0].host.fleet_id == "third"
    assert again.trials() == [*(trial for trial in before if trial not in own), own[1]]
    assert (saved.folder / ROUND_FILE).read_bytes() == (FIXTURE / ROUND_FILE).read_bytes()
    (saved.folder / "moves.jsonl").unlink()
    assert again.altered() == ["moves.jsonl"]
