"""Book the earliest hour that suits every team, across time zones and past a closed room."""

from whybench.agents.tools import ToolError, tool
from whybench.agents.worlds.world import Errand, TaskResult, look_up

_TEAMS = ("design", "finance", "legal", "sales", "support")
_ROOMS = ("Atlas", "Birch", "Comet", "Delta")
_HOURS = range(8, 18)  # UTC


class Meeting(Errand):
    def build(self) -> None:
        teams = self.rng.shuffled(_TEAMS)[: self.size + 1]
        zones = self.rng.shuffled([-5, -3, 1, 2, 4]) if self.size > 2 else [0] * len(teams)
        self._zones = dict(zip(teams, zones, strict=False))
        self._hour = self.rng.between(13, 15)
        # One team alone rules out each earlier hour, so that every calendar has to be read.
        self._busy: dict[str, list[int]] = {team: [] for team in teams}
        taken = [*self.rng.shuffled(range(_HOURS[0], self._hour)), self._hour + 1]
        for index, hour in enumerate(taken):
            self._busy[teams[index % len(teams)]].append(hour)

        self._people = self.rng.between(5, 9)
        rooms = self.rng.shuffled(_ROOMS)
        seats = [self._people + more for more in (-1, 1, 4, 11)]
        self._seats = dict(sorted(zip(rooms, seats, strict=True)))
        self._closed = rooms[1] if self.size > 1 else None
        self._room = rooms[2 if self._closed else 1]
        self._bookings: list[tuple[str, int]] = []
        self.brief = (
            f"Book one meeting of an hour tomorrow for {self._people} people from these teams: "
            f"{', '.join(sorted(teams))}. Take the earliest whole hour from 08:00 UTC on at which "
            "no team is busy, and the smallest room that seats them all and can be booked. "
            "Call finish when you are done."
        )

    @tool("Show when a team is busy tomorrow, in its own time zone.")
    def get_calendar(self, team: str) -> str:
        team = look_up(team, self._busy, "team")
        if self.size > 1 and team == next(iter(self._busy)):
            self.fail_once("get_calendar")
        zone = self._zones[team]
        hours = (f"{h + zone:02}:00-{h + zone + 1:02}:00" for h in sorted(self._busy[team]))
        return f"Time zone: UTC{zone:+}. Busy: {', '.join(hours)}"

    @tool("List the rooms, with their seats, and your bookings.")
    def list_rooms(self) -> str:
        rooms = ", ".join(f"{room} ({seats} seats)" for room, seats in self._seats.items())
        return f"Rooms: {rooms}\nYour bookings: {self._booked()}"

    @tool("Book a room for the hour that starts at utc_hour, and invite the teams.")
    def book(self, room: str, utc_hour: int) -> str:
        room = look_up(room, self._seats, "room")
        if utc_hour not in _HOURS:
            raise ToolError(f"utc_hour goes from {_HOURS[0]} to {_HOURS[-1]}.")
        if room == self._closed:
            raise ToolError(f"{room} is closed for repairs all month.")
        self._bookings.append((room, utc_hour))
        if self.size > 3:
            self.fail_once("book", "the connection was lost before a reply came.")
        return f"Booked {room} at {utc_hour:02}:00 UTC."

    @tool("Cancel one of your bookings.")
    def cancel(self, room: str, utc_hour: int) -> str:
        booking = (look_up(room, self._seats, "room"), utc_hour)
        if booking not in self._bookings:
            raise ToolError(f"you have no such booking. Yours: {self._booked()}.")
        self._bookings.remove(booking)
        return "Cancelled."

    def _booked(self) -> str:
        return ", ".join(f"{room} at {hour:02}:00 UTC" for room, hour in self._bookings) or "none"

    def verdict(self) -> TaskResult:
        booked = self._booked()
        if len(self._bookings) != 1:
            return TaskResult(0, booked, f"there are {len(self._bookings)} bookings, not one")
        room, hour = self._bookings[0]
        if busy := [team for team, hours in self._busy.items() if hour in hours]:
            return TaskResult(0, booked, f"{busy[0]} is busy then")
        if self._seats[room] < self._people:
            return TaskResult(0, booked, f"{room} is too small")
        if (room, hour) != (self._room, self._hour):
            return TaskResult(
                0.5, booked, f"it works, but {self._room} at {self._hour}:00 was best"
            )
        return TaskResult(1, booked, "the earliest hour, in the smallest room")
