import json
import sys

from tests.host.nvml import Card
from whybench.host.doctor import capture_probes
from whybench.host.linux import sysfs
from whybench.host.macos import tools


def test_nvidia_smi_keeps_its_readings_and_loses_what_identifies(programs, recordings, tmp_path):
    recording = recordings / "nvidia/nvidia-smi-q-h100-load.txt"
    programs("nvidia-smi", f"cat '{recording}'")
    (kept := tmp_path / "kept").write_text(capture_probes(tmp_path)["commands"]["nvidia-smi -q"])
    assert vars(Card.recorded(kept)) == vars(Card.recorded(recording)) | {"uuid": "removed"}
    for personal in ("gpu_burn", "0000000000000", "0000-0000", "Jul 14"):
        assert personal in recording.read_text()
        assert personal not in kept.read_text()


def test_a_macs_capture_still_parses_without_names_or_ids(mac_programs, programs, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    lines = "Now drawing from 'AC Power'\n -InternalBattery-0 (id=4242) 9%; charging;\n"
    lines += " sleep   1 (sleep prevented by Diary)\n hibernatefile /Users/u\n lowpowermode   1"
    programs("pmset", f'echo "{lines}"')
    kept = capture_probes()["commands"]
    assert not any(word in json.dumps(kept) for word in ("4242", "Diary", "Users", "SubmissionPID"))
    assert tools.parse_battery(kept["pmset -g batt"]) == {"on_battery": 0}
    assert tools.parse_power_mode(kept["pmset -g"]) == {"low_power_mode": 1}
    for command, parse in [
        (tools.VM_STAT, tools.parse_vm_stat),
        (tools.IOREG, tools.parse_ioreg),
    ]:
        assert parse(kept[" ".join(command)]) == parse(tools.run(command))


def test_linux_files_can_be_replayed_and_hold_no_devices_address(programs, write_files):
    supply = "sys/class/power_supply/hid-0a:1b:2c:3d:4e:5f-battery"
    files = {f"{supply}/type": "Battery", f"{supply}/status": "Discharging"}
    files |= {
        f"{supply}/serial_number": "S123",
        "sys/class/hwmon/hwmon0/name": "hid_0a:1b:2c:3d:4e:5f",
    }
    root = write_files(files)
    kept = capture_probes(root)["files"]
    assert not any(word in json.dumps(kept) for word in ("0a:1b", "S123"))
    write_files({f"replay/{name}": text for name, text in kept.items()})
    assert sysfs.battery(root / "replay").read() == {"on_battery": 1}
