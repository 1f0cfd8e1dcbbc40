"""Whatever one client of `serve` does, the next gets its page."""
import os
import pathlib
import resource
import signal
import socket
import struct
import time

import pytest

from support import tally, wait_until

ME = ("-e", "task-clock", "-t", os.getpid())
GET = b"GET /metrics HTTP/1.1\r\nHost: a\r\n\r\n"


def exchange(exporter, request):
    """What comes back until the connection ends."""
    reply = b""
    with exporter.connect() as client:
        try:
            client.sendall(request)
            while part := client.recv(65536):
                reply += part
        except ConnectionError:
            pass
    return reply


def test_it_listens_on_loopback_unless_told(serve):
    assert serve(*ME, listen=":0").address[0] == "127.0.0.1"
    assert "by default 127.0.0.1:" in tally("serve", "--help").out


def test_ipv6(serve):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("needs IPv6 on loopback")
    assert serve(*ME, listen="[::1]:0").scrape().value("tally_scrapes_total") == 1


def test_a_port_in_use_is_named_and_free_again_at_once(serve):
    first = serve(*ME)
    address = "{}:{}".format(*first.address)
    result = tally("serve", *ME, "--listen", address)
    assert result.status == 125 and f"{address}: Address already in use" in result.err
    exchange(first, b"GET /metrics HTTP/1.0\r\n\r\n")
    first.stop()
    assert serve(*ME, listen=address).address == first.address


@pytest.mark.parametrize("request_, statuses", [
    (b"GET /metrics?a=b HTTP/1.0\r\n\r\n", ["200"]), (b"GET / HTTP/1.0\r\n\r\n", ["200"]),
    (b"GET /other HTTP/1.0\r\n\r\n", ["404"]), (b"DELETE /metrics HTTP/1.0\r\n\r\n", ["501"]),
    (b"\x16\x03\x01\x00\xff\r\n\r\n", ["400"]), (b"GET /metrics\r\n\r\n", ["400"]),
    (b"GET /metrics HTTP/1.1\r\nno colon\r\n\r\n", ["400"]),
    (b"GET /metrics HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n", ["413"]),
    (b"GET /metrics HTTP/1.1\r\nContent-Length: -1\r\n\r\n", ["400"]),
    (b"GET /metrics HTTP/1.1\r\nA: " + b"a" * 17000 + b"\r\n\r\n", ["400", "413", ""]),
    (b"GET /" + b"a" * 5_000_000, ["400", "413", ""]),
    (b"GET /metrics HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n" + b"0" * 5_000_000, [""]),
], ids=range(12))
def test_odd_broken_and_oversized_requests(serve, request_, statuses):
    exporter = serve(*ME)
    assert exchange(exporter, request_)[9:12].decode() in statuses
    assert exporter.scrape().find("tally_events_total")


def test_one_connection_serves_many_and_head_has_no_body(serve):
    reply = exchange(serve(*ME), GET * 3 + b"HEAD /metrics HTTP/1.0\r\n\r\n")
    assert reply.count(b" 200 OK\r\n") == 4 and reply.endswith(b"\r\n\r\n")
    assert reply.count(b"\ntally_scrapes_total") == 3


def test_clients_that_hang_up(serve):
    exporter = serve(*ME)
    sockets = exporter.descriptors("socket")
    for length in range(len(GET) + 1):
        with exporter.connect() as client:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            client.sendall(GET[:length])
    assert exporter.scrape().value("tally_connections_dropped_total") == 0
    wait_until(lambda: exporter.descriptors("socket") == sockets, "all are closed")


def test_a_client_that_asks_and_never_reads_is_dropped(serve):
    exporter = serve(*ME)
    with exporter.connect() as client, pytest.raises(ConnectionError):
        for _ in range(10000):
            client.sendall(GET * 1000)
    assert exporter.scrape().value("tally_connections_dropped_total") == 1


def test_idle_clients_cannot_keep_a_scraper_out_or_delay_the_end(serve):
    exporter = serve(*ME)
    clients = [exporter.connect() for _ in range(200)]
    assert exporter.scrape().value("tally_connections_dropped_total") >= 200 - 64
    assert exporter.descriptors("socket") <= 64 + 1
    clients[-1].sendall(GET[:10])
    exporter.stop()
    for client in clients:
        client.close()


@pytest.mark.unsanitized
@pytest.mark.slow
def test_a_request_that_trickles_has_ten_seconds(serve):
    exporter = serve(*ME)
    with exporter.connect() as client, pytest.raises(ConnectionError):
        for _ in range(300):
            client.sendall(b"G")
            time.sleep(0.1)
    assert exporter.scrape().value("tally_connections_dropped_total") == 1


def test_with_no_descriptor_to_accept_it_waits(serve):
    exporter = serve(*ME)
    limits = resource.prlimit(exporter.pid, resource.RLIMIT_NOFILE)

    def ticks():
        return sum(map(int, pathlib.Path(f"/proc/{exporter.pid}/stat").read_text().split()[13:15]))

    resource.prlimit(exporter.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    before = ticks()
    with exporter.connect() as client:
        client.sendall(GET)
        time.sleep(0.5)
        resource.prlimit(exporter.pid, resource.RLIMIT_NOFILE, limits)
        assert ticks() - before < 10 and len(exporter.err.splitlines()) == 1
        assert client.recv(12) == b"HTTP/1.1 200"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_it_cleanly(serve, number):
    exporter = serve(*ME)
    exporter.process.send_signal(number)
    assert exporter.process.wait(30) == 0
