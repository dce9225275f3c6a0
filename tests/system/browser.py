"""Headless Chromium, driven through its DevTools pipe, with a time limit on each answer."""
import base64
import json
import os
import select
import shutil
import signal
import subprocess
import time

from harness import LIMIT

FLAGS = ["--headless", "--remote-debugging-pipe", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
DRAWN = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


class Browser:
    def __init__(self, folder):
        program = shutil.which(os.environ.get("KT_CHROMIUM", "chromium"))
        assert program, "there is no chromium; install it, or set KT_CHROMIUM"
        flags = [*FLAGS, f"--user-data-dir={folder}", *["--no-sandbox"] * (os.geteuid() == 0)]
        # It reads requests from descriptor 3, and answers on 4.
        self.process = subprocess.Popen(["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "-", program, *flags],
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, start_new_session=True)
        self.received, self.events, self.count, self.session = b"", [], 0, {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def wait_for(self, is_wanted):
        deadline = time.monotonic() + LIMIT
        while True:
            while b"\0" not in self.received:
                assert select.select([self.process.stdout], [], [], max(deadline - time.monotonic(), 0))[0], "Chromium hangs"
                more = self.process.stdout.read(1 << 20)
                assert more, "Chromium is gone"
                self.received += more
            text, self.received = self.received.split(b"\0", 1)
            message = json.loads(text)
            if "method" in message:
                self.events.append(message)
            if is_wanted(message):
                return message

    def call(self, method, **params):
        self.count += 1
        request = {"id": self.count, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        answer = self.wait_for(lambda message: message.get("id") == self.count)
        assert "error" not in answer, answer
        return answer["result"]

    def seen(self, *methods):
        return [event["params"] for event in self.events if event["method"] in methods]

    def open(self, path, width=1200, height=900, scheme="light"):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.events = []
        self.call("Page.navigate", url=path.as_uri())
        if not self.seen("Page.loadEventFired"):
            self.wait_for(lambda message: message.get("method") == "Page.loadEventFired")
        self.evaluate(DRAWN)

    def evaluate(self, script):
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector, script):
        """The script's value for each element `it` that the selector finds."""
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map(it => {script})")

    def texts(self, selector):
        return self.each(selector, "it.textContent")

    def type(self, selector, text):
        self.each(selector, "(it.focus(), it.select())")
        self.call("Input.insertText", text=text)

    def drag(self, selector, start, end):
        """With the mouse, across the first such element, between two shares of its width."""
        box = self.evaluate(f"""{{ const it = document.querySelector({json.dumps(selector)});
            it.scrollIntoView({{ block: "center" }}); it.getBoundingClientRect().toJSON() }}""")
        for kind, share in ("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end):
            self.call("Input.dispatchMouseEvent", type=kind, x=box["x"] + share * box["width"], y=box["y"] + box["height"] / 2,
                      button="left", buttons=int(kind != "mouseReleased"), clickCount=1)
        self.evaluate(DRAWN)

    def click(self, selector):
        self.drag(selector, 0.5, 0.5)

    def press(self, *keys):
        for key in keys:
            text = {"text": "\r"} if key == "Enter" else {}
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, **text)
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key)

    def requests(self):
        return [event["request"]["url"] for event in self.seen("Network.requestWillBeSent")]

    def complaints(self):
        """Since the page was opened: errors, console messages, breaches of its policy, and dialogs."""
        return self.seen("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded", "Page.javascriptDialogOpening")

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

    def close(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()
