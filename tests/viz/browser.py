"""Headless Chromium, driven over the DevTools protocol on a pair of pipes."""

import base64
import fcntl
import json
import os
import select
import shutil
import subprocess
from pathlib import Path
from typing import Any

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
PATIENCE_SECONDS = 120
SHIFT = 8


class Browser:
    """One tab. It records every request that the page makes, and all that the page or the browser logs."""

    def __init__(self, profile: Path, width: int = 1440, height: int = 900) -> None:
        assert CHROMIUM is not None
        self.requests: list[str] = []
        self.console: list[str] = []
        self._events: list[str] = []
        self._unread = b""
        self._last_id = 0
        self._session: dict[str, str] = {}

        commands, self._to_browser = os.pipe()
        self._from_browser, replies = os.pipe()

        def place_pipes() -> None:
            # Chromium reads descriptor 3 and writes 4, which either end may occupy now.
            for wanted, end in enumerate([fcntl.fcntl(end, fcntl.F_DUPFD, 10) for end in (commands, replies)], start=3):
                os.dup2(end, wanted)

        options = ["--headless", "--remote-debugging-pipe", f"--user-data-dir={profile}", "--disable-gpu"]
        options += ["--disable-background-networking", "--disable-component-update", "--no-first-run"]
        options += ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-dev-shm-usage"]
        if os.geteuid() == 0:
            options.append("--no-sandbox")  # Chromium does not start as root without it.
        self._process = subprocess.Popen(
            [CHROMIUM, *options, "about:blank"], preexec_fn=place_pipes, close_fds=False, stderr=subprocess.DEVNULL
        )
        os.close(commands)
        os.close(replies)

        tab = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **tab, flatten=True)
        for domain in ("Page", "Runtime", "Network", "Log"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)

    def close(self) -> None:
        os.close(self._to_browser)  # That ends Chromium.
        try:
            self._process.wait(PATIENCE_SECONDS)
        finally:
            self._process.kill()
            os.close(self._from_browser)

    def call(self, method: str, /, **parameters: object) -> Any:
        self._last_id += 1
        message = {"id": self._last_id, "method": method, "params": parameters, **self._session}
        os.write(self._to_browser, json.dumps(message).encode() + b"\0")
        while (reply := self._receive()).get("id") != self._last_id:
            pass
        if "error" in reply:
            raise RuntimeError(f"{method}: {reply['error']}")
        return reply["result"]

    def _receive(self) -> Any:
        while b"\0" not in self._unread:
            is_ready = select.select([self._from_browser], [], [], PATIENCE_SECONDS)[0]
            if not is_ready or not (chunk := os.read(self._from_browser, 1 << 20)):
                raise RuntimeError("Chromium does not answer")
            self._unread += chunk
        text, self._unread = self._unread.split(b"\0", 1)
        message = json.loads(text)
        event = message.get("method", "")
        self._events.append(event)
        if event == "Network.requestWillBeSent":
            self.requests.append(message["params"]["request"]["url"])
        elif event in ("Runtime.consoleAPICalled", "Runtime.exceptionThrown", "Log.entryAdded"):
            self.console.append(json.dumps(message["params"]))
        return message

    def open(self, file: Path) -> None:
        self._events.clear()
        self.requests.clear()
        self.call("Page.navigate", url=file.as_uri())
        while "Page.loadEventFired" not in self._events:
            self._receive()

    def evaluate(self, expression: str) -> Any:
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        if "exceptionDetails" in reply:
            raise RuntimeError(f"{expression}: {reply['result'].get('description')}")
        return reply["result"].get("value")

    def each(self, selector: str, expression: str) -> Any:
        """The value of `expression` for each element `e` that matches."""
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map(e => {expression})")

    def texts(self, selector: str) -> list[str]:
        return list(self.each(selector, "e.textContent"))

    def rects(self, selector: str) -> list[dict[str, float]]:
        return list(self.each(selector, "e.getBoundingClientRect().toJSON()"))

    def centre(self, selector: str) -> tuple[float, float]:
        rect = self.rects(selector)[0]
        return rect["x"] + rect["width"] / 2, rect["y"] + rect["height"] / 2

    def mouse(self, kind: str, point: tuple[float, float], **more: object) -> None:
        self.call("Input.dispatchMouseEvent", type=kind, x=point[0], y=point[1], **more)

    def click(self, selector: str) -> None:
        point = self.centre(selector)
        for kind in ("mousePressed", "mouseReleased"):
            self.mouse(kind, point, button="left", clickCount=1)

    def press(self, *keys: str, modifiers: int = 0) -> None:
        for key in keys:
            typed = {"text": key} if len(key) == 1 else {}
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, modifiers=modifiers, **typed)
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key, modifiers=modifiers)

    def prefer(self, color_scheme: str) -> None:
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": color_scheme}])

    def screenshot(self, file: Path) -> None:
        file.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
