"""Throwaway PostgreSQL and PgBouncer servers on loopback, run from the installed binaries."""

import contextlib
import os
import random
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

import psycopg

URL_VARIABLE = "TASKMILL_TEST_POSTGRES"

# Neither server agrees to run as root.
_AS_OWNER = {"user": "postgres", "group": "postgres", "extra_groups": []} if os.geteuid() == 0 else {}


class NotInstalled(Exception):
    """A server's binaries are not on this machine."""


def free_port():
    """A port below the ephemeral range, so that no client takes it while its server restarts."""
    while True:
        port = random.SystemRandom().randrange(15_000, 32_000)
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


def through_port(url, port):
    """The same database URL, reached through another port on loopback."""
    parts = urlsplit(url)
    login, at, _ = parts.netloc.rpartition("@")
    return parts._replace(netloc=f"{login}{at}127.0.0.1:{port}").geturl()


def postgres_binaries():
    """The folder that holds `initdb` and `pg_ctl`, or `None`."""
    folders = []
    if initdb := shutil.which("initdb"):
        folders.append(Path(initdb).resolve().parent)
    if shutil.which("pg_config"):
        folders.append(Path(subprocess.run(["pg_config", "--bindir"], capture_output=True, text=True).stdout.strip()))
    folders += sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: -float(path.parent.name))
    return next((folder for folder in folders if (folder / "initdb").exists() and (folder / "pg_ctl").exists()), None)


def _private_folder(prefix):
    folder = Path(tempfile.mkdtemp(prefix=prefix))
    if _AS_OWNER:
        shutil.chown(folder, _AS_OWNER["user"])
    return folder


class _Throwaway:
    """`with` starts the server, and destroys it at the end."""

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.destroy()
            raise
        return self

    def __exit__(self, *_):
        self.destroy()


class Server:
    """A running PostgreSQL server, given by the URL of a role that may create databases."""

    def __init__(self, url):
        self.url = url

    def create_database(self):
        """Make an empty database and return its URL."""
        name = f"taskmill_test_{secrets.token_hex(6)}"
        self._execute(f"CREATE DATABASE {name}")
        return urlsplit(self.url)._replace(path=f"/{name}").geturl()

    def drop_database(self, url):
        self._execute(f"DROP DATABASE {urlsplit(url).path[1:]} WITH (FORCE)")

    @contextlib.contextmanager
    def database(self):
        """The URL of a database that lasts as long as the block."""
        url = self.create_database()
        try:
            yield url
        finally:
            self.drop_database(url)

    def _execute(self, statement):
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(statement)


class Cluster(Server, _Throwaway):
    """A server of our own. `settings` go into `postgresql.conf`."""

    def __init__(self, *, fsync=False, **settings):
        self._binaries = postgres_binaries()
        if self._binaries is None:
            raise NotInstalled(f"PostgreSQL is not installed; install it, or put a server's URL in ${URL_VARIABLE}")
        self.port = free_port()
        self._password = secrets.token_hex(12)
        super().__init__(f"postgresql://postgres:{self._password}@127.0.0.1:{self.port}/postgres")
        self._folder = _private_folder("taskmill-postgres-")
        self._data = self._folder / "data"
        self.log = self._folder / "log"
        self._settings = {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": "",
            "max_connections": 200,
            "fsync": "on" if fsync else "off",
            **settings,
        }

    @property
    def is_running(self):
        return (self._data / "postmaster.pid").exists()

    def start(self):
        """Return once the server accepts connections. After `stop`, it has the same port and data."""
        if not self._data.exists():
            self._initialise()
        self._run("pg_ctl", "start", "--wait", f"--log={self.log}")

    def stop(self, mode="fast"):
        """`mode` is pg_ctl's. "immediate" is a crash: the next start replays the write-ahead log."""
        self._run("pg_ctl", "stop", "--wait", f"--mode={mode}")

    def restart(self, mode="fast"):
        self.stop(mode)
        self.start()

    def destroy(self):
        if self.is_running:
            self.stop("immediate")
        shutil.rmtree(self._folder)

    def _initialise(self):
        password_file = self._folder / "password"
        password_file.write_text(self._password)
        password_file.chmod(0o644)
        login = ["--username=postgres", "--auth=password", f"--pwfile={password_file}"]
        self._run("initdb", *login, "--encoding=UTF8", "--locale=C", "--no-sync")
        with (self._data / "postgresql.conf").open("a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in self._settings.items())

    def _run(self, program, *arguments):
        command = [self._binaries / program, f"--pgdata={self._data}", *arguments]
        done = subprocess.run(
            command, cwd=self._folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, **_AS_OWNER
        )
        if done.returncode:
            log = self.log.read_text()[-2000:] if self.log.exists() else ""
            raise RuntimeError(f"{program} {arguments[0]} failed:\n{done.stderr}{log}")


class PgBouncer(_Throwaway):
    """PgBouncer in transaction mode, in front of the server of `url`. Its own `url` names the same database."""

    def __init__(self, url, *, pool_size=5):
        self._program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
        if self._program is None:
            raise NotInstalled("PgBouncer is not installed")
        self.port = free_port()
        self.url = through_port(url, self.port)
        self._folder = _private_folder("taskmill-pgbouncer-")
        self.log = self._folder / "log"
        self._process = None
        server = psycopg.conninfo.conninfo_to_dict(url)
        self._write("users", f'"{server.get("user", "postgres")}" "{server.get("password", "")}"')
        self._write(
            "pgbouncer.ini",
            "[databases]",
            f"* = host={server.get('host', '127.0.0.1')} port={server.get('port', 5432)}",
            "[pgbouncer]",
            "listen_addr = 127.0.0.1",
            f"listen_port = {self.port}",
            "unix_socket_dir =",
            f"auth_type = {'plain' if server.get('password') else 'trust'}",
            "auth_file = users",
            "pool_mode = transaction",
            f"default_pool_size = {pool_size}",
            # Changing server connection as often as possible exposes any reliance on session state.
            "server_round_robin = 1",
        )

    def start(self):
        with self.log.open("a") as log:
            command = [self._program, "pgbouncer.ini"]
            self._process = subprocess.Popen(
                command, cwd=self._folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **_AS_OWNER
            )
        deadline = time.monotonic() + 30
        while self._process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(ConnectionError), socket.create_connection(("127.0.0.1", self.port)):
                return
            time.sleep(0.01)
        raise RuntimeError(f"PgBouncer did not start:\n{self.log.read_text()[-2000:]}")

    def stop(self):
        if self._process is not None:
            self._process.kill()
            self._process.wait()

    def destroy(self):
        self.stop()
        shutil.rmtree(self._folder)

    def _write(self, name, *lines):
        (self._folder / name).write_text("\n".join(lines) + "\n")
        (self._folder / name).chmod(0o644)
