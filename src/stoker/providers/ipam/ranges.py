"""Which addresses a pool may give."""

from __future__ import annotations

import ipaddress
from collections.abc import Collection, Iterator, Sequence


class Range:
    def __init__(self, cidr: str, exclude: Sequence[str] = ()) -> None:
        """Raises ValueError. An exclusion is an address, a network, or FIRST-LAST."""
        self.network = network = ipaddress.ip_network(cidr, strict=False)
        first, last = int(network[0]), int(network[-1])
        if network.num_addresses > 2:  # the network's own address, and in IPv4 its broadcast
            first, last = first + 1, last - (network.version == 4)
        self._spans: list[range] = []
        for low, high in sorted(map(self._span, exclude)):
            self._spans.append(range(first, min(low, last + 1)))
            first = max(first, high + 1)
        self._spans.append(range(first, last + 1))

    def __iter__(self) -> Iterator[str]:
        kind = type(self.network.network_address)
        return (str(kind(number)) for span in self._spans for number in span)

    def __contains__(self, text: str) -> bool:
        address = ipaddress.ip_address(text)
        return address in self.network and any(int(address) in span for span in self._spans)

    def free(self, taken: Collection[str]) -> int:
        size = sum(max(0, span.stop - span.start) for span in self._spans)
        return size - sum(address in self for address in set(taken))

    def _span(self, text: str) -> tuple[int, int]:
        ends = [ipaddress.ip_network(part.strip(), strict=False) for part in text.split("-", 1)]
        if any(end.version != self.network.version for end in ends) or ends[0][0] > ends[-1][-1]:  # type: ignore[operator]
            raise ValueError(text)
        return int(ends[0][0]), int(ends[-1][-1])
