"""One JVM running the driver: requests in, replies out, and what is left when it dies."""

import json
import os
import select
import shutil
import subprocess
import tempfile
import time
import weakref
from pathlib import Path

_NATIVE_TEXT_LIMIT = 4000


class Nd4jRefusal(Exception):
    """ND4J raised an exception. The message ends with what native code printed meanwhile."""


class Nd4jCrash(Exception):
    """The JVM died or hung. The next call starts another."""


class Child:
    def __init__(self, classpath: str, threads: int | None):
        self._folder = Path(tempfile.mkdtemp(prefix="nd4j-"))
        self._replies, reply_end = os.pipe()
        command = [
            "java",
            f"-XX:ErrorFile={self._folder}/crash.log",
            "-XX:-CreateCoredumpOnCrash",
            "-XX:+UseSerialGC",  # No collector threads beside the op's own.
            "--add-opens=java.base/java.nio=ALL-UNNAMED",
            *("-cp", classpath, "opfuse.driver.Driver", f"/dev/fd/{reply_end}"),
        ]
        environment = dict(os.environ)
        if threads is not None:
            command.append(str(threads))
            environment |= {"OMP_NUM_THREADS": str(threads), "OPENBLAS_NUM_THREADS": str(threads)}
        self._console = self._folder / "console.log"
        with open(self._console, "ab") as console:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=console,
                stderr=console,
                cwd=self._folder,
                env=environment,
                pass_fds=[reply_end],
            )
        os.close(reply_end)
        self.close = weakref.finalize(self, _dispose, self._process, self._replies, self._folder)

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def closed(self) -> bool:
        return not self.close.alive

    def request(self, label: str, message: dict, timeout: float):
        line = json.dumps(message).encode() + b"\n"
        os.truncate(self._console, 0)
        try:
            self._process.stdin.write(line)
            self._process.stdin.flush()
            reply = json.loads(self._read_line(timeout))
        except TimeoutError:
            raise self._crash(f"ND4J did not answer {label} within {timeout} s") from None
        except (BrokenPipeError, EOFError):
            raise self._crash(f"ND4J died (status {self._process.wait()}) in {label}") from None
        except BaseException:
            self.close()  # After an interrupt, the late reply would answer the wrong request.
            raise
        if "refusal" in reply:
            raise Nd4jRefusal(f"{label}: {reply['refusal']}\n{self._native_text()}".strip())
        return reply["result"]

    def _read_line(self, timeout: float) -> bytearray:
        deadline = time.monotonic() + timeout
        pipe = select.poll()
        pipe.register(self._replies, select.POLLIN)
        line = bytearray()
        while not line.endswith(b"\n"):
            if not pipe.poll(max(deadline - time.monotonic(), 0) * 1000):
                raise TimeoutError
            chunk = os.read(self._replies, 1 << 20)
            if not chunk:
                raise EOFError
            line += chunk
        return line

    def _native_text(self) -> str:
        return self._console.read_text(errors="replace")[-_NATIVE_TEXT_LIMIT:]

    def _crash(self, summary: str) -> Nd4jCrash:
        crash = Nd4jCrash(f"{summary}\n{self._native_text()}".strip())
        self.close()
        return crash


def _dispose(process: subprocess.Popen, replies: int, folder: Path) -> None:
    process.kill()
    process.communicate()
    os.close(replies)
    if not (folder / "crash.log").exists():
        shutil.rmtree(folder, ignore_errors=True)
