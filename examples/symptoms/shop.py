"""For docs/symptoms.md: the time goes to Python's own code, and to a C library under it."""
import zlib


def total_prices(count: int) -> int:
    total = 0
    for item in range(count):
        total += item * item % 7
    return total


def pack_invoice(text: bytes) -> int:
    return len(zlib.compress(text, 9))


def checkout() -> None:
    text = str([item * item for item in range(5000)]).encode()
    for _ in range(30):
        total_prices(200000)
        pack_invoice(text)


checkout()
