"""Which host gets which arm."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from more_itertools import map_reduce

from whybench.fleet.messages import Capabilities
from whybench.records.round import ArmSpec


def place(
    arms: Sequence[ArmSpec], offers: Mapping[str, Capabilities], busy: Collection[str] = ()
) -> dict[str, list[ArmSpec]]:
    """Give each host its arms, in their own order. One that no free host can run is left out.

    One model's arms are those most often compared, so they share a host if any can run them all,
    even while another stands idle. The models with the least choice are placed first.
    """
    able = {arm.name: _able(arm, offers).difference(busy) for arm in arms}
    models = map_reduce((arm for arm in arms if able[arm.name]), _model_of, lambda arm: arm.name)

    def urgency(names: list[str]) -> tuple[int, int]:
        return len(set.intersection(*(able[name] for name in names))), -len(names)

    hosts: dict[str, str] = {}
    load: Counter[str] = Counter()
    for left in sorted(models.values(), key=urgency):
        while left:
            takes = Counter(host for name in left for host in able[name])
            _, _, best = min((-many, load[host], host) for host, many in takes.items())
            hosts |= {name: best for name in left if best in able[name]}
            load[best] += takes[best]
            left = [name for name in left if name not in hosts]
    return {host: [arm for arm in arms if hosts.get(arm.name) == host] for host in sorted(load)}


def _able(arm: ArmSpec, offers: Mapping[str, Capabilities]) -> set[str]:
    able = {host for host, offer in offers.items() if arm.name not in offer.refusals}
    return {host for host in able if arm.name not in offers[host].emulated} or able


def _model_of(arm: ArmSpec) -> str:
    """Name an arm's model. A server at a URL is one, since two hosts must not load it at once."""
    return arm.url or (arm.model or arm.launch or "").partition(":")[0]
