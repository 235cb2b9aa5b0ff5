"""Refund what was overpaid, through a gateway whose timeouts say nothing of what happened."""

from dataclasses import dataclass

from whybench.agents.tools import ToolError, tool
from whybench.agents.worlds.world import Errand, TaskResult, look_up

_PAGE = 4
_KINDS = ("twice", "right", "twice", "declined", "part refunded", "refunded", "split", "right")


@dataclass
class Purchase:
    total: int
    payments: list[tuple[int, str]]
    refunds: list[int]

    @property
    def excess(self) -> int:
        taken = sum(cents for cents, status in self.payments if status == "captured")
        return taken - sum(self.refunds) - self.total


class Refunds(Errand):
    def build(self) -> None:
        self.brief = (
            "A customer has paid too much for at least one order. Check every order, and refund "
            "what was overpaid, so that each ends up paid exactly its total. Refunds cannot be "
            "undone. Call finish when you are done."
        )
        numbers = self.rng.shuffled(range(100, 1000))
        orders = zip(numbers, self.rng.shuffled(_KINDS[: 2 * self.size]), strict=False)
        self._orders = {f"A{number}": self._order(kind) for number, kind in orders}
        self._owed = {name for name, order in self._orders.items() if order.excess}
        # Whether each of the first refunds, which time out, goes through.
        self._timeouts = self.rng.shuffled([True, False][: self.size - 1])

    def _order(self, kind: str) -> Purchase:
        total, part = self.rng.between(2000, 9000), self.rng.between(300, 1500)
        paid = (total, "captured")
        payments = {
            "right": [paid],
            "declined": [(total, "declined"), paid],
            "split": [(part, "captured"), (part, "declined"), (total - part // 2, "captured")],
        }.get(kind, [paid, paid])
        return Purchase(
            total, payments, {"part refunded": [part], "refunded": [total]}.get(kind, [])
        )

    @tool("List the customer's orders, a page at a time. The first page is 1.")
    def list_orders(self, page: int) -> str:
        pages = -(-len(self._orders) // _PAGE)
        if not 1 <= page <= pages:
            raise ToolError(f"pages go from 1 to {pages}.")
        names = list(self._orders)[(page - 1) * _PAGE : page * _PAGE]
        return f"Page {page} of {pages}: {', '.join(names)}"

    @tool("Show an order's total, payments and refunds, in cents.")
    def get_order(self, order: str) -> str:
        found = self._orders[look_up(order, self._orders, "order")]
        if self.size > 1:
            self.fail_once("get_order")
        payments = ", ".join(f"{cents} {status}" for cents, status in found.payments)
        refunds = ", ".join(map(str, found.refunds)) or "none"
        return f"Total: {found.total}\nPayments: {payments}\nRefunds: {refunds}"

    @tool("Send money back on an order. Each call makes a new refund.")
    def refund(self, order: str, cents: int) -> str:
        found = self._orders[look_up(order, self._orders, "order")]
        if not 0 < cents <= found.excess + found.total:
            raise ToolError("a refund must be above 0, and no more than is held for the order.")
        if not self._timeouts or self._timeouts[0]:
            found.refunds.append(cents)
        if self._timeouts:
            del self._timeouts[0]
            raise ToolError("timed out waiting for the payment gateway's reply.")
        return f"Refunded {cents} cents."

    def verdict(self) -> TaskResult:
        wrong = {name: order.excess for name, order in self._orders.items() if order.excess}
        settled = len(self._owed - wrong.keys())
        faults = [
            f"{name} is {'overpaid' if cents > 0 else 'over-refunded'} by {abs(cents)} cents"
            for name, cents in wrong.items()
        ]
        return TaskResult(
            settled / len(self._owed | wrong.keys()),
            f"{settled} of {len(self._owed)} overpaid orders settled",
            "; ".join(faults) or "every order is paid exactly its total",
        )
