"""A TCP proxy on loopback that misbehaves on request."""

import asyncio
import threading
from urllib.parse import urlsplit

from tests.support.postgres import through_port


class _Link:
    """One client's connection, and ours to the server on its behalf."""

    def __init__(self, client, server):
        self.writers = (client, server)
        self.silent = False
        self.trap = None
        self.sent = bytearray()

    def cut(self):
        for writer in self.writers:
            writer.transport.abort()

    def silence(self):
        self.silent = True


class Proxy:
    """`with Proxy(url) as proxy:` gives `proxy.url`, the same database behind the proxy.

    It runs on a thread of its own, so it works while the test's loop is blocked, and for other processes.
    """

    def __init__(self, url):
        parts = urlsplit(url)
        self._target = (parts.hostname, parts.port or 5432)
        self.latency = 0.0
        """Seconds added to each direction."""
        self.refusing = False
        """While true, new connections are closed at once."""
        self._links = set()
        self._trap = None
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="proxy", daemon=True)
        self._thread.start()
        self._listener = self._run(asyncio.start_server(self._serve, "127.0.0.1", 0))
        self.port = self._listener.sockets[0].getsockname()[1]
        self.url = through_port(url, self.port)

    @property
    def connections(self):
        return len(self._links)

    def cut(self, containing=b""):
        """Close the open connections whose client has sent `containing`, by default all. Returns how many."""
        return self._run(self._for_links(containing, _Link.cut))

    def silence(self, containing=b""):
        """As `cut`, but drop their traffic for good and tell neither end. New connections work."""
        return self._run(self._for_links(containing, _Link.silence))

    def cut_before_reply(self, containing=b""):
        """Let the next request that holds `containing` reach the server, then cut in place of the reply.

        Returns a `threading.Event` that is set once that has happened. Match on an argument's value: a driver
        may send a statement's text in an earlier request than the one that runs it.
        """
        return self._set_trap(containing, _Link.cut)

    def silence_before_reply(self, containing=b""):
        """As `cut_before_reply`, but tell neither end."""
        return self._set_trap(containing, _Link.silence)

    def close(self):
        self._run(self._shut_down())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _set_trap(self, containing, action):
        happened = threading.Event()
        self._trap = (containing, action, happened)
        return happened

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _for_links(self, containing, action):
        links = [link for link in self._links if containing in link.sent]
        for link in links:
            action(link)
        return len(links)

    async def _shut_down(self):
        self.refusing = True
        self._listener.close()
        while others := asyncio.all_tasks() - {asyncio.current_task()}:
            await self._for_links(b"", _Link.cut)
            await asyncio.wait(others, timeout=0.05)
        await self._listener.wait_closed()
        await self._loop.shutdown_default_executor()

    async def _serve(self, from_client, to_client):
        try:
            if self.refusing:
                raise ConnectionRefusedError
            from_server, to_server = await asyncio.open_connection(*self._target)
        except OSError:
            to_client.transport.abort()
            return
        link = _Link(to_client, to_server)
        self._links.add(link)
        try:
            await asyncio.gather(
                self._relay(link, from_client, to_server, self._on_request),
                self._relay(link, from_server, to_client, self._on_reply),
            )
        finally:
            link.cut()
            self._links.discard(link)

    async def _relay(self, link, reader, writer, observe):
        in_transit = asyncio.Queue()
        delivery = asyncio.create_task(self._deliver(link, in_transit, writer))
        chunk = None
        while chunk != b"":
            try:
                chunk = await reader.read(1 << 16)
            except OSError:
                chunk = b""
            if chunk and not link.silent:
                observe(link, chunk)
            in_transit.put_nowait((self._loop.time() + self.latency, chunk))
        await delivery

    async def _deliver(self, link, in_transit, writer):
        while True:
            due, chunk = await in_transit.get()
            await asyncio.sleep(due - self._loop.time())
            if not chunk:
                break
            if not link.silent and not writer.is_closing():
                writer.write(chunk)
        if not link.silent:
            writer.close()

    def _on_request(self, link, chunk):
        start = len(link.sent)
        link.sent += chunk
        if self._trap is not None:
            marker = self._trap[0]
            if link.sent.find(marker, max(0, start - len(marker) + 1)) >= 0:  # it may span two chunks
                link.trap, self._trap = self._trap, None

    def _on_reply(self, link, chunk):
        if link.trap is not None:
            _, action, happened = link.trap
            action(link)
            happened.set()
