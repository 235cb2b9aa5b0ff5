"""Start a service and all that it needs, on hosts with little room, one of which is broken."""

from whybench.agents.tools import ToolError, tool
from whybench.agents.worlds.world import Errand, TaskResult, look_up

_SERVICES = ("auth", "cache", "mail", "queue", "search", "store", "ledger", "media", "geo", "feed")
_HOSTS = ("ash", "birch", "cedar", "elm")


class Deploy(Errand):
    def build(self) -> None:
        names = self.rng.shuffled(_SERVICES)
        self._needed = names[: 2 * self.size]
        self._gigabytes = {name: self.rng.between(2, 9) for name in _SERVICES}
        self._needs: dict[str, list[str]] = {name: [] for name in _SERVICES}
        for index, name in enumerate(self._needed[1:]):
            self._needs[self._needed[self.rng.between(max(0, index - 2), index)]].append(name)

        # Room is shared out from a placement that works. From size 3 there is none to spare.
        *hosts, self._broken = self.rng.shuffled(_HOSTS[: min(self.size, 3) + 1])
        room = dict.fromkeys(hosts, 0 if self.size > 2 else 9)
        for index, name in enumerate(self.rng.shuffled(self._needed)):
            room[hosts[index % len(hosts)]] += self._gigabytes[name]
        if self.size > 1:
            room[self._broken] = 64
        self._room = dict(sorted(room.items()))
        self._running: dict[str, str] = {}
        self.brief = (
            f"Get the service '{names[0]}' running. A service starts only once those that it needs "
            "are running, on any host. Leave nothing running that it does not need, directly or "
            "through others. Call finish when you are done."
        )

    @tool("Show how much memory a service takes, and which services it needs.")
    def describe(self, service: str) -> str:
        name = look_up(service, self._needs, "service")
        return f"{name} takes {self._gigabytes[name]} GB. Needs: {_join_names(self._needs[name])}"

    @tool("List the hosts, with their free memory and what runs on them.")
    def list_hosts(self) -> str:
        return "\n".join(
            f"{host}: {self._free(host)} GB free. Running: {_join_names(self._on(host))}"
            for host in self._room
        )

    @tool("Start a service on a host.")
    def start(self, service: str, host: str) -> str:
        name, host = look_up(service, self._needs, "service"), look_up(host, self._room, "host")
        if name in self._running:
            raise ToolError(f"{name} is already running on {self._running[name]}.")
        if host == self._broken:
            raise ToolError(f"the disk of {host} has failed. It will be replaced next week.")
        if missing := [need for need in self._needs[name] if need not in self._running]:
            raise ToolError(f"{name} needs these to be running: {_join_names(missing)}.")
        if self._gigabytes[name] > self._free(host):
            raise ToolError(f"{name} does not fit in the {self._free(host)} GB free on {host}.")
        if self.size > 1 and self._running:
            self.fail_once("start")
        self._running[name] = host
        return f"{name} is running on {host}."

    @tool("Stop a service that no running service needs.")
    def stop(self, service: str) -> str:
        name = look_up(service, self._needs, "service")
        if users := [other for other in self._running if name in self._needs[other]]:
            raise ToolError(f"{name} is needed by: {_join_names(users)}.")
        if not self._running.pop(name, None):
            raise ToolError(f"{name} is not running.")
        return f"{name} has stopped."

    def _on(self, host: str) -> list[str]:
        return [name for name, where in self._running.items() if where == host]

    def _free(self, host: str) -> int:
        return self._room[host] - sum(self._gigabytes[name] for name in self._on(host))

    def verdict(self) -> TaskResult:
        running = f"running: {_join_names(list(self._running))}"
        if missing := [name for name in self._needed if name not in self._running]:
            return TaskResult(0, running, f"not running: {_join_names(missing)}")
        if spare := [name for name in self._running if name not in self._needed]:
            return TaskResult(0.5, running, f"running but not needed: {_join_names(spare)}")
        return TaskResult(1, running, f"{self._needed[0]} is running, with just what it needs")


def _join_names(names: list[str]) -> str:
    return ", ".join(names) or "nothing"
