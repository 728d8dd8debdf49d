"""A FIDO2 security key in software: as much of CTAP 2.0 as hmac-secret needs, with 2.1's two secrets.

usage: authenticator.py NAME PIN [uhid]

NAME decides its secrets, and an empty PIN is none. It appears on a pseudo-terminal, which libfido2
takes for a device, or with `uhid` as a real one. NAME becomes a link to it, and NAME.log has a line
for each touch and each wrong PIN. It is never touched while NAME.away exists, and ends with its link.
"""

# Debian has these libraries, and the type checker does not.
# mypy: disable-error-code="import-not-found"

import fcntl
import hashlib
import hmac
import os
import select
import struct
import sys
import termios
import time
import tty
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from fido2 import cbor

Map = dict[int, Any]

NAME, PIN = sys.argv[1], sys.argv[2].encode()
KEY, PIN_TOKEN = ec.generate_private_key(ec.SECP256R1()), os.urandom(32)
INVALID_COMMAND, NO_CREDENTIALS, TIMEOUT = 0x01, 0x2E, 0x2F
PIN_INVALID, PIN_AUTH_INVALID, PIN_REQUIRED = 0x31, 0x33, 0x36
PRESENT, VERIFIED, HAS_CREDENTIAL, HAS_EXTENSIONS = 0x01, 0x04, 0x40, 0x80


class Refusal(Exception):
    pass


def require(condition: bool, status: int) -> None:
    if not condition:
        raise Refusal(status)


def log(event: str) -> None:
    with open(f"{NAME}.log", "a") as file:
        print(event, file=file)


def mac(key: bytes, *parts: bytes) -> bytes:
    return hmac.digest(key, b"".join(parts), "sha256")


def crypt(key: bytes, data: bytes, encrypt: bool) -> bytes:
    cipher = Cipher(algorithms.AES(key), modes.CBC(bytes(16)))
    return bytes((cipher.encryptor() if encrypt else cipher.decryptor()).update(data))


def public_key(algorithm: int) -> Map:
    point = KEY.public_key().public_numbers()
    return {
        1: 2,
        3: algorithm,
        -1: 1,
        -2: point.x.to_bytes(32, "big"),
        -3: point.y.to_bytes(32, "big"),
    }


def shared_key(theirs: Map) -> bytes:
    x, y = (int.from_bytes(theirs[label], "big") for label in (-2, -3))
    peer = ec.EllipticCurvePublicNumbers(x, y, ec.SECP256R1()).public_key()
    return hashlib.sha256(KEY.exchange(ec.ECDH(), peer)).digest()


def credential(nonce: bytes, party: str) -> bytes:
    return nonce + mac(NAME.encode(), nonce, party.encode())


def user_flags(challenge: bytes, pin_auth: bytes | None, needs_touch: bool) -> int:
    require(pin_auth in (None, mac(PIN_TOKEN, challenge)[:16]), PIN_AUTH_INVALID)
    if needs_touch:
        require(not Path(f"{NAME}.away").exists(), TIMEOUT)
        log("touch")
    return PRESENT * needs_touch | VERIFIED * (pin_auth is not None)


def signed(party: str, flags: int, rest: bytes, challenge: bytes) -> tuple[bytes, bytes]:
    data = hashlib.sha256(party.encode()).digest() + struct.pack(">BI", flags, 0) + rest
    return data, KEY.sign(data + challenge, ec.ECDSA(hashes.SHA256()))


def make_credential(request: Map) -> Map:
    require(not PIN or 8 in request, PIN_REQUIRED)
    party, flags = request[2]["id"], user_flags(request[1], request.get(8), True)
    # The first byte remembers whether it has a secret.
    has_secret = request.get(6, {}).get("hmac-secret", False)
    new = credential(bytes([has_secret]) + os.urandom(15), party)
    rest = bytes(16) + struct.pack(">H", len(new)) + new + cbor.encode(public_key(-7))
    rest += cbor.encode({"hmac-secret": has_secret})
    data, signature = signed(party, flags | HAS_CREDENTIAL | HAS_EXTENSIONS, rest, request[1])
    return {1: "packed", 2: data, 3: {"alg": -7, "sig": signature}}


def get_assertion(request: Map) -> Map:
    party, wanted = request[1], request[3][0]
    require(wanted["id"] == credential(wanted["id"][:16], party), NO_CREDENTIALS)
    flags, rest = user_flags(request[2], request.get(6), request.get(5, {}).get("up", True)), b""
    if (asked := request.get(4, {}).get("hmac-secret")) and wanted["id"][0]:
        shared = shared_key(asked[1])
        require(asked[3] == mac(shared, asked[2])[:16], PIN_AUTH_INVALID)
        secret = mac(NAME.encode(), wanted["id"], bytes([flags & VERIFIED]))
        answer = crypt(shared, mac(secret, crypt(shared, asked[2], False)), True)
        flags, rest = flags | HAS_EXTENSIONS, cbor.encode({"hmac-secret": answer})
    data, signature = signed(party, flags, rest, request[2])
    return {1: wanted, 2: data, 3: signature}


