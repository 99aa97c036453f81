"""Asking a zone's primary server, and updating it."""

from __future__ import annotations

import base64
import binascii
import functools
from collections.abc import Collection

import dns.exception
import dns.flags
import dns.message
import dns.name
import dns.query
import dns.rcode
import dns.rdata
import dns.rdatatype
import dns.tsig
import dns.update

from stoker.plugin import Context, Failure, Retry
from stoker.providers.dns.primary import Primary
from stoker.providers.outside.connections import Settings

_TIMEOUT = 5.0
_UNSIGNED = "the name server's answer is not signed: check the zone's name, and the key's"
_BAD_KEY = (
    dns.tsig.PeerError,
    dns.tsig.BadSignature,
    dns.tsig.BadTime,
    dns.tsig.BadKey,
    dns.tsig.BadAlgorithm,
)


class Taken(Failure):
    """The name has records that an update required it not to have."""


class NameServer:
    def __init__(self, ctx: Context, zone: str, given: Settings[Primary]) -> None:
        self._ctx, self._given, self._zone = ctx, given, _name(zone, dns.name.root)
        self.identity = f"{given.values.server}:{given.values.port}"
        self._key, tsig = None, given.values.tsig
        if tsig:
            algorithm = dns.tsig.HMAC_MD5 if tsig.algorithm == "hmac-md5" else tsig.algorithm
            try:
                secret = base64.b64decode("".join(tsig.secret.split()), validate=True)
            except (binascii.Error, ValueError):
                raise Failure("the TSIG key's secret is not base64") from None
            self._key = dns.tsig.Key(_name(tsig.name, dns.name.root), secret, algorithm)

    def is_also(self, identity: str) -> bool:
        """Whether that is this server by another name, as far as its addresses tell."""
        host, _, port = identity.rpartition(":")
        if port != str(self._given.values.port):
            return False
        reach = functools.partial(self._ctx.stoker.reach, by_operator=self._given.by_operator)
        own = set(reach(self._given.values.server or ""))
        try:
            return not own.isdisjoint(reach(host))
        except (Failure, Retry):
            return False

    def full_name(self, text: str) -> str:
        name = _name(text or "@", self._zone)
        if not name.is_subdomain(self._zone):
            raise Failure(f"{name} is not in the zone {self._zone}")
        return name.to_text()

    def spelling(self, kind: str, record: str) -> str:
        """Return a record as the server will give it back. Plain text for TXT is one value."""
        if kind in ("TXT", "SPF") and not record.startswith('"'):
            data = record.encode()
            parts = (data[at : at + 255] for at in range(0, len(data) or 1, 255))
            record = " ".join(
                '"' + "".join(f"\\{byte:03d}" for byte in part) + '"' for part in parts
            )
        try:
            if "\n" in record:
                raise dns.exception.SyntaxError
            parsed = dns.rdata.from_text("IN", kind, record, self._zone, relativize=False)
            wire = parsed.to_digestable()
            return dns.rdata.from_wire("IN", kind, wire, 0, len(wire)).to_text()
        except (dns.exception.DNSException, ValueError):
            raise Failure(f'"{record}" is not the data of a record of the type {kind}') from None

    def confirm(self) -> None:
        if not self.read(self._zone.to_text(), "SOA")[0]:
            raise Failure(f"the name server has no zone {self._zone}")

    def read(self, name: str, kind: str) -> tuple[set[str], int | None]:
        """The records, and their TTL. What a wildcard would give is left out."""
        query = dns.message.make_query(name, kind, flags=0)
        answer = self._send(query)
        if answer.rcode() not in (dns.rcode.NOERROR, dns.rcode.NXDOMAIN):
            raise self._refusal(answer)
        sets = (*answer.answer, *(answer.authority if kind == "NS" else ()))
        asked = query.question[0]
        found = next((s for s in sets if (s.name, s.rdtype) == (asked.name, asked.rdtype)), None)
        if found is None and not answer.flags & dns.flags.AA:
            raise Failure(f"the name server is not authoritative for {name}")
        if found is None or (kind != "SOA" and self._lacks(name, kind)):
            return set(), None
        return {self.spelling(kind, record.to_text()) for record in found}, found.ttl

    def write(
        self,
        name: str,
        kind: str,
        add: Collection[str],
        remove: Collection[str],
        ttl: int,
        *,
        fresh: bool = False,
    ) -> None:
        """Update the records atomically.

        With `fresh`, the name must have no records of this type.
        """
        update = dns.update.UpdateMessage(self._zone)
        if fresh:
            update.absent(name, *([] if kind == "CNAME" else [kind]))
        if add and kind != "CNAME":  # beside which a server drops a record without a word
            update.absent(name, "CNAME")
        for record in (*remove, *add):  # a record that is added again takes the new TTL
            update.delete(name, self._parsed(kind, record))
        for record in add:
            update.add(name, ttl, self._parsed(kind, record))
        answer = self._send(update)
        if answer.rcode() in (dns.rcode.YXRRSET, dns.rcode.YXDOMAIN):
            raise Taken(f"{name} has records that Stoker did not make, and they are left alone")
        if answer.rcode() != dns.rcode.NOERROR:
            raise self._refusal(answer)

    def _parsed(self, kind: str, record: str) -> dns.rdata.Rdata:
        return dns.rdata.from_text("IN", kind, record, relativize=False)

    def _lacks(self, name: str, kind: str) -> bool:
        """Ask with an empty update, whose prerequisite ignores wildcards, unlike a query."""
        probe = dns.update.UpdateMessage(self._zone)
        probe.absent(name, kind)
        answer = self._send(probe)
        if answer.rcode() not in (dns.rcode.NOERROR, dns.rcode.YXRRSET):
            raise self._refusal(answer)
        return answer.rcode() == dns.rcode.NOERROR

    def _refusal(self, answer: dns.message.Message) -> Failure | Retry:
        said = f"the name server answers {dns.rcode.to_text(answer.rcode())} for {self._zone}"
        if answer.rcode() == dns.rcode.SERVFAIL:
            return Retry(said)
        return Failure(f"{said}: check the zone's name, and that the key may update it")

    def _send(self, message: dns.message.Message) -> dns.message.Message:
        if self._key:
            message.use_tsig(self._key)
        values = self._given.values
        for address in self._ctx.stoker.reach(
            values.server or "", by_operator=self._given.by_operator
        ):
            try:
                answer = dns.query.tcp(message, address, _TIMEOUT, values.port)
            except _BAD_KEY:
                raise Failure(
                    "the name server refuses the TSIG key, or its clock differs"
                ) from None
            except (OSError, EOFError, dns.exception.Timeout):
                continue
            except (dns.exception.DNSException, ValueError) as error:
                unsigned = "TSIG" in str(error)
                raise Failure(
                    _UNSIGNED if unsigned else "the name server's answer is not DNS"
                ) from None
            if (
                self._key
                and not answer.had_tsig
                and answer.rcode() in (dns.rcode.NOERROR, dns.rcode.NXDOMAIN)
            ):
                raise Failure(_UNSIGNED)
            return answer
        raise Retry("the name server does not answer")


def _name(text: str, origin: dns.name.Name) -> dns.name.Name:
    try:
        if any(character.isspace() for character in text):
            raise dns.exception.SyntaxError
        return dns.name.from_text(text, origin).canonicalize()
    except (dns.exception.DNSException, ValueError):
        raise Failure(f'"{text}" is not a DNS name') from None
