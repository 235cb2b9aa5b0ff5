"""Shows a converter the model and nothing else: not its folder's name, and not its code.

llama.cpp's converter writes the folder's name and the model card into the GGUF, which would make
the hash depend on them. For some architectures it also passes `trust_remote_code=True` to
transformers, with no way to say no; transformers then runs what `auto_map` names, even from
another repository.
"""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from whybench.children.child import run_tool
from whybench.models.choice import WeightsChoice
from whybench.models.config import read_json

NAMING_CODE = ("config.json", "tokenizer_config.json")


@dataclass(frozen=True)
class Stage:
    folder: Path
    is_trusted: bool
    withholds_code: bool

    def run(self, command: list[str | Path], job: str, remedy: str) -> None:
        if self.withholds_code:
            remedy = (
                "This model comes with code of its own, which was not run. If you have read it "
                f"and trust it, add --trust-remote-code. Otherwise: {remedy}"
            )
        home = self.folder.with_name("hub")
        env = {**os.environ, "HF_MODULES_CACHE": str(home / "modules")}
        if not self.is_trusted:
            env |= {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(home)}
        run_tool(command, job=job, remedy=remedy, env=env)


def stage(choice: WeightsChoice, scratch: Path, *, trust_remote_code: bool) -> Stage:
    source, folder = choice.source, scratch / "model"
    folder.mkdir()
    withholds_code = False
    for name in (*choice.files, *(source.code_files if trust_remote_code else ())):
        content = read_json(source.folder / name) if name in NAMING_CODE else {}
        without_code = _without_auto_map(content)
        if trust_remote_code or json.dumps(without_code) == json.dumps(content):
            (folder / name).symlink_to(source.folder / name)
        else:
            (folder / name).write_text(json.dumps(without_code))
            withholds_code = True
    return Stage(folder, trust_remote_code, withholds_code)


def _without_auto_map(value: object) -> object:
    if not isinstance(value, dict):
        return value
    return {key: _without_auto_map(inner) for key, inner in value.items() if key != "auto_map"}