def get_info(_: Map) -> Map:
    options = {"rk": False, "up": True, "clientPin": bool(PIN)}
    return {1: ["FIDO_2_0"], 2: ["hmac-secret"], 3: bytes(16), 4: options, 6: [1]}


def client_pin(request: Map) -> Map:
    get_retries, get_key_agreement, get_token = 1, 2, 5
    if request[2] in (get_retries, get_key_agreement):
        return {3: 8} if request[2] == get_retries else {1: public_key(-25)}
    require(request[2] == get_token, INVALID_COMMAND)
    shared = shared_key(request[3])
    if crypt(shared, request[6], False) != hashlib.sha256(PIN).digest()[:16]:
        log("wrong")
        raise Refusal(PIN_INVALID)
    return {2: crypt(shared, PIN_TOKEN, True)}


def answer(message: bytes) -> bytes:
    commands: dict[int, Callable[[Map], Map]]
    commands = {1: make_credential, 2: get_assertion, 4: get_info, 6: client_pin}
    try:
        require(message[0] in commands, INVALID_COMMAND)
        request = cbor.decode(message[1:]) if message[1:] else {}
        return b"\0" + bytes(cbor.encode(commands[message[0]](request)))
    except Refusal as refusal:
        return bytes(refusal.args)


def read(descriptor: int, size: int) -> bytes:
    while not select.select([descriptor], [], [], 0.2)[0]:
        if not os.path.islink(NAME):
            sys.exit()
    return os.read(descriptor, size)


class Terminal:
    def __init__(self) -> None:
        self.ours, theirs = os.openpty()
        tty.setraw(theirs)
        self.path = os.ttyname(theirs)
        # Otherwise the first program to open it could get it as its own terminal, and prompt there.
        os.setsid()
        fcntl.ioctl(theirs, termios.TIOCSCTTY, 0)

    def receive(self) -> bytes:
        report = b""
        while len(report) < 65:
            report += read(self.ours, 65 - len(report))
        return report[1:]

    def send(self, report: bytes) -> None:
        os.write(self.ours, report)


class Uhid:
    """See linux/uhid.h."""

    OUTPUT, CREATE, INPUT = 6, 11, 12
    # FIDO's usage page, with one report of 64 bytes each way.
    DESCRIPTOR = bytes.fromhex(
        "06d0f1 0901 a101 0920 1500 26ff00 7508 9540 8102 0921 1500 26ff00 7508 9540 9102 c0"
    )

    def __init__(self) -> None:
        self.ours, earlier = os.open("/dev/uhid", os.O_RDWR), set(Path("/dev").glob("hidraw*"))
        usb, size = 3, len(self.DESCRIPTOR)
        event = struct.pack("=I256sHHIIII", self.CREATE, NAME.encode(), size, usb, 1, 1, 0, 0)
        os.write(self.ours, event + self.DESCRIPTOR)
        while not (new := set(Path("/dev").glob("hidraw*")) - earlier):
            time.sleep(0.1)
        self.path = str(new.pop())

    def receive(self) -> bytes:
        while struct.unpack_from("=I", event := read(self.ours, 4380))[0] != self.OUTPUT:
            pass
        return event[5:69]

    def send(self, report: bytes) -> None:
        os.write(self.ours, struct.pack("=IH", self.INPUT, len(report)) + report)


def serve(device: Terminal | Uhid) -> None:
    init, ctap, has_only_cbor = 0x86, 0x90, 0x0C
    while True:
        channel, command, length, message = struct.unpack(">4sBH57s", device.receive())
        while len(message) < length:
            message += device.receive()[5:]
        if command == init:
            reply = message[:8] + os.urandom(4) + bytes([2, 1, 0, 0, has_only_cbor])
        elif command == ctap:
            reply = answer(message[:length])
        else:
            continue
        device.send(struct.pack(">4sBH57s", channel, command, len(reply), reply))
        for number, start in enumerate(range(57, len(reply), 59)):
            device.send(struct.pack(">4sB59s", channel, number, reply[start:]))


if __name__ == "__main__":
    plugged: Terminal | Uhid = Uhid() if sys.argv[3:] else Terminal()
    os.symlink(plugged.path, NAME)
    serve(plugged)
